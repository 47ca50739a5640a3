from libc.stdint cimport int32_t

from tokmill.engine.layout cimport BytePtr, Size, u32, u64

cdef enum:
    SCAN = 1024
    # Room for one entry for each byte, and for the loops that go eight at a time.
    SCAN_ROOM = SCAN + 16

ctypedef struct Chars:
    Size count
    int32_t[SCAN_ROOM] positions
    u32[SCAN_ROOM] codes
ctypedef Chars* CharsPtr

cdef Size list_marked(BytePtr marks, Size count, Size base, int32_t* positions) noexcept nogil
cdef void list_beyond_ascii(BytePtr data, Size start, Size stop, CharsPtr chars) noexcept nogil


# Whether any of eight bytes is beyond ASCII.
cdef inline bint has_high_bit(u64 word) noexcept nogil:
    return word & 0x8080808080808080ULL != 0
