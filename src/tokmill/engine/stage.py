# cython: infer_types=True
"""A pipeline is a chain of stages. Each hands pieces of text to the next, and the last emits tokens."""

from __future__ import annotations

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.intrinsics import copy_over
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Piece,
    PiecePtr,
    ScratchPtr,
    Size,
    Span,
    SpanPtr,
    Spelling,
    SpellingPtr,
    Status,
    Token,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit

from tokmill.engine.verdicts import INSIDE, UNSAFE

# Positions inside a piece are kept in 32 bits.
PIECE_LIMIT = cython.declare(Size, (1 << 31) - 1)
# Steps that each lengthen a text multiply it. Beyond a small size, that is refused before memory runs out.
SMALL_PIECE = cython.declare(Size, 1 << 22)
MOST_GROWTH = cython.declare(Size, 1000)
# SplitMix64's constants.
GOLDEN = cython.declare(u64, 0x9E3779B97F4A7C15)
FIRST_MIX = cython.declare(u64, 0xBF58476D1CE4E5B9)
SECOND_MIX = cython.declare(u64, 0x94D049BB133111EB)


@cython.cclass
class Stage:
    """One step. `depth` counts the stages behind it, and selects its scratch memory.

    Besides `run`, a stage tells the cutter what it can promise. The defaults promise nothing.
    """

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def forward(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        """Hands a slice to the next stage."""
        if start >= end:
            return 0
        part = cython.declare(Piece)
        part.data, part.size = piece.data + start, end - start
        part.origins = piece.origins + start if piece.origins else cython.NULL
        part.head = max(0, min(piece.head, end) - start)
        part.continues = piece.continues and start == 0
        part.ascii = piece.ascii
        heed_signals_between(start, end)
        self.next.run(work, cython.address(part))

    def hand_to(self, later: Stage) -> None:
        self.next, self.depth = later, later.depth + 1

    def char_tables(self) -> list | None:
        """Tables such that `verdict` treats characters alike that they and `landmarks` do not tell apart.

        None where the stage has no verdicts.
        """
        return None

    def landmarks(self) -> str:
        return ""

    def verdict(self, left: int, right: int) -> int:
        """What this stage does between two neighbouring characters: see verdicts.py."""
        return UNSAFE

    def binds(self, left: int, right: int) -> bool:
        """Whether a text in which all neighbours are bound like these stays as it is, or is dropped whole.

        After a space or a prefix too, where its first character alone would stay.
        """
        return self.verdict(left, right) == INSIDE

    def space_image(self) -> int:
        """The character that later stages see in place of a space."""
        return 0x20

    def adds_prefix(self) -> bool:
        return False

    def is_local(self) -> bool:
        """Whether no match of this normalizer can span a small ASCII letter and the character after it."""
        return False


@cython.cfunc
@cython.inline
@cython.nogil
def _note_kept(scratch: ScratchPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
    """Accounts for bytes that were just written one for one."""
    if start < piece.head:
        scratch.head = scratch.text.size + min(end, piece.head) - start
    scratch.text.size += end - start
    if piece.origins:
        origins = cython.cast(BytePtr, piece.origins + start)
        append(cython.address(scratch.origins), origins, (end - start) * cython.sizeof(Span))


@cython.ccall
@cython.nogil
def check_growth(original: Size, size: Size) -> Status:
    if size > PIECE_LIMIT:
        raise ValueError("a text grows past 2 GiB when it is normalized; encode it in parts")
    if size > max(SMALL_PIECE, MOST_GROWTH * original):
        raise ValueError("the tokenizer's steps make a text more than 1,000 times as long")


@cython.cclass
class Rewriter(Stage):
    """A stage that writes a changed copy of its piece, and tracks where each byte came from."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def begin(self, work: WorkPtr, piece: PiecePtr) -> Status:
        scratch = cython.address(work.scratch[self.depth])
        scratch.text.size = scratch.origins.size = scratch.head = 0
        scratch.ascii = piece.ascii

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def keep(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        if start < end:
            scratch = cython.address(work.scratch[self.depth])
            copy_over(room(cython.address(scratch.text), end - start), piece.data + start, end - start)
            _note_kept(scratch, piece, start, end)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def put(
        self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size, text: BytePtr, size: Size
    ) -> Status:
        """Writes `text` as coming from the bytes between `start` and `end`."""
        scratch = cython.address(work.scratch[self.depth])
        out = room(cython.address(scratch.text), size)
        index: Size
        for index in range(size):
            out[index] = text[index]
            scratch.ascii &= text[index] < 0x80
        scratch.text.size += size
        if scratch.text.size > SMALL_PIECE:
            check_growth(work.input.text.size, scratch.text.size)
            heed_signals_between(scratch.text.size - size, scratch.text.size)
        if start < piece.head:
            scratch.head = scratch.text.size
        if piece.origins:
            first = piece.origins[start].start
            span = Span(first, piece.origins[end - 1].end if start < end else first)
            spans = cython.cast(SpanPtr, room(cython.address(scratch.origins), size * cython.sizeof(Span)))
            for index in range(size):
                spans[index] = span
            scratch.origins.size += size * cython.sizeof(Span)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish(self, work: WorkPtr, piece: PiecePtr) -> Status:
        scratch = cython.address(work.scratch[self.depth])
        if scratch.text.size == 0:
            return 0
        check_growth(work.input.text.size, scratch.text.size)
        origins = cython.cast(SpanPtr, scratch.origins.data) if piece.origins else cython.NULL
        result = Piece(
            scratch.text.data, scratch.text.size, origins, scratch.head, piece.continues, scratch.ascii
        )
        self.next.run(work, cython.address(result))


@cython.cfunc
@cython.nogil
def emit_spelled(work: WorkPtr, piece: PiecePtr, id: u32, start: Size, end: Size) -> Status:
    """Like `emit`, for a token that is shown as the text it matched."""
    if work.aligned:
        size: Size = cython.sizeof(Spelling) + (end - start + 7) // 8 * 8
        out = room(cython.address(work.spellings), size)
        cython.cast(SpellingPtr, out)[0] = Spelling(work.out.size // cython.sizeof(Token), end - start)
        memcpy(out + cython.sizeof(Spelling), piece.data + start, end - start)
        work.spellings.size += size
    emit(work, piece, id, start, end)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_random(work: WorkPtr) -> cython.double:
    """Uniform in [0, 1)."""
    work.random += GOLDEN
    bits: u64 = (work.random ^ work.random >> 30) * FIRST_MIX
    bits = (bits ^ bits >> 27) * SECOND_MIX
    return ((bits ^ bits >> 31) >> 11) / 9007199254740992.0
