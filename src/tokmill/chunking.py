"""Cuts a text into slices that each fit a token budget, at the most natural places.

A slice encoded alone need not get the tokens that it has in context. Offsets therefore only propose a cut,
and every promise about a slice is checked by counting that very slice.
"""

import re
from operator import index
from typing import TYPE_CHECKING, NamedTuple

from tokmill.engine import unicode
from tokmill.engine.oniguruma import charsets

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

_SPACES = "".join(chr(code) for first, last in unicode.ranges("space") for code in range(first, last + 1))
_INK = f"[^{_SPACES}]"
_LINE_BREAK = "[{}]*+\n".format(_SPACES.replace("\n", ""))
_CLOSERS = "[\"')\\]”’»」』）]*+"
# Best first. Each pattern matches up to the last place of its kind.
_ENDS = [
    re.compile(f"(?s:.*){end}")
    for end in (
        f"{_INK}(?={_LINE_BREAK}{_LINE_BREAK})",
        f"(?:[.!?…؟।۔]{_CLOSERS}(?=[{_SPACES}])|[。！？]{_CLOSERS})",
        f"{_INK}(?={_LINE_BREAK})",
        f"(?:{_INK}(?=[{_SPACES}])|[，、；：])",
    )
]
_SPACE_RUN = re.compile(f"[{_SPACES}]*")
_WORD_START = re.compile(f"(?<=[{_SPACES}]){_INK}")
_JOINER = "\u200d"
# The last few tokens of a window may be artefacts of where it was cut off.
_SPARE_TOKENS = 8


class Chunk(NamedTuple):
    """`text` is the slice [start:end] of the original."""

    text: str
    start: int
    end: int


def chunk(tokenizer: "Tokenizer", text: str, max_tokens: int, overlap: int = 0) -> list[Chunk]:
    """Slices that cover all of `text` but white space, each within `max_tokens`, special tokens included.

    No two neighbours would fit as one. A chunk repeats up to `overlap` tokens of the one before.
    """
    if not isinstance(text, str):
        raise TypeError(f"`text` must be one str, not {type(text).__name__}.")
    if not (hasattr(max_tokens, "__index__") and hasattr(overlap, "__index__")):
        raise TypeError(
            f"`max_tokens` and `overlap` count tokens, and cannot be {max_tokens!r} and {overlap!r}."
        )
    special = tokenizer.num_special_tokens_to_add()
    budget = index(max_tokens) - special
    if budget < 1:
        raise ValueError(f"`max_tokens` must be over {special}, the number of special tokens in each chunk.")
    if not 0 <= index(overlap) < budget:
        raise ValueError(
            f"`overlap` must be from 0 to {budget - 1}, to leave room for new text in each chunk."
        )
    # A window would report a lone surrogate at the wrong position.
    tokenizer.count(text)
    spans = _Chunker(tokenizer, text, max_tokens, budget).spans(overlap)
    return [Chunk(text[start:end], start, end) for start, end in spans]


class _Chunker:
    def __init__(self, tokenizer: "Tokenizer", text: str, max_tokens: int, budget: int) -> None:
        self.tokenizer = tokenizer
        self.text = text.rstrip(_SPACES)
        self.max_tokens = max_tokens
        self.budget = budget
        self.window = 4 * (budget + _SPARE_TOKENS)

    def spans(self, overlap: int) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        uncovered = self.skip_space(0)
        while uncovered < len(self.text):
            start = self.overlap_start(*spans[-1], overlap) if spans and overlap else None
            if start is None or not (end := self.best_end(start, uncovered)):
                start, end = uncovered, self.best_end(uncovered, uncovered)
            if not end:
                raise ValueError(
                    f"The character {self.text[start]!r} at position {start} alone takes more than "
                    f"{self.max_tokens} tokens. Raise `max_tokens`."
                )
            while spans and self.fits(spans[-1][0], end):
                start = spans.pop()[0]
            spans.append((start, end))
            uncovered = self.skip_space(end)
        return spans

    def skip_space(self, position: int) -> int:
        run = _SPACE_RUN.match(self.text, position)
        return run.end() if run else position

    def fits(self, start: int, end: int) -> bool:
        return self.tokenizer.count(self.text[start:end], add_special_tokens=True) <= self.max_tokens

    def offsets(self, start: int, end: int) -> list[tuple[int, int]]:
        return self.tokenizer(
            self.text[start:end], add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]

    def reach(self, start: int) -> int:
        """Where the first token over the budget begins."""
        while True:
            offsets = self.offsets(start, start + self.window)
            if len(offsets) > self.budget + _SPARE_TOKENS or start + self.window >= len(self.text):
                break
            self.window *= 2
        if len(offsets) <= self.budget:
            return len(self.text)
        length = offsets[self.budget][0]
        self.window = length + length // 4 + 8 * _SPARE_TOKENS
        return start + length

    def best_end(self, start: int, uncovered: int) -> int | None:
        """The best end of a chunk that takes in at least the character at `uncovered`, if any fits."""
        limit, retreat = self.reach(start), 1
        while True:
            end = self.natural_end(uncovered, max(limit, uncovered + 1))
            if self.fits(start, end):
                return end
            if end == uncovered + 1:
                return None
            limit, retreat = end - retreat, retreat * 2

    def natural_end(self, start: int, limit: int) -> int:
        if limit == len(self.text):
            return limit
        horizon = self.skip_space(limit)
        for pattern in _ENDS:
            if found := pattern.match(self.text, start, horizon):
                return found.end()
        return next((end for end in range(limit, start, -1) if not self.splits_character(end)), limit)

    def splits_character(self, position: int) -> bool:
        """Whether a cut here would part an accent from its letter, or an emoji from what it is joined to."""
        is_mark = charsets.contains(unicode.ranges("M"), ord(self.text[position]))
        return is_mark or _JOINER in self.text[position - 1 : position + 1]

    def overlap_start(self, start: int, end: int, overlap: int) -> int | None:
        """Where the longest tail of at most `overlap` tokens begins: at a word if it can, else at a token."""
        offsets = self.offsets(start, end)
        position, advance = (start + offsets[-overlap][0] if len(offsets) > overlap else start), 1
        while position < end:
            word = _WORD_START.search(self.text, position, end)
            position = word.start() if word else position
            if self.tokenizer.count(self.text[position:end], add_special_tokens=False) <= overlap:
                return position
            position, advance = position + advance, advance * 2
        return None
