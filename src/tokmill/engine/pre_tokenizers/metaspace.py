# cython: infer_types=True
"""Marks the starts of words."""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, PiecePtr, Size, Status, WorkPtr
from cython.cimports.tokmill.engine.stage import Rewriter

from tokmill.engine.verdicts import INSIDE
from tokmill.spec.component import PrependScheme


@cython.final
@cython.cclass
class MarkSpaces(Rewriter):
    """Writes a marker for each space and, as the scheme says, before a piece that starts with none."""

    marker: bytes
    data: BytePtr
    size: Size
    always: Flag
    first = cython.declare(Flag, visibility="readonly")

    def __init__(self, marker: str, scheme: PrependScheme) -> None:
        self.marker = marker.encode()
        self.data, self.size = self.marker, len(self.marker)
        self.always, self.first = scheme == "always", scheme == "first"

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        self.begin(work, piece)
        wants_prefix: Flag = not piece.continues and (self.always or (self.first and piece.head > 0))
        if wants_prefix and piece.data[0] != 0x20 and memcmp(piece.data, self.data, self.size) != 0:
            self.put(work, piece, 0, 1, self.data, self.size)
        done: Size = 0
        position: Size
        for position in range(piece.size):
            if piece.data[position] == 0x20:
                self.keep(work, piece, done, position)
                done = position + 1
                self.put(work, piece, position, done, self.data, self.size)
        self.keep(work, piece, done, piece.size)
        self.finish(work, piece)

    def char_tables(self) -> list | None:
        return []

    def landmarks(self) -> str:
        return " " + self.marker.decode()

    def verdict(self, left: int, right: int) -> int:
        return INSIDE

    def space_image(self) -> int:
        return ord(self.marker.decode())

    def adds_prefix(self) -> bool:
        return bool(self.always or self.first)
