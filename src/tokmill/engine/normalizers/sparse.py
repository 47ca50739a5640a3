# cython: infer_types=True
"""The loop of the normalizers that leave most characters alone."""

from collections.abc import Sequence

import cython
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_before
from cython.cimports.tokmill.engine.layout import NO_IMAGE, Flag, PiecePtr, Size, Status, WorkPtr
from cython.cimports.tokmill.engine.scan import SCAN, Chars, CharsPtr, list_beyond_ascii
from cython.cimports.tokmill.engine.stage import Rewriter


@cython.cclass
class SparseRewriter(Rewriter):
    """Calls `rewrite` at each `flagged` character beyond ASCII, and at each ASCII one whose image is None.

    With `looks_back`, a flagged character may combine with the one before it, so `rewrite` begins there.
    """

    def __init__(self, flagged: CharTable, ascii_images: Sequence[int | None], looks_back: Flag) -> None:
        self.flagged, self.looks_back = flagged, looks_back
        self.keeps_ascii = list(ascii_images) == list(range(0x80))
        self.images[:] = [
            NO_IMAGE if image is None else image for image in (*ascii_images, *range(0x80, 0x100))
        ]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        """Writes what becomes of one or more characters, and returns their end."""
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        chars = cython.declare(Chars)
        position: Size = 0
        scanned: Size = piece.size if piece.ascii else 0
        index: Size
        self.begin(work, piece)
        while scanned < piece.size:
            self.list_flagged(piece, scanned, cython.address(chars))
            scanned += SCAN
            for index in range(chars.count):
                flagged: Size = chars.positions[index]
                if position < flagged:
                    stop = char_before(piece.data, flagged) if self.looks_back else flagged
                    position = self.advance(work, piece, position, stop)
                while position <= flagged:
                    position = self.rewrite(work, piece, position)
        if position == 0 and self.keeps_ascii:
            return self.next.run(work, piece)
        self.advance(work, piece, position, piece.size)
        self.finish(work, piece)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def list_flagged(self, piece: PiecePtr, start: Size, chars: CharsPtr) -> Status:
        list_beyond_ascii(piece.data, start, min(start + SCAN, piece.size), chars)
        kinds = self.flagged.kinds
        count: Size = 0
        index: Size
        for index in range(chars.count):
            chars.positions[count] = chars.positions[index]
            count += (kinds[chars.codes[index]] != 0) & (chars.codes[index] >= 0x80)
        chars.count = count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def advance(self, work: WorkPtr, piece: PiecePtr, position: Size, stop: Size) -> Size:
        """Goes on to `stop` at least, through text that has no flagged character."""
        if self.keeps_ascii:
            self.keep(work, piece, position, stop)
            return stop
        while position < stop:
            position = self.keep_mapped(work, piece, position, stop, self.images)
            if position < stop:
                position = self.rewrite(work, piece, position)
        return position
