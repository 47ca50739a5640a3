from tokmill.engine.buffer cimport Memory
from tokmill.engine.char_table cimport CharTable
from tokmill.engine.layout cimport BytePtr, Flag, PiecePtr, Size, Status, U16Ptr, WorkPtr, u8
from tokmill.engine.stage cimport Rewriter

cdef class Changes:
    cdef CharTable flagged
    cdef u8[256] images
    cdef Flag keeps_ascii
    cdef u8[3] firsts
    cdef u8[3] lasts
    cdef Memory suspects
    cdef Size scan(self, BytePtr text, Size size, BytePtr mapped, U16Ptr positions) noexcept nogil

cdef class SparseRewriter(Rewriter):
    cdef Changes changes
    cdef CharTable flagged
    cdef Flag looks_back
    cdef Size rewrite(self, WorkPtr work, PiecePtr piece, Size start) except? -1 nogil
