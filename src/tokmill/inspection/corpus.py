"""Measures the text that a tokenizer loses on a corpus."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Struct, field

from tokmill.inspection.findings import Finding
from tokmill.inspection.labels import unknown_id
from tokmill.tokenizer import Tokenizer

_MOST_NAMED = 8


class Loss(Struct):
    """Characters, each with its count, and the number of documents that have any."""

    documents: int = 0
    characters: Counter[str] = field(default_factory=Counter)

    def add(self, characters: Counter[str]) -> None:
        self.documents += bool(characters)
        self.characters.update(characters)


class Losses(Struct):
    documents: int = 0
    characters: int = 0
    tokens: int = 0
    # Documents that have more tokens than model_max_length, and the tokens past it.
    long_documents: int = 0
    tokens_past_limit: int = 0
    # What becomes the unknown token, or no token at all.
    unknown: Loss = field(default_factory=Loss)
    # What else decoding does not give back, such as capitals and line breaks.
    changed: Loss = field(default_factory=Loss)


def measure(tokenizer: Tokenizer, batches: Iterable[list[bytes]]) -> Losses:
    losses, unknown = Losses(), unknown_id(tokenizer.engine)
    room = tokenizer.max_len_single_sentence
    is_dropped: dict[str, bool] = {}
    for batch in batches:
        texts = [document.decode() for document in batch]
        all_ids, starts = tokenizer.encode_flat(texts, add_special_tokens=False)
        for text, (start, end) in zip(texts, pairwise(starts.tolist()), strict=True):
            ids = all_ids[start:end]
            losses.documents += 1
            losses.characters += len(text)
            losses.tokens += len(ids)
            losses.long_documents += len(ids) > room
            losses.tokens_past_limit += max(0, len(ids) - room)
            decoded = tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            if decoded == text:
                continue
            lost = (
                _behind_unknown(tokenizer, text, unknown)
                if unknown is not None and unknown in ids
                else Counter()
            )
            changed = Counter(text) - Counter(decoded) - lost
            for character in changed.keys() - is_dropped.keys():
                is_dropped[character] = _is_dropped(tokenizer, character)
            dropped = Counter(
                {character: count for character, count in changed.items() if is_dropped[character]}
            )
            losses.unknown.add(lost + dropped)
            losses.changed.add(changed - dropped)
    return losses


def _behind_unknown(tokenizer: Tokenizer, text: str, unknown: int) -> Counter[str]:
    row = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, return_tensors="np", verbose=False
    )
    name = tokenizer.convert_ids_to_tokens(unknown)
    spans = row["offset_mapping"][row["input_ids"] == unknown].tolist()
    # A text may have the unknown token's own name, which is not lost.
    return Counter("".join(text[start:end] for start, end in spans if text[start:end].strip() != name))


def _is_dropped(tokenizer: Tokenizer, character: str) -> bool:
    """A BPE model with no unknown token passes over what it lacks. Marks and controls go by design."""
    if unicodedata.category(character)[0] not in "LNPS" or character in "▁\ufffd":
        return False
    return not tokenizer.decode(tokenizer.encode(character, add_special_tokens=False, verbose=False)).strip()


def corpus_findings(losses: Losses) -> Iterator[Finding]:
    if losses.unknown.documents:
        yield Finding(
            "fault",
            "text-lost",
            f"The ids lose {_described(losses.unknown, losses)}",
            "They become the unknown token or vanish, so the model can neither read nor write them",
            "Add them with add_tokens and resize the model, or choose a tokenizer that falls back on bytes",
        )
    if losses.changed.documents:
        yield Finding(
            "remark",
            "text-changed",
            f"Decoding does not give back {_described(losses.changed, losses)}",
            "The tokenizer normalizes them, so the model cannot tell them from what they become",
            "If they matter, as line breaks do in code, choose another tokenizer. `tokmill show --stages` "
            "shows the step",
        )
    if losses.long_documents:
        yield Finding(
            "remark",
            "text-too-long",
            f"{losses.long_documents:,} of {losses.documents:,} documents are longer than model_max_length",
            f"truncation=True drops {losses.tokens_past_limit:,} of {losses.tokens:,} tokens",
            "Divide them with tokenizer.chunk, or pass return_overflowing_tokens=True",
        )


def _described(loss: Loss, losses: Losses) -> str:
    count = loss.characters.total()
    commonest = ", ".join(f"{text!r} ×{times:,}" for text, times in loss.characters.most_common(_MOST_NAMED))
    return (
        f"{count:,} of {losses.characters:,} characters ({100 * count / losses.characters:.3g}%), "
        f"in {loss.documents:,} of {losses.documents:,} documents. The commonest: {commonest}"
    )
