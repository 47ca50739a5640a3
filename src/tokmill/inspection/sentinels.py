"""Whether the T5 family's `<extra_id_N>` tokens are all there, and numbered as its models expect."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tokmill.inspection.findings import Finding, quoted, some
from tokmill.inspection.subject import Subject
from tokmill.spec.models import Bytes
from tokmill.tokens import SENTINEL

_MODEL_TYPES = ("t5", "mt5", "umt5", "longt5", "switch_transformers")
_RESTORE = "Take the tokenizer files from the model that this one was trained from"


def sentinels(subject: Subject) -> Iterator[Finding]:
    spellings: dict[int, list[str]] = {}
    for token in subject.vocab:
        if "<extra_id_" in token and len(token) < 20 and (match := re.fullmatch(SENTINEL, token)):
            spellings.setdefault(int(match[1]), []).append(token)
    is_t5 = subject.family.has_sentinels or subject.model_config.get("model_type") in _MODEL_TYPES
    if not spellings:
        if is_t5:
            consequence = "Span corruption and fill-in prompts cannot work: <extra_id_0> is ordinary text"
            message = "This is a T5 tokenizer, and it has no sentinels"
            yield Finding(
                "remark", "sentinels-missing", message, consequence, f"If you need them: {_RESTORE}"
            )
        return
    numbers = sorted(spellings)
    gaps = [(low + 1, high - 1) for low, high in pairwise([-1, *numbers]) if high - low > 1]
    if gaps:
        names = [f"<extra_id_{low}>" + f" to <extra_id_{high}>" * (high > low) for low, high in gaps]
        yield Finding(
            "fault" if is_t5 else "remark",
            "sentinels-missing",
            f"Sentinels are missing: {some(names)}",
            "In a text they are split into ordinary tokens, and span corruption skips their numbers",
            _RESTORE,
        )
    if doubled := [tokens for tokens in spellings.values() if len(tokens) > 1]:
        yield Finding(
            "fault",
            "sentinels-misnumbered",
            f"{len(doubled)} sentinels have two ids: "
            + " and ".join(f"{quoted(token)} is {subject.vocab[token]}" for token in doubled[0]),
            "A text gets the appended one, which the model was not pretrained with",
            "Set extra_ids to 0, and remove the sentinels without ▁ from the added tokens",
        )
    elif is_t5 or numbers[0] == 0:
        yield from _numbering(subject, {number: spellings[number][0] for number in numbers}, not gaps)


def _numbering(subject: Subject, tokens: dict[int, str], is_whole: bool) -> Iterator[Finding]:
    ids = {number: subject.vocab[token] for number, token in tokens.items()}
    is_bytes = isinstance(subject.pipeline.model, Bytes)
    direction = 1 if is_bytes else -1
    strays = [(one, next_one) for one, next_one in pairwise(ids) if ids[next_one] - ids[one] != direction]
    if strays and is_whole:
        yield Finding(
            "fault",
            "sentinels-misnumbered",
            f"The sentinels' ids do not count {'up' if is_bytes else 'down'} by one: "
            + " and ".join(f"{quoted(tokens[number])} is {ids[number]}" for number in strays[0]),
            "Pretrained models and collators that compute a sentinel's id expect that order",
            f"{_RESTORE}, or list the sentinels in the order of their ids",
        )
    if 0 not in ids:
        return
    if is_bytes:
        yield Finding(
            "remark",
            "sentinels-byt5",
            f"<extra_id_0> is {ids[0]}, but ByT5 was pretrained with masks that count down from 258",
            "A pretrained ByT5 does not take <extra_id_0> for a mask",
            "For its pretraining task, use the ids 258, 257 and so on as sentinels",
        )
    elif ids[0] not in subject.tokenizer.encode("a <extra_id_0> b", verbose=False):
        yield Finding(
            "fault",
            "sentinels-missing",
            f"The sentinels are in the vocabulary, but a text with <extra_id_0> does not get the id {ids[0]}",
            "They are split into ordinary tokens",
            "List them under additional_special_tokens",
        )
    elif tokens[0].startswith("▁"):
        yield Finding(
            "remark",
            "sentinels-spelling",
            f"The sentinels are spelt with a word mark, as in {quoted(tokens[0])}",
            'They match only at the start of a word, and convert_tokens_to_ids("<extra_id_0>") is unknown',
            "Put a space before each, and take their ids from tokenizer.sentinel_ids",
        )
