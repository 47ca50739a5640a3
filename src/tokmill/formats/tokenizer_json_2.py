"""Rewrites the steps of a version "2.0" tokenizer.json as their version "1.0" equals."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tokmill.formats.added_tokens import token_of
from tokmill.spec import Pipeline

Step = dict[str, Any]

_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# One unit of a pattern, and an interval after it that a + or a ? follows.
_UNIT = r"(\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?[a-zA-Z-]+|.)(\{\d+(?:,\d*)?\}[+?])?"


class _Regex(Struct):
    pattern: str
    syntax: Literal["oniguruma", "fancy_regex"]


class _PrefixSpace(Struct, tag="PrefixSpace"):
    pass


class _Metaspace(Struct, tag="Metaspace"):
    replacement: str
    prepend: str
    whitespace_match: Literal["only_space", "any_unicode"] = "only_space"


class _Item(Struct):
    seq: Literal["A", "B"] | None = None
    ids: list[int] | None = None
    type_id: int = 0


class _Template(Struct):
    single: list[_Item]
    pair: list[_Item]


def downgrade(
    steps: dict[str, list[Step]], piece_normalizer: Any, byte_level: bool, pipeline: Pipeline
) -> None:
    """Changes `steps`, which has each stage's steps in a flat list."""
    for stage in steps.values():
        for step in stage:
            pattern = step.get("pattern")
            if isinstance(pattern, dict) and isinstance(pattern.get("Regex"), dict):
                step["pattern"] = {"Regex": _oniguruma(msgspec.convert(pattern["Regex"], _Regex))}
    first = msgspec.convert(piece_normalizer, _PrefixSpace | _Metaspace | None)
    steps["pre_tokenizer"] = _pre_tokenizers(steps["pre_tokenizer"], first, byte_level)
    steps["post_processor"] = [
        _template(msgspec.convert(step, _Template), pipeline)
        if step.get("type") == "TemplateProcessing"
        else step
        for step in steps["post_processor"]
    ]


def _pre_tokenizers(
    steps: list[Step], first: _PrefixSpace | _Metaspace | None, byte_level: bool
) -> list[Step]:
    if byte_level:
        has_words = bool(steps) and _is_split(steps[-1], {"Regex": _GPT2_WORDS}, "Isolated")
        steps = steps[:-1] if has_words else steps
        prefixed = isinstance(first, _PrefixSpace) and not steps
        first = None if prefixed else first
        steps = [*steps, {"type": "ByteLevel", "add_prefix_space": prefixed, "use_regex": has_words}]
    if first is None:
        return steps
    if isinstance(first, _PrefixSpace):
        return [{"type": "Metaspace", "replacement": " ", "split": False}, *steps]
    splits = bool(steps) and _is_split(steps[0], {"String": first.replacement}, "MergedWithNext")
    metaspace = {
        "type": "Metaspace",
        "replacement": first.replacement,
        "prepend_scheme": first.prepend,
        "split": splits,
    }
    steps = [metaspace, *steps[splits:]]
    if first.whitespace_match == "only_space":
        return steps
    if not splits or first.prepend != "always":
        raise ValueError(
            'a Metaspace with "any_unicode" is supported only with "always" and a Split on its mark'
        )
    return [{"type": "WhitespaceSplit"}, *steps]


def _is_split(step: Step, pattern: dict[str, str], behavior: str) -> bool:
    defaults = {"behavior": "Isolated", "invert": False}
    return defaults | step == {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


def _template(template: _Template, pipeline: Pipeline) -> Step:
    specials: dict[str, Step] = {}

    def items(item: _Item) -> list[Step]:
        if item.seq:
            return [{"Sequence": {"id": item.seq, "type_id": item.type_id}}]
        if item.ids is None:
            raise ValueError('an item of a TemplateProcessing must have "seq" or "ids"')
        tokens = [token_of(pipeline, id) for id in item.ids]
        for id, token in zip(item.ids, tokens, strict=True):
            specials[token] = {"id": token, "ids": [id], "tokens": [token]}
        return [{"SpecialToken": {"id": token, "type_id": item.type_id}} for token in tokens]

    single, pair = (
        [slot for item in part for slot in items(item)] for part in (template.single, template.pair)
    )
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": specials}


def _oniguruma(regex: _Regex) -> str:
    """Respells the few constructs that Rust's fancy-regex reads differently."""

    def respelled(match: re.Match[str]) -> str:
        unit, interval = match[1], match[2] or ""
        is_flag = unit.startswith("(?") and unit != "(?i"
        is_odd_class = unit.startswith("[") and re.search(r"(?<!\\)\[|--|~~", unit[1:])
        if (
            is_flag
            or is_odd_class
            or re.search(r"\\[wWbBZ<>]", unit)
            or (unit == ")" and interval.endswith("+"))
        ):
            raise ValueError(
                f"{match[0]!r} in the fancy_regex pattern {regex.pattern!r:.80} is not supported"
            )
        if interval.endswith("+"):
            return f"(?>{unit}{interval[:-1]})"
        return {"^": r"\A", "$": r"\z"}.get(unit, unit) + (interval if "," in interval else interval[:-1])

    return (
        regex.pattern
        if regex.syntax == "oniguruma"
        else re.sub(_UNIT, respelled, regex.pattern, flags=re.DOTALL)
    )
