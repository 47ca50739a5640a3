"""CodeT5's masked span prediction."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokmill.data.objectives.base import Ids, Rows
from tokmill.data.objectives.denoising import Denoising

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

UNKNOWN, SPACE_BEFORE, SPACE_AFTER, BLANK = 128, 1, 2, 4


class WordSpanCorruption(Denoising):
    """Hides `noise_density` of a row's words, in spans of 1 to `max_span` whole words.

    Words are what whitespace or a special token separates. Rows may have up to `raw_length` ids, and come
    back padded. Spans that would make the labels longer than `target_length` stay visible.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        input_length: int = 512,
        seed: int = 0,
        *,
        target_length: int = 256,
        noise_density: float = 0.15,
        max_span: int = 5,
        sentinels: Sequence[int] | None = None,
    ) -> None:
        super().__init__(tokenizer, seed, noise_density, sentinels)
        self.tokenizer, self.max_span = tokenizer, max_span
        self.input_length, self.target_length = input_length, target_length
        # CodeT5 starts both sides with <s>; T5 has no such token.
        self.opening = [token for token in tokenizer.encode("")[:1] if token != self.eos_id]
        self.raw_length = input_length - len(self.opening) - 1
        if min(self.raw_length, target_length - len(self.opening) - 2, max_span) < 1:
            raise ValueError("input_length, target_length and max_span must leave room for a span")
        self._edges = np.full(max(tokenizer.get_vocab().values()) + 1, UNKNOWN, np.uint8)
        self._edges[tokenizer.all_special_ids] = SPACE_BEFORE | SPACE_AFTER

    def apply(self, rows: Rows, key: int) -> tuple[Rows, Rows]:
        generator = random.Random(key)
        pairs = [self._corrupt(row, generator) for row in rows]
        return [inputs for inputs, _ in pairs], [labels for _, labels in pairs]

    def fill(self, input_ids: Any, answer: Any) -> np.ndarray:
        filled = super().fill(input_ids, answer)
        return filled[1:] if self.opening and filled[:1].tolist() == self.opening else filled

    def _corrupt(self, row: Ids, generator: random.Random) -> tuple[Ids, Ids]:
        if len(row) > self.raw_length:
            raise ValueError(f"a row has {len(row)} ids, but raw_length is {self.raw_length}")
        bounds = self._word_bounds(row)
        spans = [(bounds[first], bounds[last]) for first, last in self._choose(len(bounds) - 1, generator)]
        self._check_spans(len(spans))
        while sum(stop - start + 1 for start, stop in spans) + len(self.opening) >= self.target_length:
            spans.pop(generator.randrange(len(spans)))
        ids, inputs, labels, done = row.tolist(), [*self.opening], [*self.opening], 0
        for sentinel, (start, stop) in zip(self.sentinels, spans, strict=False):
            inputs += [*ids[done:start], sentinel]
            labels += [sentinel, *ids[start:stop]]
            done = stop
        return np.array([*inputs, *ids[done:], self.eos_id]), np.array([*labels, self.eos_id])

    def _choose(self, words: int, generator: random.Random) -> list[tuple[int, int]]:
        """Picks spans of words that do not touch each other."""
        wanted = min(max(round(words * self.noise_density), 1), words - 1) if self.noise_density else 0
        sizes: list[int] = []
        while wanted > 0:
            sizes.append(min(generator.randint(1, self.max_span), wanted))
            wanted -= sizes[-1]
        generator.shuffle(sizes)
        # Each span takes a gap of its own between the words that stay.
        gaps = range(words - sum(sizes) + 1)
        spans, hidden = [], 0
        for gap, size in zip(sorted(generator.sample(gaps, min(len(sizes), len(gaps)))), sizes, strict=False):
            spans.append((gap + hidden, gap + hidden + size))
            hidden += size
        return spans

    def _word_bounds(self, row: Ids) -> list[int]:
        """Whitespace belongs to the word after it, as it does in the tokens."""
        if len(row) and not 0 <= row.min() <= row.max() < len(self._edges):
            raise ValueError("a row has an id that is not in this tokenizer's vocabulary")
        for token in np.unique(row[self._edges[row] == UNKNOWN]).tolist():
            text = self.tokenizer.token_bytes(token)
            edges = SPACE_BEFORE * text[:1].isspace() | SPACE_AFTER * text[-1:].isspace()
            self._edges[token] = BLANK | SPACE_BEFORE if text.isspace() else edges
        before, after = self._edges[row[:-1]], self._edges[row[1:]]
        is_start = (before & SPACE_AFTER | after & SPACE_BEFORE > 0) & (before & BLANK == 0)
        return [0, *(np.flatnonzero(is_start) + 1).tolist(), len(row)]
