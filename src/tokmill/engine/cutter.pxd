from libc.stdint cimport int32_t

from tokmill.engine.buffer cimport Memory
from tokmill.engine.joins cimport Joins
from tokmill.engine.layout cimport BytePtr, Flag, PiecePtr, Size, SlotPtr, u8, u32, u64

cdef enum:
    # How many bytes are cut at a time.
    BLOCK = 4096
    # Room for one entry for each of them, and for the loops that go eight at a time.
    BLOCK_ROOM = BLOCK + 32

ctypedef u8[BLOCK_ROOM] Marks

cdef class Cutter:
    cdef Memory classes
    cdef Memory by_class
    cdef Memory by_bytes
    cdef Size class_count
    cdef Joins joins
    cdef u32 space_image
    cdef u8 mark(self, u32 left, u32 right) noexcept nogil
    cdef void mark_beyond_ascii(self, BytePtr data, Size start, Size last, BytePtr marks) noexcept nogil
    cdef Size find(self, PiecePtr piece, Size start, Size stop, int32_t* cuts) noexcept nogil
