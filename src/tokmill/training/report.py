"""Holds a little text back from training, and measures the new tokenizer on it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokmill.tokenizer import Tokenizer

# In characters.
SMALLEST_SAMPLE = 200
ENOUGH_HELD_BACK = 1 << 20

_SPACE = re.compile(r"\s")


class Report(NamedTuple):
    bytes: int
    tokens: int
    unknown_tokens: int

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / max(self.tokens, 1)

    @property
    def unknown_share(self) -> float:
        return self.unknown_tokens / max(self.tokens, 1)

    def __str__(self) -> str:
        return (
            f"{self.bytes:,} bytes, {self.bytes_per_token:.3f} bytes per token, "
            f"{self.unknown_share:.3%} unknown tokens"
        )


def measure(tokenizer: Tokenizer, texts: Iterable[str]) -> Report:
    """How well a tokenizer fits some texts. The tokens that its template adds are not counted."""
    texts = [texts] if isinstance(texts, str) else list(texts)
    ids = tokenizer.encode_flat(texts, add_special_tokens=False).ids
    unknown = 0 if tokenizer.unk_token_id is None else int((ids == tokenizer.unk_token_id).sum())
    return Report(sum(len(text.encode()) for text in texts), len(ids), unknown)


class HeldBack:
    """Takes a share of the texts that pass: short ones whole, and of a long one its end."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.texts: list[str] = []
        # Stands in where the corpus is too small to spare anything.
        self.trained: list[str] = []

    def sift(self, texts: Iterable[str]) -> Iterator[str]:
        owed = 0.0
        room = ENOUGH_HELD_BACK
        for text in texts:
            owed = min(owed + self.share * len(text), room)
            if owed >= SMALLEST_SAMPLE and text:
                cut = max(0, len(text) - int(owed))
                if cut and (space := _SPACE.search(text, cut)):
                    cut = space.start()
                self.texts.append(text[cut:])
                owed -= len(text) - cut
                room -= len(text) - cut
                text = text[:cut]
            elif text and not self.texts and room > len(self.trained) * SMALLEST_SAMPLE:
                self.trained.append(text)
            yield text

    def describe(self, tokenizer: Tokenizer) -> str:
        if self.texts:
            return f"Held-back text: {measure(tokenizer, self.texts)}"
        return f"Training text (too little to hold any back): {measure(tokenizer, self.trained)}"
