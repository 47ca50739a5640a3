# cython: infer_types=True
"""What the post-processors put around one text or a pair."""

from collections.abc import Sequence

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.template import SPECIAL, Item, ItemPtr

from tokmill.errors import LoadError
from tokmill.spec import post_processors as spec

# The fields of an Item.
Fields = tuple[int, int, int, int]
TRIMMERS = spec.ByteLevel, spec.RobertaProcessing


def _specials(ids: Sequence[int], type_id: int) -> list[Fields]:
    return [(SPECIAL, id, type_id, type_id) for id in ids]


def _typed(group: list[Fields], type_id: int, windows_too: bool) -> list[Fields]:
    return [(source, id, type_id, type_id if windows_too else later) for source, id, _, later in group]


def _process(step: spec.PostProcessor, groups: list[list[Fields]], add_special: bool) -> list[list[Fields]]:
    """As in tokenizers, a step sees a list of groups, and retypes later windows only if it wraps them."""
    if isinstance(step, spec.TemplateProcessing):
        if len(groups) not in (1, 2):
            raise LoadError(
                "a TemplateProcessing cannot follow a post-processor that makes more than two parts"
            )
        result = []
        for item in step.single if len(groups) == 1 else step.pair:
            if item.sequence:
                if item.sequence.id == "B" and len(groups) == 1:
                    raise LoadError("the template for a single text names a second one")
                result.append(_typed(groups[item.sequence.id == "B"], item.sequence.type_id, False))
            elif add_special and item.special_token:
                result.append(
                    _specials(step.special_tokens[item.special_token.id].ids, item.special_token.type_id)
                )
        return result
    if isinstance(step, spec.RobertaProcessing):
        groups = [_typed(group, 0, add_special) for group in groups]
    if isinstance(step, spec.ByteLevel) or not add_special:
        return groups
    opening, closing = _specials([step.cls[1]], 0), _specials([step.sep[1]], 0)
    if isinstance(step, spec.RobertaProcessing):
        return [(closing if index else opening) + group + closing for index, group in enumerate(groups)]
    return [
        group + _typed(closing, 1, True) if index else opening + group + closing
        for index, group in enumerate(groups)
    ]


@cython.final
@cython.cclass
class Template:
    """With `absorbs`, a text that already ends in the template's last id does not get it twice."""

    def __init__(
        self, steps: Sequence[spec.PostProcessor], pair: bool, add_special: bool, absorbs: bool
    ) -> None:
        groups = [[(text, 0, text, text)] for text in range(2 if pair else 1)]
        for step in steps:
            groups = _process(step, groups, add_special)
        items = [item for group in groups for item in group]
        sources = [item[0] for item in items]
        if not pair and sources.count(0) != 1:
            raise LoadError("the template for a single text must name it exactly once")
        self.memory, self.count = Memory(len(items) * cython.sizeof(Item)), len(items)
        self.items = cython.cast(ItemPtr, self.memory.buffer.data)
        for index, (source, id, type_id, window_type_id) in enumerate(items):
            self.items[index] = Item(source, id, type_id, window_type_id)
        self.special_count = sources.count(SPECIAL)
        self.has_types = any(item[2] != 0 for item in items)
        self.largest_id = max([item[1] for item in items], default=0)
        self.first_text = min([index for index, source in enumerate(sources) if source != SPECIAL], default=0)
        self.absorbed_id = items.pop()[1] if absorbs and sources[len(sources) - 1 :] == [SPECIAL] else -1
        # For each step that trims offsets, whether it spares a first token's one leading space.
        self.trims = tuple(
            [step.add_prefix_space for step in steps if isinstance(step, TRIMMERS) and step.trim_offsets]
        )

    def special_mask(self, texts: Sequence[Sequence[int]]) -> list[int]:
        """For these ids inside the template, 1 where it adds one."""
        mask = []
        for item in self.items[: self.count]:
            if item.source == SPECIAL:
                mask.append(1)
            else:
                ids = list(texts[item.source])
                mask += [0] * (len(ids) - (ids[len(ids) - 1 :] == [self.absorbed_id]))
        return mask
