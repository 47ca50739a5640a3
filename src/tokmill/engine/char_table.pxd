from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BytePtr, u32

cdef class CharTable:
    cdef Memory memory
    cdef BytePtr kinds

cdef class Replacements:
    cdef Memory index
    cdef Memory texts
    cdef BytePtr get(self, u32 char) noexcept nogil
