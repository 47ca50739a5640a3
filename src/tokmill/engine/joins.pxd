from tokmill.engine.buffer cimport Memory
from tokmill.engine.char_table cimport CharTable
from tokmill.engine.layout cimport BytePtr, Flag, Size, Status, U64Ptr, u8, u32

cdef class Joins:
    cdef Memory char_pairs
    cdef Memory byte_pairs
    cdef CharTable strangeness
    cdef Status note(self, BytePtr token, Size size) except? -1
    cdef Flag separates(self, u32 left, u32 right) noexcept nogil
