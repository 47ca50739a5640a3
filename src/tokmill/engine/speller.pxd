from libc.stdint cimport int64_t

from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Flag, Size, Status, TokenPtr, u32

# How many spaces a token begins and ends with.
ctypedef struct Edges:
    u32 leading
    u32 trailing

cdef class Speller:
    cdef object vocabulary
    cdef Memory known_edges
    cdef tuple texts
    cdef dict spelled
    cdef Memory is_spelled
    cdef dict irregular(self)
    cdef Status trim(self, int64_t* spans, TokenPtr tokens, Size count, Size place, Flag spares_prefix) except? -1
