"""The options of a call, and what they come to for one tokenizer."""

import operator
from collections.abc import Collection, Mapping
from typing import Any, Literal, Protocol, TypedDict

from msgspec import Struct

# A `model_max_length` above this means that there is no limit.
LARGEST_LIMIT = int(1e20)


class Options(TypedDict, total=False):
    """The keywords of a call. They mean what they mean in transformers, and take its enums too."""

    add_special_tokens: bool
    padding: bool | Literal["longest", "max_length", "do_not_pad"] | str
    truncation: bool | Literal["longest_first", "only_first", "only_second", "do_not_truncate"] | str | None
    max_length: int | None
    max_target_length: int | None
    stride: int
    is_split_into_words: bool
    pad_to_multiple_of: int | None
    padding_side: Literal["left", "right"] | None
    truncation_side: Literal["left", "right"] | None
    return_tensors: Literal["np", "pt"] | str | None
    return_token_type_ids: bool | None
    return_attention_mask: bool | None
    return_overflowing_tokens: bool
    return_special_tokens_mask: bool
    return_offsets_mapping: bool
    return_length: bool
    split_special_tokens: bool | None
    verbose: bool
    tokenizer_kwargs: Mapping[str, Any] | None


# The options that each method of transformers also takes by position.
_SIZES = ("padding", "truncation", "max_length", "stride")
ENCODE_ORDER = (*_SIZES, "padding_side", "return_tensors")
CALL_ORDER = (
    "add_special_tokens",
    *_SIZES,
    "is_split_into_words",
    "pad_to_multiple_of",
    "padding_side",
    "return_tensors",
    "return_token_type_ids",
    "return_attention_mask",
    "return_overflowing_tokens",
    "return_special_tokens_mask",
    "return_offsets_mapping",
    "return_length",
    "verbose",
    "tokenizer_kwargs",
)


def by_name(values: tuple[Any, ...], order: tuple[str, ...], options: Mapping[str, Any]) -> Any:
    """The options, with those that were given by position."""
    if len(values) > len(order):
        raise TypeError(f"got {len(values) - len(order)} positional arguments too many")
    named = dict(zip(order, values, strict=False))
    if twice := named.keys() & options.keys():
        raise TypeError(f"got multiple values for argument {min(twice)!r}")
    return named | dict(options)


def refuse_unknown(options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            from difflib import get_close_matches

            hint = "".join(f"; did you mean {close!r}?" for close in get_close_matches(name, known, 1))
            raise TypeError(f"unexpected keyword argument {name!r}{hint}")


class Defaults(Protocol):
    """The attributes of a tokenizer that complete a call's options."""

    model_max_length: int
    model_input_names: list[str]
    padding_side: str
    truncation_side: str
    split_special_tokens: bool
    pad_token: Any
    pad_token_id: Any


class Padding(Struct, frozen=True):
    """Pads to `length`, or where that is None to the longest row."""

    length: int | None
    multiple: int
    left: bool
    id: int
    token: str

    def width(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return -(-length // self.multiple) * self.multiple


class Choices(Struct, frozen=True):
    """A call's options, checked and completed from the tokenizer's attributes."""

    add_special: bool
    split_special: bool
    split_into_words: bool
    # None where nothing is truncated.
    max_length: int | None
    strategy: str
    from_end: bool
    # None where no windows are wanted.
    stride: int | None
    padding: Padding | None
    tensors: str | None
    columns: tuple[str, ...]
    lengths: bool
    # A row longer than this earns a warning.
    safe_length: int


def choose(options: Mapping[str, Any], defaults: Defaults, target: bool = False) -> Choices:
    options = {**options, **(options.get("tokenizer_kwargs") or {})}
    refuse_unknown(options, Options.__annotations__)
    get = options.get
    max_length = _count("max_length", get("max_length"))
    truncation = get("truncation")
    if truncation is None and max_length is not None and not get("padding"):
        truncation = True
    strategy = _strategy(
        "truncation", truncation, "do_not_truncate", "longest_first", "only_first", "only_second"
    )
    if target and get("max_target_length") is not None:
        max_length = _count("max_target_length", get("max_target_length"))
    padding = padding_for(
        get("padding"), max_length, get("pad_to_multiple_of"), get("padding_side"), defaults
    )
    limit = None if strategy == "do_not_truncate" else _or_model_limit(max_length, defaults)
    if limit is not None and padding and limit % padding.multiple:
        raise ValueError(
            f"max_length={limit} is not a multiple of pad_to_multiple_of={padding.multiple}, so padding "
            "would undo the truncation; change one of them"
        )
    wanted = {
        "input_ids": True,
        "token_type_ids": _or(get("return_token_type_ids"), "token_type_ids" in defaults.model_input_names),
        "attention_mask": _or(get("return_attention_mask"), "attention_mask" in defaults.model_input_names),
        "special_tokens_mask": get("return_special_tokens_mask"),
        "offset_mapping": get("return_offsets_mapping"),
    }
    warns = max_length is None and get("verbose", True) and defaults.model_max_length
    return Choices(
        add_special=bool(get("add_special_tokens", True)),
        split_special=bool(_or(get("split_special_tokens"), defaults.split_special_tokens)),
        split_into_words=bool(get("is_split_into_words")),
        max_length=limit,
        strategy=strategy,
        from_end=_is_left("truncation_side", get("truncation_side") or defaults.truncation_side),
        stride=_count("stride", get("stride")) or 0 if get("return_overflowing_tokens") else None,
        padding=padding,
        tensors=tensor_kind(get("return_tensors")),
        columns=tuple(name for name, is_wanted in wanted.items() if is_wanted),
        lengths=bool(get("return_length")),
        safe_length=int(min(defaults.model_max_length, 1 << 60)) if warns else 1 << 60,
    )


def padding_for(
    padding: Any, max_length: Any, multiple: Any, side: str | None, defaults: Defaults
) -> Padding | None:
    strategy = _strategy("padding", padding, "do_not_pad", "longest", "max_length")
    length = _or_model_limit(_count("max_length", max_length), defaults) if strategy == "max_length" else None
    if strategy == "do_not_pad" or (strategy == "max_length" and length is None):
        return None
    if (pad_id := defaults.pad_token_id) is None:
        raise ValueError(
            "padding needs a pad token, and this tokenizer has none; set `tokenizer.pad_token = "
            "tokenizer.eos_token`, or call `tokenizer.add_special_tokens({'pad_token': '[PAD]'})`"
        )
    left = _is_left("padding_side", side or defaults.padding_side)
    return Padding(length, _count("pad_to_multiple_of", multiple) or 1, left, pad_id, defaults.pad_token)


def tensor_kind(value: Any) -> str | None:
    kind = getattr(value, "value", value)
    if kind not in (None, "np", "pt"):
        raise ValueError(f'return_tensors must be "np", "pt" or None, not {value!r}')
    return kind


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _or_model_limit(max_length: int | None, defaults: Defaults) -> int | None:
    limit = _or(max_length, defaults.model_max_length)
    return None if limit > LARGEST_LIMIT else min(int(limit), 1 << 60)


def _count(name: str, value: Any) -> int | None:
    if value is None:
        return None
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < 0:
        raise ValueError(f"{name} must not be negative, and is {value}")
    return operator.index(value)


def _strategy(name: str, value: Any, off: str, on: str, *others: str) -> str:
    strategy = getattr(value, "value", value)
    if strategy in (None, False, True):
        return on if strategy else off
    if strategy not in (off, on, *others):
        raise ValueError(
            f"{name} must be True, False or one of {', '.join((on, *others, off))}, not {value!r}"
        )
    return strategy


def _is_left(name: str, side: str) -> bool:
    if side not in ("left", "right"):
        raise ValueError(f'{name} must be "left" or "right", not {side!r}')
    return side == "left"
