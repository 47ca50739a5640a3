"""Objectives that hide spans behind sentinels: which sentinels, and how to fill an answer back in."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from tokmill.data.objectives.base import Objective, as_ids
from tokmill.spec.models import Bytes

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

# ByT5 was pretrained on the last 100 byte ids, counting down. Its <extra_id_N> tokens were never used.
BYTE_SENTINELS = range(258, 158, -1)
# The ids of the bytes 00 to F4, among which are all that UTF-8 uses.
TEXT_BYTES = range(3, 248)


class Denoising(Objective):
    raw_length: int

    def __init__(
        self, tokenizer: "Tokenizer", seed: int, noise_density: float, sentinels: Sequence[int] | None
    ) -> None:
        super().__init__(tokenizer, seed)
        if not 0 <= noise_density < 1:
            raise ValueError(f"noise_density must be at least 0 and below 1, not {noise_density}")
        self.noise_density = noise_density
        self.is_byte_level = isinstance(tokenizer.pipeline.model, Bytes)
        if sentinels is None:
            sentinels = BYTE_SENTINELS if self.is_byte_level else tokenizer.sentinel_ids
        self.sentinels: list[int] = as_ids(sentinels).tolist()
        if not self.sentinels:
            raise ValueError("this tokenizer has no <extra_id_N> tokens; pass other ids as `sentinels`")
        if len(set(self.sentinels)) < len(self.sentinels) or min(self.sentinels) < 0:
            raise ValueError("`sentinels` must be different ids")
        self.max_spans = len(self.sentinels)

    def _check_spans(self, spans: int) -> None:
        if spans > len(self.sentinels):
            raise ValueError(
                f"a row has {spans} spans, but there are only {len(self.sentinels)} sentinels; "
                "use longer spans, shorter rows or more sentinels"
            )

    def fill(self, input_ids: Any, answer: Any) -> np.ndarray:
        """Puts the spans in `answer`, a row of labels or of generated ids, back into one row of inputs.

        The final end id goes. A sentinel that the answer never reaches stays.
        """
        shown, hidden = self._without_end(input_ids), self._without_end(answer)
        present = set(shown)
        known = self.sentinels[: self.max_spans] if self.is_byte_level else self.sentinels
        used = list(takewhile(present.__contains__, known))
        gaps = self._find(used, shown, "the inputs")
        starts = self._find(used, hidden, "the answer")
        end = len(hidden)
        if starts and len(used) < len(self.sentinels):
            # Released T5 models close their answer with the next sentinel.
            closing = self.sentinels[len(used)]
            if closing in hidden[starts[-1] :] and not self._may_be_text(closing):
                end = hidden.index(closing, starts[-1])
        filled, done = [], 0
        for gap, (start, stop) in zip(gaps, pairwise([*starts, end]), strict=False):
            filled += shown[done:gap] + hidden[start + 1 : stop]
            done = gap + 1
        return np.array(filled + shown[done:], np.int64)

    def _without_end(self, row: Any) -> list[int]:
        # An end id further in belongs to the text: rows run across documents.
        ids = self._unpadded(row)
        return ids[:-1] if ids[-1:] == [self.eos_id] else ids

    def _find(self, sentinels: list[int], ids: list[int], where: str) -> list[int]:
        """Gives the places of the sentinels, which must come once each and in order, but may stop early."""
        wanted = set(sentinels)
        places = [place for place, token in enumerate(ids) if token in wanted]
        found = [ids[place] for place in places]
        if found == sentinels:
            return places
        risky = [token for token in sentinels if self._may_be_text(token) and token in found]
        if risky:
            token = max(risky, key=found.count)
            raise ValueError(
                f"sentinel {token} is also the byte {token - TEXT_BYTES.start:#04x}, and collides with "
                f"the text in {where}; only a row of at most 11 spans is safe from this"
            )
        if found != sentinels[: len(found)]:
            raise ValueError(f"the sentinels in {where} are repeated or out of order: {found}")
        return places

    def _may_be_text(self, token: int) -> bool:
        return self.is_byte_level and token in TEXT_BYTES
