"""Fill-in-the-middle, for models that have only a decoder."""

import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokmill.data.objectives.base import Ids, Objective, Rows, as_ids

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

# The markers of the prefix, the suffix and the middle in published models.
KNOWN_MARKERS = (
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
)


class FillInTheMiddle(Objective):
    """With probability `rate`, cuts a document at two random characters and moves the middle to its end.

    A row is a text, or ids in which the end id separates documents. The order is prefix, suffix, middle, or
    with probability `spm_rate` suffix, prefix, middle. `sentinels` are the ids that mark the prefix, the
    suffix and the middle. Rows are cut to `input_length`, if there is one, and padded.
    """

    is_encoder_decoder = False

    def __init__(
        self,
        tokenizer: "Tokenizer",
        input_length: int | None = None,
        seed: int = 0,
        *,
        rate: float = 0.5,
        spm_rate: float = 0.5,
        sentinels: Sequence[int] | None = None,
    ) -> None:
        super().__init__(tokenizer, seed)
        if not (0 <= rate <= 1 and 0 <= spm_rate <= 1):
            raise ValueError("rate and spm_rate must be between 0 and 1")
        if input_length is not None and input_length < 1:
            raise ValueError(f"input_length must be positive, not {input_length}")
        self.tokenizer, self.rate, self.spm_rate = tokenizer, rate, spm_rate
        self.raw_length = self.input_length = input_length
        if sentinels is None:
            vocabulary = tokenizer.get_vocab()
            names = next((names for names in KNOWN_MARKERS if all(map(vocabulary.__contains__, names))), ())
            sentinels = [vocabulary[name] for name in names]
        self.sentinels: list[int] = as_ids(sentinels).tolist()
        if len(self.sentinels) != 3 or len(set(self.sentinels)) != 3:
            raise ValueError(
                "fill-in-the-middle needs tokens such as <fim_prefix>; add them to the tokenizer, "
                "or pass three ids as `sentinels`: for the prefix, the suffix and the middle"
            )

    def apply(self, rows: Rows, key: int) -> tuple[Rows, Rows]:
        generator = random.Random(key)
        inputs = []
        for row in rows:
            ids: list[int] = []
            for document, end in self._documents(row):
                is_chosen = document and generator.random() < self.rate
                ids += (self._reorder(document, generator) if is_chosen else document) + end
            inputs.append(np.array(ids[: self.input_length], np.int64))
        # Such a model shifts its labels itself.
        return inputs, inputs

    def fill(self, input_ids: Any, answer: Any = ()) -> np.ndarray:
        """Puts a row's documents back in reading order. `answer` is what a model generated after the row."""
        ids: list[int] = []
        row = np.array(self._unpadded(input_ids) + self._unpadded(answer), np.int64)
        for document, end in self._documents(row):
            places = [place for place, token in enumerate(document) if token in self.sentinels]
            if [document[place] for place in places] == self.sentinels:
                # In both orders, the suffix lies between the last two markers.
                prefix, suffix, middle = places
                moved = document[suffix + 1 : middle]
                document = document[:prefix] + document[prefix + 1 : suffix] + document[middle + 1 :] + moved
            elif places:
                raise ValueError(
                    "a document does not have the three markers once each; was the row cut short?"
                )
            ids += document + end
        return np.array(ids, np.int64)

    def _as_row(self, row: Any) -> Ids:
        return as_ids([*self._encode(row), self.eos_id] if isinstance(row, str) else row)

    def _documents(self, row: Ids) -> list[tuple[list[int], list[int]]]:
        """Pairs each document with its end id, which the last one may lack."""
        *ended, rest = np.split(row, np.flatnonzero(row == self.eos_id) + 1)
        return [(ids[:-1].tolist(), [self.eos_id]) for ids in ended] + [(rest.tolist(), [])]

    def _reorder(self, ids: list[int], generator: random.Random) -> list[int]:
        text = self._decode(ids)
        prefix, middle, suffix = map(self._encode, _cut_in_three(text, generator))
        # Cutting the text must not change it. It would where a row starts inside a character, or where the
        # tokenizer puts a space before every text; then the cuts fall between tokens.
        if self._encode(text) != ids or self._decode(prefix + middle + suffix) != text:
            prefix, middle, suffix = _cut_in_three(ids, generator)
        before_prefix, before_suffix, before_middle = self.sentinels
        if generator.random() < self.spm_rate:
            return [before_prefix, before_suffix, *suffix, before_middle, *prefix, *middle]
        return [before_prefix, *prefix, before_suffix, *suffix, before_middle, *middle]

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def _decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)


def _cut_in_three(whole: Any, generator: random.Random) -> tuple[Any, Any, Any]:
    first, second = sorted(generator.randint(0, len(whole)) for _ in range(2))
    return whole[:first], whole[first:second], whole[second:]
