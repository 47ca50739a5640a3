from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Flag, Status, U64Ptr, u32, u64

cdef enum:
    NO_RANK = (1 << 22) - 1

ctypedef struct Merge:
    u64 pair  # 0 in a free slot
    u32 rank
    u32 result
ctypedef Merge* MergePtr

# Most pairs do not merge. A small Bloom filter says so, and spares a read from the large table.
ctypedef struct Pairs:
    U64Ptr filter
    MergePtr slots
    u32 filter_shift
    u32 slot_shift

cdef class MergeTable:
    cdef Memory filter_memory
    cdef Memory slot_memory
    cdef Pairs pairs
    cdef Flag ids_are_distinct
    cdef Status insert(self, u64 pair, u32 rank, u32 result) except? -1


# Mixes two ids one to one, and never to 0.
cdef inline u64 pair_key(u64 left, u64 right) noexcept nogil:
    return ((left + 1) << 32 | right) * 0x9E3779B97F4A7C15ULL


cdef inline u64 filter_bits(u64 pair) noexcept nogil:
    return 1ULL << (pair >> 32 & 63) | 1ULL << (pair >> 38 & 63)
