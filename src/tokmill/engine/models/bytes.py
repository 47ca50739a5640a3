# cython: infer_types=True
"""ByT5's model."""

import cython
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.layout import PiecePtr, Size, Status, U32Ptr, WorkPtr, u32
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.stage import emit


@cython.final
@cython.cclass
class Bytes(Model):
    offset: u32

    def __init__(self, offset: u32) -> None:
        self.offset = offset

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        data, size, offset = piece.data, piece.size, self.offset
        index: Size
        if work.aligned:
            for index in range(size):
                emit(work, piece, data[index] + offset, index, index + 1)
        else:
            out = cython.cast(U32Ptr, room(cython.address(work.out), size * cython.sizeof(u32)))
            for index in range(size):
                out[index] = data[index] + offset
            work.out.size += size * cython.sizeof(u32)
        work.word += 1
