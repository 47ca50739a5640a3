"""Seeded text that is made of what tokenizers get wrong."""

import os
import random

# Multiplies the number of cases in the property tests, for long runs.
SCALE = int(os.environ.get("TOKMILL_TEST_SCALE", "1"))

WORDS = (
    "the a of token tokens tokenizer Hello WORLD camelCase x y I it is we re ve ll do not "
    "aaaa abab naïve café Straße İstanbul ΟΔΟΣ слово Слово мир 中文 字 日本語 です カタカナ 한국어 "
    "مرحبا שלום हिन्दी ไทย 0 7 42 2027 123456 ٣٤ ½ ² Ⅷ"
).split()
MARKS = [
    *".,!?-_/()[]{}<>#$=+*:;\"'`|\\@",
    *"'s 'S 't 're 'RE 've 'll 'lL 'd 'm 'ſ n't ... -- -> // ##".split(),
]
SPACES = [" "] * 14 + ["  ", "   ", "\n", "\n", "\n\n", "\t", "\t\t", "\r\n", " \n ", "\n  "]
RARE = [
    *"\x00\x01\x04\x0b\x1c\x7f\x85\xa0\xad\u200b\u200d\u2028\u3000\ufeff\ufffd▁Ġ’“…、。€©ǅʰ🦙👍\U00020000\U000e0041"
]
# What normalization composes, reorders or expands.
UNSTABLE = [
    "e\u0301",
    "\u0301",
    "\u0323\u0302",
    "é\u0323",
    "ﬁ",
    "Ａ",
    "ｶﾞ",
    "\u1112\u1161\u11ab",
    "=\u0338",
    "Å",
    "㈱",
]


def awkward_text(rng: random.Random, most_parts=24, extra=(), unstable=True):
    kinds = (
        [WORDS] * 8
        + [SPACES] * 6
        + [MARKS] * 4
        + [RARE]
        + [UNSTABLE] * unstable
        + [extra] * (2 * bool(extra))
    )
    return "".join(rng.choice(rng.choice(kinds)) for _ in range(rng.randrange(most_parts + 1)))


def awkward_texts(seed, count, **options):
    rng = random.Random(seed)
    return [awkward_text(rng, **options) for _ in range(count)]
