"""Writes src/tokmill/engine/unicode/tables.txt by asking tokenizers what it does with every character.

tokenizers mixes Unicode 8, 9, 16 and 17, so no single version of the standard gives its ids. Python's own
Unicode data only proposes candidates here, each of which tokenizers must confirm.
"""

import json
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

REFERENCE_VERSION = "0.23.3"
TARGET = Path(__file__).parent.parent / "src/tokmill/engine/unicode/tables.txt"
SCALARS = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF)
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)

CATEGORIES = """L LC Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp
C Cc Cf Co Cn"""
BINARY_PROPERTIES = """Alnum Alpha ASCII Blank Graph Lower Print Upper Word XDigit Cased Emoji Emoji_Component
Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation Extended_Pictographic Ideographic Unified_Ideograph"""
SCRIPTS = """Arabic Armenian Bengali Bopomofo Cherokee Common Cyrillic Devanagari Ethiopic Georgian Greek
Gujarati Gurmukhi Han Hangul Hebrew Hiragana Inherited Kannada Katakana Khmer Lao Latin Malayalam Mongolian
Myanmar Oriya Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Yi"""


def blocks(characters: str) -> Iterator[str]:
    return (characters[start : start + 0x4000] for start in range(0, len(characters), 0x4000))


def changes(normalizer: normalizers.Normalizer, separator: str = "\x01") -> dict[str, str]:
    """What each character becomes, where that is not itself. The separator must be left alone."""
    changed = {}
    for block in blocks(SCALARS.replace(separator, "")):
        results = normalizer.normalize_str(separator.join(block)).split(separator)
        changed |= {old: new for old, new in zip(block, results, strict=True) if old != new}
    return changed


def dropped(normalizer: normalizers.Normalizer, separator: str = "\x01") -> list[str]:
    return [old for old, new in changes(normalizer, separator).items() if not new]


def piece_starters(pre_tokenizer: pre_tokenizers.PreTokenizer, letter: str = "a") -> set[str]:
    """The characters that start a new piece when they follow `letter`."""
    found = set()
    for block in blocks(SCALARS):
        text = letter + letter.join(block)
        found |= {text[start] for _, (start, _) in pre_tokenizer.pre_tokenize_str(text) if start % 2}
    return found


def matching(pattern: str, characters: str = SCALARS) -> str:
    """The characters that a class matches in Oniguruma."""
    return normalizers.Replace(Regex(f"[^{pattern}]+"), "").normalize_str(characters)


def bert(**option: bool) -> normalizers.Normalizer:
    off = dict.fromkeys(("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), False)
    return normalizers.BertNormalizer(**off | option)


def character_sets() -> Iterator[tuple[str, Iterable[str]]]:
    for name in f"{CATEGORIES} {BINARY_PROPERTIES} {SCRIPTS}".split():
        yield name, matching(rf"\p{{{name}}}")
    yield "posix_punct", matching("[:punct:]")
    space = matching(r"\s")
    yield "space", space
    yield "rust_word", set(SCALARS) - set(space) - piece_starters(pre_tokenizers.Whitespace())
    yield "numeric", piece_starters(pre_tokenizers.Digits())
    yield "punctuation", piece_starters(pre_tokenizers.Punctuation())
    yield "combining", dropped(normalizers.StripAccents())
    yield "bert_mark", dropped(bert(strip_accents=True))
    yield "bert_control", dropped(bert(clean_text=True), separator="a")
    yield "bert_chinese", changes(bert(handle_chinese_chars=True))


def case_folds() -> dict[str, str]:
    """Each character's full case fold in Oniguruma, where that is not itself."""
    lowercase = changes(normalizers.Lowercase())
    proposed = {old: lowercase.get(old, old).casefold() for old in SCALARS}
    return {
        old: new
        for old, new in proposed.items()
        if old != new and not normalizers.Replace(Regex(f"(?i:{old})"), "").normalize_str(new)
    }


def mappings() -> Iterator[tuple[str, dict[str, str]]]:
    yield "lowercase", changes(normalizers.Lowercase())
    yield "case_fold", case_folds()
    for name, form in ("nfd", normalizers.NFD()), ("nfkd", normalizers.NFKD()):
        yield name, {old: new for old, new in changes(form).items() if ord(old) not in HANGUL_SYLLABLES}


def combining_classes() -> Iterator[tuple[int, int]]:
    """A class never changes once assigned, so the only question is which marks tokenizers knows."""
    nfd = normalizers.NFD().normalize_str
    lowest, highest = "\u0334", "\u0345"
    for mark in filter(unicodedata.combining, SCALARS):
        if nfd(highest + mark + lowest) != highest + nfd(mark) + lowest:
            yield ord(mark), unicodedata.combining(mark)


def compositions() -> Iterator[tuple[int, int, int]]:
    nfc = normalizers.NFC().normalize_str
    for composite in SCALARS:
        parts = unicodedata.decomposition(composite).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            first, second = (int(part, 16) for part in parts)
            if nfc(chr(first) + chr(second)) == composite:
                yield first, second, ord(composite)


def scripts() -> list[tuple[int, int, int]]:
    splitter = pre_tokenizers.UnicodeScripts()
    # A character with a script of its own starts a piece after a Latin letter or after a Greek one.
    scripted = "".join(sorted(piece_starters(splitter, "a") | piece_starters(splitter, "α")))
    examples: list[str] = []
    found = []
    for run, _ in splitter.pre_tokenize_str(scripted):
        same = [example for example in examples if len(splitter.pre_tokenize_str(example + run[0])) == 1]
        if not same:
            examples.append(run[0])
        number = examples.index(same[0]) + 1 if same else len(examples)
        found += [(first, last, number) for first, last in as_ranges(run)]
    return found


def as_ranges(characters: Iterable[str]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(map(ord, characters))), lambda item: item[1] - item[0]):
        codes = [code for _, code in run]
        yield codes[0], codes[-1]


def tables() -> Iterator[tuple[str, object]]:
    for name, characters in character_sets():
        yield name, list(as_ranges(characters))
    for name, mapping in mappings():
        yield name, {ord(old): new for old, new in mapping.items()}
    yield "combining_classes", list(combining_classes())
    yield "compositions", list(compositions())
    yield "scripts", list(scripts())


def lines() -> Iterator[str]:
    yield f"# Generated by scripts/{Path(__file__).name}. A table a line: its name, then JSON.\n"
    for name, table in tables():
        yield f"{name}:{json.dumps(table, separators=(',', ':'))}\n"


def main() -> None:
    if tokenizers.__version__ != REFERENCE_VERSION:
        sys.exit(f"The tables describe tokenizers {REFERENCE_VERSION}, not {tokenizers.__version__}.")
    TARGET.write_text("".join(lines()), encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
