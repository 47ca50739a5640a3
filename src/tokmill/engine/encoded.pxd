from libc.stdint cimport int64_t

from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BufferPtr, Flag, Size, Status

cdef class Encoded:
    cdef readonly Memory tokens
    cdef readonly Memory starts
    cdef Memory spellings
    cdef Flag aligned
    cdef Size width
    cdef Size total
    cdef Size taken
    cdef Size spelled_bytes_taken
    cdef Encoded copy(self, Size first, Size last, Size end)
    cdef Size text_count(self) noexcept nogil
    cdef Size start(self, Size text) noexcept nogil
    cdef Status add_tokens(self, BufferPtr out, BufferPtr spellings) except? -1 nogil
    cdef Status add_start(self, int64_t start) except? -1 nogil
