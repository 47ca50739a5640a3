"""Sets of characters: their algebra, and the ones that Oniguruma has names for."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache

from tokmill.engine import unicode
from tokmill.engine.unicode import Ranges

LAST_CODE_POINT = 0x10FFFF
EVERYTHING: Ranges = ((0, LAST_CODE_POINT),)

_SYNONYMS = {
    "L": "letter",
    "LC": "casedletter",
    "Lu": "uppercaseletter",
    "Ll": "lowercaseletter",
    "Lt": "titlecaseletter",
    "Lm": "modifierletter",
    "Lo": "otherletter",
    "M": "mark combiningmark",
    "Mn": "nonspacingmark",
    "N": "number",
    "Nd": "digit decimalnumber",
    "P": "punct punctuation",
    "S": "symbol",
    "Z": "separator",
    "C": "other",
    "Cc": "cntrl control",
    "Alpha": "alphabetic",
    "Lower": "lowercase",
    "Upper": "uppercase",
    "Han": "hani",
    "Hangul": "hang",
    "Hiragana": "hira",
    "Katakana": "kana",
    "Latin": "latn",
    "space": "space whitespace",
}


def of(characters: Iterable[str]) -> Ranges:
    return union((ord(character), ord(character)) for character in characters)


def union(*sets: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(bounds for ranges in sets for bounds in ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def complement(ranges: Ranges) -> Ranges:
    firsts = [0, *(last + 1 for _, last in ranges)]
    lasts = [*(first - 1 for first, _ in ranges), LAST_CODE_POINT]
    return tuple((first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)


def intersection(one: Ranges, other: Ranges) -> Ranges:
    return complement(union(complement(one), complement(other)))


def contains(ranges: Ranges, code: int) -> bool:
    index = bisect_right(ranges, (code, LAST_CODE_POINT))
    return index > 0 and code <= ranges[index - 1][1]


@cache
def _tables_by_name() -> dict[str, str]:
    tables = {table.replace("_", "").lower(): table for table in unicode.property_names()}
    return tables | {name: table for table, names in _SYNONYMS.items() for name in names.split()}


def named(name: str, in_brackets: bool) -> Ranges | None:
    """The characters of `\\p{name}`, or None where the property is unknown."""
    key = name.replace(" ", "").replace("_", "").replace("-", "").lower()
    if key == "word":
        return word(in_brackets)
    if key == "any":
        return EVERYTHING
    table = _tables_by_name().get(key)
    return unicode.ranges(table) if table else None


@cache
def word(in_brackets: bool) -> Ranges:
    """Outside brackets Oniguruma consults a Latin-1 table that counts six more characters."""
    return union(unicode.ranges("Word"), () if in_brackets else of("²³¹¼½¾"))


@cache
def _case_groups() -> dict[str, Ranges]:
    groups: dict[str, str] = {}
    for code, fold in unicode.mapping("case_fold").items():
        groups[fold] = groups.get(fold, fold if len(fold) == 1 else "") + chr(code)
    return {fold: of(members) for fold, members in groups.items()}


def case_fold(character: str) -> str:
    return unicode.mapping("case_fold").get(ord(character), character)


def cases_of(character: str) -> Ranges:
    return _case_groups().get(case_fold(character)) or of(character)


def with_all_cases(ranges: Ranges) -> Ranges:
    return union(ranges, *(group for group in _case_groups().values() if overlap(group, ranges)))


def overlap(few: Ranges, many: Ranges) -> bool:
    return any(contains(many, code) for first, last in few for code in range(first, last + 1))


@cache
def long_folds() -> dict[str, Ranges]:
    """The folds of more than one character, and what has them: "ss" for ß and ẞ."""
    return {fold: group for fold, group in _case_groups().items() if len(fold) > 1}
