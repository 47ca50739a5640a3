# cython: infer_types=True
"""The two methods that programs call once for each line. They are compiled because Python's own cost of
calling would exceed that of encoding."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import cython
from cython.cimports.tokmill.engine.encoder import Encoder
from cython.cimports.tokmill.engine.layout import Flag, Size
from cython.cimports.tokmill.engine.template import Template

from tokmill.options import CALL_ORDER, ENCODE_ORDER, Options, by_name
from tokmill.result import BatchEncoding

Text = str | Sequence[str] | Sequence[Sequence[str]] | Sequence[Sequence[Sequence[str]]]
PLAIN_COLUMNS = {"input_ids", "token_type_ids", "attention_mask"}
# Past this many characters for each token of `max_length`, a text will surely be truncated.
CHARS_PER_TOKEN = cython.declare(Size, 8)
MOST_PLANS = 64
_new_result = cython.declare(object, BatchEncoding.__new__)


@cython.final
@cython.cclass
class Shortcut:
    """Gives what its plan gives for one text, where that is only its ids in the template."""

    plan: Any
    encoder: Encoder
    template: Template
    is_open: Flag
    has_types: Flag
    has_mask: Flag
    most_ids: Size
    most_chars: Size

    def __init__(self, plan: Any) -> None:
        choices = plan.choices
        self.plan, self.encoder, self.template = plan, plan.encoder, plan.single
        self.has_types, self.has_mask = (
            "token_type_ids" in choices.columns,
            "attention_mask" in choices.columns,
        )
        reshapes = choices.padding or choices.tensors or choices.lengths or choices.stride is not None
        differs = (
            choices.split_into_words or plan.engine.is_random or (self.has_types and plan.single.has_types)
        )
        self.is_open = not (reshapes or differs) and PLAIN_COLUMNS.issuperset(choices.columns)
        self.most_ids, self.most_chars = choices.safe_length, 1 << 62
        if choices.max_length is not None:
            # One short of it, since a text that fills it may have had an end token of its own absorbed.
            self.most_ids = min(choices.max_length - 1, choices.safe_length)
            self.most_chars = min(choices.max_length, 1 << 40) * CHARS_PER_TOKEN

    @cython.cfunc
    def ids(self, text: object) -> list:
        """None where the plan must run after all."""
        if not self.is_open or type(text) is not str or len(cython.cast(str, text)) > self.most_chars:
            return cython.cast(list, None)
        ids: list = self.encoder.encode_one(text, self.template, 0, False)
        if len(ids) > self.most_ids:
            if self.plan.choices.max_length is not None:
                return cython.cast(list, None)
            self.plan.warn_of_length(len(ids))
        return ids

    @cython.cfunc
    def result(self, text: object, ids: list) -> Any:
        result = _new_result(BatchEncoding)
        result._origin = self.plan, text, 0
        columns = cython.cast(dict, result)
        columns["input_ids"] = ids
        if self.has_types:
            columns["token_type_ids"] = [0] * len(ids)
        if self.has_mask:
            columns["attention_mask"] = [1] * len(ids)
        return result


@cython.cclass
class Calls:
    # By key, and as shortcuts for the calls without options. A change of any attribute replaces both.
    _plans = cython.declare(dict, visibility="readonly")
    _plain: list
    # `model_input_names`, which may be changed in place, and a copy from when `_plain` was made.
    _input_names: Any
    _known_names: object

    def _forget_plans(self, input_names: Sequence[str]) -> None:
        self._input_names, self._known_names = input_names, input_names[:]
        self._plans, self._plain = {}, [None, None]

    @cython.ccall
    def _plan(self, options: Any, target: Flag = False) -> Any:
        # The dict is read first: if an attribute changes meanwhile, the plan goes into one that was dropped.
        plans = self._plans
        key: Any = (target, *options.items(), *self._input_names)
        try:
            plan = plans.get(key)
        except TypeError:
            key = plan = None
        if plan is None:
            plan = self._new_plan(options, target)
            if len(plans) >= MOST_PLANS:
                plans.clear()
            plans[key] = plan
        return plan

    def _new_plan(self, options: Mapping[str, Any], target: bool) -> Any:
        raise NotImplementedError

    def _seed(self) -> int:
        raise NotImplementedError

    @cython.cfunc
    @cython.final
    def _shortcut(self, options: dict, add_special: Flag) -> Shortcut:
        if options:
            return self._plan(options if add_special else options | {"add_special_tokens": False}).shortcut
        if self._input_names != self._known_names:
            self._forget_plans(self._input_names)
        plain = self._plain
        if plain[add_special] is None:
            plain[add_special] = self._plan({} if add_special else {"add_special_tokens": False}).shortcut
        return plain[add_special]

    def __call__(
        self,
        text: Text | None = None,
        text_pair: Text | None = None,
        text_target: Text | None = None,
        text_pair_target: Text | None = None,
        *ordered: Any,
        **options: Unpack[Options],
    ) -> BatchEncoding:
        """Encodes a text, a pair or a batch. The ids of `text_target` become the column "labels"."""
        chosen: dict = by_name(ordered, CALL_ORDER, options) if ordered else cython.cast(dict, options)
        if text is None and text_target is None:
            raise ValueError("give either text or text_target")
        if text is None:
            return self._plan(chosen, target=True).run(text_target, text_pair_target, self._seed())
        shortcut = self._shortcut(chosen, True)
        ids = shortcut.ids(text if text_pair is None else None)
        result = (
            shortcut.plan.run(text, text_pair, self._seed()) if ids is None else shortcut.result(text, ids)
        )
        if text_target is not None:
            targets = self._plan(chosen, target=True).run(text_target, text_pair_target, self._seed())
            result["labels"] = targets["input_ids"]
        return result

    def encode(
        self,
        text: Text,
        text_pair: Text | None = None,
        add_special_tokens: Any = True,
        *ordered: Any,
        **options: Any,
    ) -> Any:
        """The "input_ids" of the call."""
        chosen: dict = by_name(ordered, ENCODE_ORDER, options) if ordered else options
        shortcut = self._shortcut(chosen, add_special_tokens)
        ids = shortcut.ids(text if text_pair is None else None)
        return shortcut.plan.run(text, text_pair, self._seed())["input_ids"] if ids is None else ids
