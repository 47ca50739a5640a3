from tokmill.engine.buffer cimport Memory
from tokmill.engine.char_table cimport CharTable
from tokmill.engine.layout cimport BytePtr, Size, Status, u32

cdef enum:
    PAIR_BITS = 20

cdef class Joins:
    cdef Memory char_pairs
    cdef Memory byte_pairs
    cdef readonly CharTable strangeness
    cdef Status note(self, BytePtr token, Size size) except? -1


# The bit of `char_pairs` for two characters. The pairs of one first character lie close together.
cdef inline u32 pair_bit(u32 left, u32 right) noexcept nogil:
    return ((<u32>(left * 0x9E3779B1U) >> (32 - PAIR_BITS)) + right) & ((1 << PAIR_BITS) - 1)
