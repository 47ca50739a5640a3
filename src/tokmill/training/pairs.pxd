from tokmill.engine.layout cimport u32, u64

# Its joints are `joints[start:start + size]`, in rising order. Some may be gone by now.
ctypedef struct Pair:
    u64 count
    u32 left
    u32 right
    u32 start
    u32 size
ctypedef Pair* PairPtr
