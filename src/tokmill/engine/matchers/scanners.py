# cython: infer_types=True
"""Compiled equivalents of the regexes that byte-level tokenizers split words with."""

from functools import cache

import cython
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_at, char_before, char_size, skip_chars
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, MatchPtr, PiecePtr, ScratchPtr, Size, u8
from cython.cimports.tokmill.engine.matchers.basic import Matcher

from tokmill.engine import unicode
from tokmill.engine.verdicts import BEFORE, BREAK, INSIDE, LOOSE, UNSAFE

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
DEEPSEEK = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES
)

# The kinds of characters. Zero is for a symbol: whatever is no letter, number or whitespace.
LETTER = cython.declare(u8, 1)
NUMBER = cython.declare(u8, 2)
SPACE = cython.declare(u8, 4)
NEWLINE = cython.declare(u8, 8)
UPPER = cython.declare(u8, 16)
LOWER = cython.declare(u8, 32)
# A character that plays two roles or none. No cut is made beside it, except at whitespace.
ODD = cython.declare(u8, 64)
NOT_SYMBOL = cython.declare(u8, 128)
SYMBOL_ENDS = cython.declare(u8, LETTER | NUMBER | SPACE | NOT_SYMBOL)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _contraction(piece: PiecePtr, start: Size, any_case: Flag) -> Size:
    """The length of an English contraction such as 'll at `start`, or 0."""
    if start + 1 >= piece.size or piece.data[start] != b"'"[0]:
        return 0
    fold: u8 = 0x20 if any_case else 0
    first: u8 = piece.data[start + 1] | fold
    if first in b"stmd":
        return 2
    if start + 2 >= piece.size:
        return 0
    second: u8 = piece.data[start + 2] | fold
    if (first in b"rv" and second == ord("e")) or (first == ord("l") and second == ord("l")):
        return 3
    # The long s folds to s.
    return 3 if any_case and char_at(piece.data + start + 1) == 0x17F else 0


def _inside_contraction(left: int, right: int) -> bool:
    return (chr(left) + chr(right)).lower() in ("re", "ve", "ll")


@cython.cclass
class Scanner(Matcher):
    kinds: BytePtr

    def __init__(self, *layers: tuple[str, int]) -> None:
        """Each layer names a set of characters, and their kind."""
        self.table = CharTable()
        for name, kind in (*layers, ("space", SPACE)):
            self.table.paint(unicode.ranges(name), kind)
        self.table.paint([(0x0A, 0x0A), (0x0D, 0x0D)], SPACE | NEWLINE)
        self.kinds = self.table.kinds

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def kind(self, piece: PiecePtr, position: Size) -> u8:
        """The end of the text counts as a newline, which no word goes on with."""
        return self.kinds[char_at(piece.data + position)] if position < piece.size else SPACE | NEWLINE

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def skip(self, piece: PiecePtr, position: Size, mask: u8, wanted: Flag) -> Size:
        return skip_chars(piece, position, self.kinds, mask, wanted)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def spaces(self, piece: PiecePtr, start: Size, to_last_newline: Flag) -> Size:
        """A run of whitespace leaves its last character to the word that follows."""
        end = self.skip(piece, start, SPACE, True)
        position = end
        while to_last_newline and position > start:
            if piece.data[position - 1] in b"\r\n":
                return position
            position -= 1
        last = char_before(piece.data, end)
        return last if end < piece.size and last > start else end

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(check=False)
    def symbols(self, piece: PiecePtr, start: Size, with_slashes: Flag) -> Size:
        """The end of an optional space, symbols and then newlines, or 0."""
        start += piece.data[start] == 0x20
        end = self.skip(piece, start, SYMBOL_ENDS, False)
        if end == start:
            return 0
        while end < piece.size and (piece.data[end] in b"\r\n" or (with_slashes and piece.data[end] == 0x2F)):
            end += 1
        return end

    def landmarks(self) -> str:
        return " '/rvleRVLE"

    def covers_all(self) -> bool:
        return True

    def binds(self, left: int, right: int) -> bool:
        """Only an apostrophe before it can divide a run of letters."""
        return bool(self.table[left] & self.table[right] & LETTER)

    def verdict(self, left: int, right: int) -> int:
        """What holds for GPT-4's pattern and its kin, where one symbol or space may lead a word."""
        first, second = self.table[left], self.table[right]
        if first & SPACE:
            if second & SPACE:
                return UNSAFE
            if first & NEWLINE:
                return UNSAFE if right == ord("/") else BREAK
            return BEFORE | (BREAK if second == NUMBER or (second == 0 and left != 0x20) else UNSAFE)
        if second & SPACE:
            return UNSAFE if second & NEWLINE and (first == 0 or first & ODD) else BREAK
        if (first | second) & ODD or first == second == NUMBER:
            return UNSAFE
        if NUMBER in (first, second) or (first and not second):
            return BREAK
        return LOOSE if first and not _inside_contraction(left, right) else UNSAFE


@cython.final
@cython.cclass
class Gpt2(Scanner):
    def __init__(self) -> None:
        super().__init__(("L", LETTER), ("N", NUMBER))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        start = match.start = match.end
        if start >= piece.size:
            return False
        body: Size = start + (piece.data[start] == 0x20)
        kind = self.kind(piece, body)
        if length := _contraction(piece, start, False):
            match.end = start + length
        elif kind & SPACE:
            match.end = self.spaces(piece, start, False)
        else:
            match.end = self.skip(piece, body, kind or SYMBOL_ENDS, kind != 0)
        return True

    def verdict(self, left: int, right: int) -> int:
        first, second = self.table[left], self.table[right]
        if first & SPACE:
            return UNSAFE if second & SPACE else BEFORE | (UNSAFE if left == 0x20 else BREAK)
        if (left == ord("'") and second == LETTER) or (first == 0 and right == ord("'")):
            return UNSAFE
        if first != second:
            return BREAK
        return INSIDE if first != LETTER else UNSAFE if _inside_contraction(left, right) else LOOSE


@cython.cclass
class Gpt4(Scanner):
    """Also Llama 3 and Qwen. A number has at most `digits` characters."""

    digits: Size
    with_slashes: Flag

    def __init__(self, digits: Size, *layers: tuple[str, int]) -> None:
        super().__init__(("L", LETTER), ("N", NUMBER), *layers)
        self.digits = digits

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def word(self, piece: PiecePtr, start: Size, body: Size) -> Size:
        """The end of a word, or 0. Its letters begin at `body` if the first character can lead it."""
        if length := _contraction(piece, start, True):
            return start + length
        end = self.skip(piece, body, LETTER, True)
        return end if end > body else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        start = match.start = match.end
        if start >= piece.size:
            return False
        kind = self.kind(piece, start)
        leads: Flag = not kind & (LETTER | NUMBER | NEWLINE)
        end = self.word(piece, start, start + char_size(piece.data[start]) if leads else start)
        if not end and kind == NUMBER:
            end = start
            for _ in range(self.digits):
                end += char_size(piece.data[end]) if self.kind(piece, end) == NUMBER else 0
        match.end = end or self.symbols(piece, start, self.with_slashes) or self.spaces(piece, start, True)
        return True

    def verdict(self, left: int, right: int) -> int:
        if self.digits == 1 and self.table[left] == self.table[right] == NUMBER:
            return BREAK
        return super().verdict(left, right)


@cython.final
@cython.cclass
class Gpt4o(Gpt4):
    """Words are capitals, then small letters, then with `contractions` perhaps one of those."""

    contractions: Flag

    def __init__(self, digits: Size, contractions: Flag) -> None:
        both = UPPER | LOWER
        cases = ("Lu", UPPER), ("Lt", UPPER), ("Ll", LOWER), ("Lm", both), ("Lo", both)
        super().__init__(digits, *[(name, LETTER | case) for name, case in cases], ("M", ODD | both))
        self.contractions, self.with_slashes = contractions, True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def ending_in_small(self, piece: PiecePtr, start: Size) -> Size:
        """The end of any capitals and at least one small letter, or 0. Some letters count as both."""
        end = self.skip(piece, start, UPPER, True)
        if self.kind(piece, end) & LOWER:
            return self.skip(piece, end, LOWER, True)
        while end > start and not self.kind(piece, char_before(piece.data, end)) & LOWER:
            end = char_before(piece.data, end)
        return end if end > start else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def word(self, piece: PiecePtr, start: Size, body: Size) -> Size:
        end = self.ending_in_small(piece, body)
        if not end and self.kind(piece, start) & ODD:
            # A mark that leads nothing is a word by itself.
            end = body
        if not end:
            end = self.skip(piece, body, UPPER, True)
            if end == body:
                return 0
        return end + _contraction(piece, end, True) if self.contractions else end

    def binds(self, left: int, right: int) -> bool:
        first, second = self.table[left], self.table[right]
        return super().binds(left, right) and (
            first == second or (first, second) == (LETTER | UPPER, LETTER | LOWER)
        )

    def verdict(self, left: int, right: int) -> int:
        first, second = self.table[left], self.table[right]
        if first & second & LETTER:
            turns_capital = not first & UPPER and not second & LOWER
            return BREAK if turns_capital and not _inside_contraction(left, right) else UNSAFE
        return UNSAFE if first & LETTER and right == ord("'") else super().verdict(left, right)


@cython.final
@cython.cclass
class DeepSeek(Scanner):
    """The last of DeepSeek-V3's three splits. Numbers and control characters fall in its gaps."""

    def __init__(self) -> None:
        super().__init__(("N", ODD | NOT_SYMBOL), ("C", ODD | NOT_SYMBOL), ("L", LETTER), ("M", LETTER))
        # UPPER marks the ASCII letters, which alone go on after an ASCII symbol.
        self.table.paint([(0x41, 0x5A), (0x61, 0x7A)], LETTER | UPPER)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        start = match.end
        while start < piece.size:
            kind, after = self.kind(piece, start), start + char_size(piece.data[start])
            following = self.kind(piece, after)
            if kind == 0 and piece.data[start] < 0x80 and following & UPPER:
                end = self.skip(piece, after, UPPER, True)
            elif kind & LETTER or (following & LETTER and kind and not kind & NEWLINE):
                end = self.skip(piece, after, LETTER, True)
            else:
                end = self.symbols(piece, start, False)
                if not end and kind & SPACE:
                    end = self.spaces(piece, start, True)
            if end:
                match.start, match.end = start, end
                return True
            start = after
        return False

    def covers_all(self) -> bool:
        return False

    def verdict(self, left: int, right: int) -> int:
        if self.table[left] & UPPER and self.table[right] & LETTER:
            return UNSAFE
        return super().verdict(left, right)


@cache
def scanner_for(pattern: str) -> Scanner | None:
    # Files write a newline in a class either as it is or escaped.
    pattern = pattern.replace("\r", r"\r").replace("\n", r"\n")
    if pattern == GPT2:
        return Gpt2()
    if pattern == DEEPSEEK:
        return DeepSeek()
    for digits, number in (1, r"\p{N}"), (3, r"\p{N}{1,3}"):
        if pattern == rf"{_SUFFIX}|{_LEAD}\p{{L}}+|{number}|{_SYMBOLS}[\r\n]*|{_SPACES}":
            return Gpt4(digits)
        if (
            pattern
            == rf"{_SUFFIX}|{_LEAD}[\p{{L}}\p{{M}}]+|{number}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}"
        ):
            return Gpt4(digits, ("M", LETTER))
        for suffix in "", _SUFFIX + "?":
            words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
            if pattern == rf"{words}|{number}|{_SYMBOLS}[\r\n/]*|{_SPACES}":
                return Gpt4o(digits, contractions=bool(suffix))
    return None
