"""Unicode as tokenizers 0.23.3 sees it, so that ids never depend on Python's version.

scripts/make_unicode_tables.py writes tables.txt. A table is parsed when it is first asked for.
"""

import os
from functools import cache

Ranges = tuple[tuple[int, int], ...]
"""A set of code points: sorted, inclusive and not touching."""


@cache
def _tables() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "tables.txt"), encoding="ascii") as file:
        return dict(line.split(":") for line in file if not line.startswith("#"))


def _rows(name: str) -> list[list[int]]:
    return [[int(number, 16) for number in row.split()] for row in _tables()[name].split(",")]


def _numbers(name: str) -> list[int]:
    return [int(number, 16) for number in _tables()[name].replace(",", " ").split()]


def property_names() -> list[str]:
    """The Oniguruma properties that `ranges` knows: general categories, scripts and a few more."""
    return [name for name in _tables() if name[0].isupper()]


@cache
def ranges(name: str) -> Ranges:
    """The characters of an Oniguruma property ("L", "Han"), or of one of these sets:

    space         white space, the same 25 characters everywhere
    rust_word     word characters for Whitespace and `single_word`
    numeric       what Digits splits off
    punctuation   what Punctuation and BertPreTokenizer split off
    posix_punct   Oniguruma's [[:punct:]]
    combining     what StripAccents drops
    bert_mark     what BertNormalizer drops after NFD
    bert_control  what its `clean_text` drops
    bert_chinese  what it puts spaces around
    """
    bounds = _numbers(name)
    return tuple(zip(bounds[::2], bounds[1::2], strict=True))


@cache
def mapping(name: str) -> dict[int, str]:
    """The characters changed by "lowercase", "case_fold", "nfd" or "nfkd", apart from Hangul syllables."""
    return {row[0]: "".join(map(chr, row[1:])) for row in _rows(name)}


@cache
def combining_classes() -> dict[int, int]:
    """Canonical combining classes other than zero."""
    numbers = _numbers("combining_classes")
    return dict(zip(numbers[::2], numbers[1::2], strict=True))


@cache
def compositions() -> dict[tuple[int, int], int]:
    """The pairs that NFC joins, apart from Hangul."""
    return {(first, second): composite for first, second, composite in _rows("compositions")}


@cache
def scripts() -> tuple[tuple[int, int, int], ...]:
    """(first, last, script number) for UnicodeScripts. Kana count as Han; the rest fits any script."""
    return tuple((first, last, number) for first, last, number in _rows("scripts"))
