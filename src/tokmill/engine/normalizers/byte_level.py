# cython: infer_types=True
"""Spells each byte as a letter."""

import cython
from cython.cimports.tokmill.engine.layout import PiecePtr, Size, Status, WorkPtr, u8, u32
from cython.cimports.tokmill.engine.stage import Rewriter
from cython.cimports.tokmill.engine.utf8 import write_char

from tokmill.engine.byte_alphabet import ALPHABET

LETTERS = cython.declare(u32[256])
LETTERS[:] = [ord(letter) for letter in ALPHABET]


@cython.final
@cython.cclass
class ByteLetters(Rewriter):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        letter = cython.declare(u8[4])
        position: Size
        self.begin(work, piece)
        for position in range(piece.size):
            self.put(
                work, piece, position, position + 1, letter, write_char(letter, LETTERS[piece.data[position]])
            )
        self.finish(work, piece)

    def char_tables(self) -> list | None:
        """It allows no cut of its own, but the breaks of earlier stages hold."""
        return []

    def is_local(self) -> bool:
        return True
