from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Size, Status, U64Ptr, u32, u64

cdef enum:
    NO_RANK = (1 << 22) - 1
    # An offer is this bit, then a priority that is higher for a better rank, then five bits for a lane.
    OFFERED = 1 << 29

ctypedef struct Merge:
    u64 pair
    u32 offer  # 0 in a free slot
    u32 result
ctypedef Merge* MergePtr

# Half of all pairs do not merge. A filter of one bit for each hash says so, and spares a read of the slots.
ctypedef struct Pairs:
    U64Ptr filter
    MergePtr slots
    u32 shift

cdef class MergeTable:
    cdef Memory memory
    cdef Pairs pairs
    cdef MergePtr end
    cdef Size id_bound  # 0 if two tokens share an id
    cdef Status insert(self, MergePtr merges, Size count) except? -1


# Mixes two ids one to one.
cdef inline u64 pair_key(u64 left, u64 right) noexcept nogil:
    return (left << 32 | right) * 0x9E3779B97F4A7C15ULL


# Undoes that: the left id is the upper half.
cdef inline u64 pair_ids(u64 pair) noexcept nogil:
    return pair * 0xF1DE83E19937733DULL


# The slot that has this pair, or else a free one. The filter has 8 bits for each home slot.
cdef inline MergePtr find_merge(Pairs pairs, u64 pair) noexcept nogil:
    cdef MergePtr slot = pairs.slots + (pair >> pairs.shift >> 3)
    while slot.pair != pair and slot.offer:
        slot += 1
    return slot
