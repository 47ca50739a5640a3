from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Flag, Size, Status, U32Ptr, U64Ptr, u32, u64

cdef enum:
    NO_RANK = (1 << 22) - 1

ctypedef struct Merge:
    float rank
    u32 result
ctypedef Merge* MergePtr

# Cuckoo hashing: a pair lies in one of two slots, as left, right and the merge's number in one word.
ctypedef struct Pairs:
    U64Ptr slots
    u64 first_mix
    u64 second_mix
    u32 shift
    u32 id_bits
    u32 number_bits

cdef class MergeTable:
    cdef Memory slot_memory
    cdef Memory merge_memory
    cdef Pairs pairs
    # An id that is in no merge.
    cdef u32 stranger
    # By number. Number 0 stands for no merge, and has the worst rank.
    cdef MergePtr merges
    cdef Flag insert(self, u64 entry) except? -1


# The number of the merge for two ids, or 0. It has no branch, since none could be predicted.
cdef inline u32 merge_number(Pairs* pairs, u64 left, u64 right) noexcept nogil:
    cdef u64 key = left << pairs.id_bits | right
    cdef u64 wanted = key << pairs.number_bits
    cdef u64 first = pairs.slots[key * pairs.first_mix >> pairs.shift] ^ wanted
    cdef u64 second = pairs.slots[key * pairs.second_mix >> pairs.shift] ^ wanted
    cdef u64 nearest = first if first < second else second
    return <u32>nearest & -<u32>(nearest >> pairs.number_bits == 0)
