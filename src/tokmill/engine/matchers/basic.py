# cython: infer_types=True
"""The matchers for literal text, runs of characters, scripts, fixed lengths and arbitrary regexes."""

from typing import Any

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.libc.string import memchr, memcmp
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size, skip_chars
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    MatchPtr,
    PiecePtr,
    ScratchPtr,
    Size,
    SizePtr,
    Status,
    u8,
)

from tokmill.engine import unicode
from tokmill.engine.char_table import Ranges
from tokmill.engine.verdicts import BEFORE, BREAK, INSIDE, LOOSE, SMALL_LETTERS, UNSAFE

BODY = cython.declare(u8, 1)
LEAD = cython.declare(u8, 2)


@cython.cclass
class Matcher:
    """Has a `table` of the characters that it treats alike only if it has verdicts."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        """Moves `match`, at first all zero, to the next match. The caller counts it."""
        raise NotImplementedError

    def landmarks(self) -> str:
        return ""

    def verdict(self, left: int, right: int) -> int:
        """As for a stage, where each match and each gap between matches is a word."""
        return UNSAFE

    def binds(self, left: int, right: int) -> bool:
        """As for a stage, beyond the neighbours whose verdict is INSIDE."""
        return False

    def is_by_char(self) -> bool:
        """Whether a character lies in a match exactly if its kind in `table` is not zero."""
        return False

    def covers_all(self) -> bool:
        """Whether it leaves no gaps."""
        return False

    def is_local(self) -> bool:
        return False


@cython.final
@cython.cclass
class Literal(Matcher):
    text: str
    encoded: bytes
    data: BytePtr
    size: Size

    def __init__(self, text: str) -> None:
        self.text, self.encoded = text, text.encode()
        self.data, self.size = self.encoded, len(self.encoded)
        if len(text) == 1:
            self.table = CharTable().paint([(ord(text), ord(text))], BODY)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        position = match.end
        if self.size == 0 and match.count:
            # The empty text is found at every boundary between characters.
            position += char_size(piece.data[position])
        while position + self.size <= piece.size:
            if self.size and piece.data[position] != self.data[0]:
                found = memchr(piece.data + position, self.data[0], piece.size - position)
                if not found:
                    break
                position = cython.cast(BytePtr, found) - piece.data
            elif self.size <= 1 or memcmp(piece.data + position, self.data, self.size) == 0:
                match.start, match.end = position, position + self.size
                return True
            else:
                position += 1
        return False

    def verdict(self, left: int, right: int) -> int:
        return BREAK if ord(self.text) in (left, right) else INSIDE

    def is_by_char(self) -> bool:
        return True

    def is_local(self) -> bool:
        return bool(self.text) and set(self.text).isdisjoint(SMALL_LETTERS)


@cython.final
@cython.cclass
class CharRun(Matcher):
    """An optional `lead` character, then `least` to `most` characters of `body`, perhaps anchored."""

    kinds: BytePtr
    characters: CharTable
    has_lead: Flag
    is_plain: Flag
    least: Size
    most: Size
    at_start: Flag
    at_end: Flag
    at_line_end: Flag

    def __init__(
        self,
        body: Ranges,
        lead: Ranges = (),
        least: Size = 1,
        most: int | None = None,
        at_start: Flag = False,
        at_end: Flag = False,
        at_line_end: Flag = False,
    ) -> None:
        self.characters = CharTable().paint(body, BODY).paint(lead, LEAD, keep=BODY)
        self.kinds, self.has_lead = self.characters.kinds, bool(lead)
        self.least, self.most = least, PY_SSIZE_T_MAX if most is None else most
        self.at_start, self.at_end, self.at_line_end = at_start, at_end, at_line_end
        if least == 1 and not (at_start or at_end or at_line_end):
            self.table = self.characters
            self.is_plain = not lead and self.most in (1, PY_SSIZE_T_MAX)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def body_end(self, piece: PiecePtr, start: Size, reached: SizePtr) -> Size:
        """The end of a match whose body begins at `start`, or 0. Sets how far the run was read."""
        end, count, best = start, cython.cast(Size, 0), cython.cast(Size, 0)
        anchored: Flag = self.at_end or self.at_line_end
        while end < piece.size and count < self.most and self.kinds[char_at(piece.data + end)] & BODY:
            end += char_size(piece.data[end])
            count += 1
            if count >= self.least and (
                not anchored or end == piece.size or (self.at_line_end and piece.data[end] == 0x0A)
            ):
                best = end
        reached[0] = end if count < self.most else start
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        if self.is_plain:
            return self.find_plain(piece, match)
        position = match.end
        stop: Size = (0 if piece.continues else 1) if self.at_start else piece.size
        # No body that begins inside a whole run that failed can match, so each run is read once.
        failed_until: Size = 0
        while position < stop:
            kind = self.kinds[char_at(piece.data + position)]
            after = position + char_size(piece.data[position])
            end: Size = 0
            reached: Size = 0
            if kind & LEAD and after >= failed_until:
                end = self.body_end(piece, after, cython.address(reached))
            if not end and kind & BODY and position >= failed_until:
                end = self.body_end(piece, position, cython.address(reached))
            if end:
                match.start, match.end = position, end
                return True
            failed_until = max(failed_until, reached)
            position = after
        return False

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_plain(self, piece: PiecePtr, match: MatchPtr) -> Flag:
        """For one character, or any number, with no lead or anchor."""
        start = match.start = skip_chars(piece, match.end, self.kinds, BODY, False)
        if start >= piece.size:
            return False
        match.end = start + char_size(piece.data[start])
        if self.most > 1:
            match.end = skip_chars(piece, match.end, self.kinds, BODY, True)
        return True

    def verdict(self, left: int, right: int) -> int:
        first, second = self.kinds[left], self.kinds[right]
        if (BODY | LEAD) in (first, second):
            return UNSAFE
        if first == LEAD and second == BODY:
            return BEFORE
        if first == BODY and second == BODY:
            return BREAK if self.most == 1 else INSIDE if self.most == PY_SSIZE_T_MAX else UNSAFE
        if BODY in (first, second):
            return BREAK
        return LOOSE if second == LEAD else INSIDE

    def is_by_char(self) -> bool:
        return not self.has_lead

    def is_local(self) -> bool:
        return not any(self.characters[ord(letter)] for letter in SMALL_LETTERS)


@cython.final
@cython.cclass
class SameKind(Matcher):
    """Runs of characters of one kind. Those of kind zero are gaps or, with `absorbs`, join the run before."""

    characters: CharTable
    absorbs: Flag

    def __init__(self, characters: CharTable, absorbs: Flag) -> None:
        self.characters, self.absorbs = characters, absorbs
        self.table = None if absorbs else characters

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        position = match.end
        current: u8 = 0
        while position < piece.size:
            kind = self.characters.kinds[char_at(piece.data + position)]
            if current == 0:
                current, match.start = kind, position
            elif kind != current and (kind or not self.absorbs):
                break
            position += char_size(piece.data[position])
        match.end = position
        return current != 0

    def verdict(self, left: int, right: int) -> int:
        return INSIDE if self.characters[left] == self.characters[right] else BREAK

    def is_by_char(self) -> bool:
        return True


def word_or_symbol_runs() -> SameKind:
    """The pattern of the Whitespace pre-tokenizer."""
    table = CharTable().paint([(0, 0x10FFFF)], 1).paint(unicode.ranges("rust_word"), 2)
    return SameKind(table.paint(unicode.ranges("space"), 0), absorbs=False)


def script_runs() -> SameKind:
    table = CharTable()
    for first, last, script in unicode.scripts():
        table.paint([(first, last)], script)
    return SameKind(table, absorbs=True)


@cython.final
@cython.cclass
class RegexMatcher(Matcher):
    """Takes the GIL once for each piece, and keeps all its matches in scratch memory."""

    regex: Any

    def __init__(self, regex: Any) -> None:
        self.regex = regex

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def search(self, scratch: ScratchPtr, piece: PiecePtr) -> Status:
        spans = self.regex.spans(cython.cast(cython.p_char, piece.data)[: piece.size].decode("utf-8"))
        scratch.extra.size = 0
        out = cython.cast(SizePtr, room(cython.address(scratch.extra), 2 * len(spans) * cython.sizeof(Size)))
        position: Size = 0
        passed: Size = 0
        boundary: Size
        for span in spans:
            for boundary in span:
                while passed < boundary:
                    position += char_size(piece.data[position])
                    passed += 1
                out[0] = position
                out += 1
        scratch.extra.size = 2 * len(spans) * cython.sizeof(Size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find(self, scratch: ScratchPtr, piece: PiecePtr, match: MatchPtr) -> Flag:
        if match.count == 0:
            self.search(scratch, piece)
        bounds = cython.cast(SizePtr, scratch.extra.data) + 2 * match.count
        if cython.cast(BytePtr, bounds) == scratch.extra.data + scratch.extra.size:
            return False
        match.start, match.end = bounds[0], bounds[1]
        return True
