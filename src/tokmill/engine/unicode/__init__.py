"""Unicode as tokenizers 0.23.3 sees it, so that ids never depend on Python's version.

scripts/make_unicode_tables.py writes tables.txt. A table is parsed when it is first asked for.
"""

import os
from functools import cache
from typing import Any

import msgspec

Ranges = tuple[tuple[int, int], ...]
"""A set of code points: sorted, inclusive and not touching."""

_PATH = os.path.join(os.path.dirname(__file__), "tables.txt")


@cache
def _tables() -> dict[str, int]:
    """Where each table starts. A tokenizer needs few of them, so the file is not kept in memory."""
    starts, position = {}, 0
    with open(_PATH, "rb") as file:
        for line in file:
            if not line.startswith(b"#"):
                colon = line.index(b":")
                starts[line[:colon].decode()] = position + colon + 1
            position += len(line)
    return starts


def _table(name: str, shape: Any) -> Any:
    with open(_PATH, "rb") as file:
        file.seek(_tables()[name])
        return msgspec.json.decode(file.readline(), type=shape)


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
    return _table(name, Ranges)


@cache
def mapping(name: str) -> dict[int, str]:
    """The characters changed by "lowercase", "case_fold", "nfd" or "nfkd", apart from Hangul syllables."""
    return _table(name, dict[int, str])


@cache
def combining_classes() -> dict[int, int]:
    """Canonical combining classes other than zero."""
    return dict(_table("combining_classes", list[tuple[int, int]]))


@cache
def compositions() -> dict[tuple[int, int], int]:
    """The pairs that NFC joins, apart from Hangul."""
    return {(first, second): composite for first, second, composite in _table("compositions", Any)}


@cache
def scripts() -> tuple[tuple[int, int, int], ...]:
    """(first, last, script number) for UnicodeScripts. Kana count as Han; the rest fits any script."""
    return _table("scripts", tuple[tuple[int, int, int], ...])
