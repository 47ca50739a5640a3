"""Keeps control tokens that a user typed, such as "<|im_end|>", from acting as control tokens.

They are bracketed with private-use characters before rendering, and what is bracketed is encoded as text.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tokmill.chat.sandbox import ChatTemplate

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

_OPEN, _CLOSE = "\U000f0000", "\U000f0001"
_MAX_CACHED = 4
_sanitizers: dict[tuple[Any, ...], "Sanitizer"] = {}


def sanitizer_for(tokenizer: "Tokenizer", template: ChatTemplate) -> "Sanitizer":
    listed = getattr(tokenizer, "chat_control_tokens", None)
    if not isinstance(listed, list | tuple | None):
        raise TypeError(f"`chat_control_tokens` must be a list of strings, not {listed!r}.")
    key = tokenizer.digest, template.source, None if listed is None else tuple(listed)
    if (sanitizer := _sanitizers.get(key)) is None:
        if len(_sanitizers) >= _MAX_CACHED:
            _sanitizers.clear()
        sanitizer = _sanitizers[key] = Sanitizer(tokenizer, template, listed)
    return sanitizer


class Sanitizer:
    def __init__(self, tokenizer: "Tokenizer", template: ChatTemplate, listed: Iterable[str] | None) -> None:
        self._make_tokenizer = type(tokenizer)
        self._pipeline, self._settings = tokenizer.pipeline, tokenizer.settings
        added = self._pipeline.added_tokens.values()
        if listed is None:
            # White space is ordinary text in a template, even where it is an added token.
            written = "\0".join(template.literals)
            listed = [token.content for token in added if token.content in written and token.content.strip()]
        control = {token.content for token in added if token.special or token.content in listed}
        any_control = "|".join(map(re.escape, sorted(control, key=len, reverse=True))) or "(?!)"
        self._control = re.compile(any_control)
        # A template that slices a message can leave a bracket on its own.
        self._bracketed = re.compile(f"{_OPEN}({any_control}){_CLOSE}|{_OPEN}|{_CLOSE}")

    def mark(self, value: Any) -> Any:
        """Brackets the control tokens in every string of plain data."""
        if isinstance(value, str):
            text = value.replace(_OPEN, "").replace(_CLOSE, "")
            return self._control.sub(rf"{_OPEN}\g<0>{_CLOSE}", text)
        if isinstance(value, dict):
            return {key: self.mark(item) for key, item in value.items()}
        return [self.mark(item) for item in value] if isinstance(value, list | tuple) else value

    def encode(self, tokenizer: "Tokenizer", prompt: str | list[str], **options: Any) -> Any:
        """Encodes, truncates and pads what was rendered from marked data."""
        rows = [self._ids(tokenizer, text) for text in ([prompt] if isinstance(prompt, str) else prompt)]
        limit = _length_limit(tokenizer, options["truncation"], options["max_length"])
        if limit is not None:
            from_left = tokenizer.truncation_side == "left"
            rows = [row[max(len(row) - limit, 0) :] if from_left else row[:limit] for row in rows]
        for_padding = ("padding", "max_length", "pad_to_multiple_of", "padding_side", "return_attention_mask")
        return tokenizer.pad(
            {"input_ids": rows[0] if isinstance(prompt, str) and not options["return_tensors"] else rows},
            return_tensors=options["return_tensors"],
            **{name: options[name] for name in for_padding if name in options},
        )

    def _ids(self, tokenizer: "Tokenizer", text: str) -> list[int]:
        first, *rest = self._bracketed.split(text)
        ids = tokenizer.encode(first, add_special_tokens=False)
        for typed, following in zip(rest[::2], rest[1::2], strict=True):
            if typed:
                spelled = _encode_mid_text(self._speller, typed, split_special_tokens=True)
                if tokenizer.convert_tokens_to_ids(typed) in spelled:
                    raise ValueError(
                        f"{typed!r} cannot be sanitized: as plain text it still gets its own id."
                    )
                ids += spelled
            if following:
                ids += _encode_mid_text(tokenizer, following)
        return ids

    @cached_property
    def _speller(self) -> "Tokenizer":
        """`split_special_tokens` switches off only special tokens, so this one lacks the other added ones."""
        special = {id: token for id, token in self._pipeline.added_tokens.items() if token.special}
        return self._make_tokenizer(replace(self._pipeline, added_tokens=special), self._settings)


def _encode_mid_text(tokenizer: "Tokenizer", text: str, **options: Any) -> list[int]:
    """A newline in front takes the prefix space that the start of a text gets, and is then cut off."""
    newline, both, alone = tokenizer(["\n", "\n" + text, text], add_special_tokens=False, **options)[
        "input_ids"
    ]
    return both[len(newline) :] if both[: len(newline)] == newline else alone


def _length_limit(tokenizer: "Tokenizer", truncation: Any, max_length: int | None) -> int | None:
    if not truncation or truncation == "do_not_truncate":
        return None
    return tokenizer.model_max_length if max_length is None else max_length
