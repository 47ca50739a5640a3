from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Size, U32Ptr, u32, u64

cdef enum:
    # Each block of 2**BLOCK_BITS cells holds words of one count only.
    BLOCK_BITS = 6
    # A loop over scattered places asks this far ahead for their cells.
    LOOKAHEAD = 24

ctypedef struct Group:
    u64 weight
    u32 symbol
    u32 start
    u32 size
ctypedef Group* GroupPtr

cdef class Corpus:
    cdef readonly Size size
    cdef readonly u32[::1] cells
    cdef readonly u64[::1] weights

cdef class Grouper:
    cdef Corpus corpus
    cdef Memory memory
    cdef GroupPtr groups
    cdef GroupPtr by_symbol
    cdef Size split(self, U32Ptr places, Size count, Size offset, u64 floor, U32Ptr target) noexcept nogil
