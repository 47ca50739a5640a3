from tokmill.engine.layout cimport Size, U64Ptr, u32

# A word is a linked list of these.
ctypedef struct Symbol:
    u32 id
    u32 result  # the id that merging with the next one would give
    u32 previous
    u32 next
    u32 start
    u32 end
ctypedef Symbol* SymbolPtr

# A tournament of the merges on offer, each as rank << 32 | symbol. An entry of one level is the least of
# 16 on the level below, so a short word needs one level and a long one stays near linear.
ctypedef struct Offers:
    U64Ptr[8] levels
    Size top
ctypedef Offers* OffersPtr
