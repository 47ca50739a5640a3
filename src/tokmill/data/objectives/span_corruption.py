"""T5's pretraining objective."""

import operator
from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tokmill.data.objectives.base import Rows
from tokmill.data.objectives.denoising import Denoising
from tokmill.data.objectives.masking import corrupt_rows

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

MEAN_SPAN, BYTE_MEAN_SPAN = 3.0, 20.0


class SpanCorruption(Denoising):
    """Turns rows of `raw_length` ids into exactly `input_length` inputs and `target_length` labels.

    `noise_density` of a row is hidden in spans of `mean_span` ids on average: 3 by default, 20 for ByT5.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        input_length: int = 512,
        seed: int = 0,
        *,
        noise_density: float = 0.15,
        mean_span: float | None = None,
        sentinels: Sequence[int] | None = None,
    ) -> None:
        super().__init__(tokenizer, seed, noise_density, sentinels)
        self.input_length = operator.index(input_length)
        self.mean_span = (
            (BYTE_MEAN_SPAN if self.is_byte_level else MEAN_SPAN) if mean_span is None else mean_span
        )
        if self.input_length < 3 or not self.mean_span >= 1:
            raise ValueError("input_length must be at least 3, and mean_span at least 1")
        # The inputs grow by at most one with the row, so the longest row that fits fills them exactly.
        lengths = range(2, int((self.input_length + 1) / (1 - noise_density)) + 3)
        self.raw_length = lengths[bisect_right(lengths, self.input_length, key=self._inputs_of) - 1]
        # T5 keeps the labels no longer than the inputs where half is noise.
        is_longer = noise_density == 0.5 and sum(self._noise(self.raw_length)) + 1 > self.input_length
        if is_longer and self._inputs_of(self.raw_length - 1) == self.input_length:
            self.raw_length -= 1
        hidden, self.spans = self._noise(self.raw_length)
        self.target_length = hidden + self.spans + 1
        self.max_spans = self.spans
        self._check_spans(self.spans)
        if self.spans > self.raw_length - hidden:
            raise ValueError(
                "too few ids are kept to separate the spans; raise mean_span or lower noise_density"
            )

    def _noise(self, length: int) -> tuple[int, int]:
        """Counts the hidden ids and the spans in a row."""
        if not self.noise_density:
            return 0, 0
        hidden = min(max(round(length * self.noise_density), 1), length - 1)
        return hidden, max(round(hidden / self.mean_span), 1)

    def _inputs_of(self, length: int) -> int:
        hidden, spans = self._noise(length)
        return length - hidden + spans + 1

    def apply(self, rows: Rows, key: int) -> tuple[Rows, Rows]:
        for row in rows if isinstance(rows, list) else rows[:1]:
            if len(row) != self.raw_length:
                raise ValueError(f"a row has {len(row)} ids, but raw_length is {self.raw_length}")
        inputs = np.empty((len(rows), self.input_length), np.int64)
        labels = np.empty((len(rows), self.target_length), np.int64)
        if self.spans:
            sentinels = np.array(self.sentinels[: self.spans], np.int64)
            corrupt_rows(np.asarray(rows), sentinels, self.eos_id, key, inputs, labels)
        else:
            inputs[:, :-1], inputs[:, -1], labels[:] = rows, self.eos_id, self.eos_id
        return inputs, labels
