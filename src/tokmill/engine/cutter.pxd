from libc.stdint cimport int32_t

from tokmill.engine.buffer cimport Memory
from tokmill.engine.joins cimport Joins
from tokmill.engine.layout cimport BytePtr, PiecePtr, Size, u8, u32

cdef enum:
    # How many bytes are cut at a time.
    BLOCK = 4096
    # Room for one entry for each of them, and for the loops that go eight at a time.
    BLOCK_ROOM = BLOCK + 32
    # The mark of two neighbouring characters says where to cut.
    BETWEEN = 1
    BEFORE_FIRST = 2
    BETWEEN_IF_NO_TOKEN_SPANS = 4

ctypedef u8[BLOCK_ROOM] Marks

cdef class Cutter:
    cdef Memory classes
    cdef Memory by_class
    cdef Memory by_bytes
    cdef Size class_count
    cdef Joins joins
    cdef u32 space_image
    cdef u8 mark(self, u32 left, u32 right, u32 meeting_bytes) noexcept nogil
    cdef void mark_beyond_ascii(self, BytePtr data, Size start, Size stop, BytePtr marks) noexcept nogil
    cdef Size find(self, PiecePtr piece, Size start, Size stop, int32_t* cuts) noexcept nogil
