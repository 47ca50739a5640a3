from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Size, u32

ctypedef struct Edges:
    Size leading
    Size trailing

cdef class Speller:
    cdef object vocabulary
    cdef Memory known_edges
    cdef tuple texts
    cdef dict spelled
    cdef Edges edge_spaces(self, Size place, u32 id) except *
    cdef dict irregular(self)
