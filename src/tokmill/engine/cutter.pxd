from tokmill.engine.buffer cimport Memory
from tokmill.engine.joins cimport Joins
from tokmill.engine.layout cimport BytePtr, Flag, PiecePtr, Size, U16Ptr, u8, u32, u64

# The mark of two neighbouring characters has bits with these numbers.
cdef enum:
    CUT_BETWEEN = 7
    CUT_BEFORE_FIRST = 6
    UNBOUND = 5
    SAME_WORD = 4

cdef class Cutter:
    cdef Memory classes
    cdef Memory by_class
    cdef Memory by_bytes
    cdef Joins joins
    cdef u32 space_image
    cdef u64 lead
    cdef Size lead_size
    cdef void mark_beyond_ascii(self, BytePtr data, Size start, Size count, BytePtr marks) noexcept nogil
    cdef Size find(self, PiecePtr piece, Size start, Size count, BytePtr marks, U16Ptr cuts) noexcept nogil
