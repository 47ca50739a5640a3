from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Flag, Size, Status, u32, u64

cdef enum:
    NO_RANK = (1 << 22) - 1
    # An offer is this bit, then a priority that is higher for a better rank, then five bits for a lane.
    OFFERED = 1 << 29
    ID_MASK = (1 << 24) - 1

ctypedef struct Merge:
    u64 pair
    u32 offer  # 0 in a free slot
    u32 result  # an id, and above it the `passing_bit` of each pair that had to go past this, its home
ctypedef Merge* MergePtr

cdef class MergeTable:
    cdef Memory memory
    cdef MergePtr slots
    cdef MergePtr end
    cdef u32 shift
    cdef Size id_bound
    cdef Flag ids_are_distinct
    cdef MergePtr find(self, u64 pair) noexcept nogil
    cdef Status insert(self, u64 pair, u32 rank, u32 result) except? -1


# Mixes two ids one to one. The top bits are the pair's home slot.
cdef inline u64 pair_key(u64 left, u64 right) noexcept nogil:
    return (left << 32 | right) * 0x9E3779B97F4A7C15ULL


# Undoes that: the left id is the upper half.
cdef inline u64 pair_ids(u64 pair) noexcept nogil:
    return pair * 0xF1DE83E19937733DULL


cdef inline u32 passing_bit(u64 pair) noexcept nogil:
    return 24 + (pair >> 32 & 7)
