"""Several objectives in one batch."""

import math
import random
from collections.abc import Sequence
from typing import Any

from tokmill.data.objectives.base import Ids, Objective, Rows
from tokmill.data.objectives.randomness import Keys


class Mixture(Objective):
    """Gives each row to one of `objectives`, drawn by `weights`, and pads the results.

    `raw_length` is the longest of theirs. An objective that takes fewer ids gets a random stretch of the row.
    """

    def __init__(
        self, objectives: Sequence[Objective], weights: Sequence[float] | None = None, seed: int = 0
    ) -> None:
        self.objectives = list(objectives)
        self.weights = [1.0] * len(self.objectives) if weights is None else list(weights)
        is_usable = 0 < sum(self.weights) < math.inf and min(self.weights) >= 0
        if len(self.weights) != len(self.objectives) or not is_usable:
            raise ValueError("a mixture needs objectives, and for each a weight that is not negative")
        kinds = {(part.is_encoder_decoder, part.eos_id, part.pad_id) for part in self.objectives}
        if len(kinds) > 1:
            raise ValueError(
                "the objectives must suit one model: one tokenizer, and all with an encoder or none"
            )
        self.is_encoder_decoder, self.eos_id, self.pad_id = kinds.pop()
        self.raw_length = max((part.raw_length for part in self.objectives if part.raw_length), default=None)
        self._keys = Keys(seed)

    def apply(self, rows: Rows, key: int) -> tuple[Rows, Rows]:
        generator = random.Random(key)
        inputs, labels = [], []
        for row, part in zip(
            rows, generator.choices(self.objectives, self.weights, k=len(rows)), strict=True
        ):
            length = min(part.raw_length or len(row), len(row))
            start = generator.randint(0, len(row) - length)
            shown, hidden = part.apply([row[start : start + length]], generator.getrandbits(64))
            inputs.append(shown[0])
            labels.append(hidden[0])
        return inputs, labels

    def _as_row(self, row: Any) -> Ids:
        return self.objectives[0]._as_row(row)
