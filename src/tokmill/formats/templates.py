"""Builds post-processors from short templates, such as "cls_token A sep_token B:1 sep_token:1"."""

from collections.abc import Mapping

from tokmill.formats.added_tokens import token_ids
from tokmill.spec import Pipeline
from tokmill.spec.post_processors import (
    BertProcessing,
    PostProcessor,
    RobertaProcessing,
    SequenceSlot,
    SpecialSlot,
    SpecialTokens,
    TemplateItem,
    TemplateProcessing,
)

# A text's letter, or a special token's id.
Layout = list[str | int]


def template(pipeline: Pipeline, single: str, pair: str, names: Mapping[str, str]) -> TemplateProcessing:
    """Each word is A, B or a key of `names`, with an optional type id after a colon."""
    used: dict[str, None] = {}

    def item(word: str) -> TemplateItem:
        name, _, digit = word.partition(":")
        if name in ("A", "B"):
            return TemplateItem(sequence=SequenceSlot("A" if name == "A" else "B", int(digit or 0)))
        if name not in names:
            raise ValueError(f"{name} is not set, but this tokenizer adds it to every text")
        used[names[name]] = None
        return TemplateItem(special_token=SpecialSlot(names[name], int(digit or 0)))

    items = [tuple(map(item, words.split())) for words in (single, pair)]
    ids = token_ids(pipeline, used)
    for token in used.keys() - ids.keys():
        raise ValueError(f"{token!r} is not in the vocabulary, but this tokenizer adds it to every text")
    specials = {token: SpecialTokens(token, (ids[token],), (token,)) for token in used}
    return TemplateProcessing(items[0], items[1], specials)


def layouts(processors: tuple[PostProcessor, ...]) -> tuple[Layout, Layout]:
    """Where a single text and a pair get which special ids."""
    for processor in processors:
        if isinstance(processor, TemplateProcessing):
            return _layout(processor, processor.single), _layout(processor, processor.pair)
        if isinstance(processor, BertProcessing | RobertaProcessing):
            single: Layout = [processor.cls[1], "A", processor.sep[1]]
            between = single[2:] if isinstance(processor, RobertaProcessing) else []
            return single, [*single, *between, "B", processor.sep[1]]
    return ["A"], ["A", "B"]


def _layout(processor: TemplateProcessing, items: tuple[TemplateItem, ...]) -> Layout:
    layout: Layout = []
    for item in items:
        if item.sequence:
            layout.append(item.sequence.id)
        elif item.special_token:
            layout += processor.special_tokens[item.special_token.id].ids
    return layout
