from tokmill.engine.layout cimport BytePtr, NodePtr, Size, U32Ptr, WorkPtr, u32, u64

cdef enum:
    # The tokens that start in so many bytes are found together.
    WINDOW = 1024

# A token that the text holds. A span has its start in the lower half, and its end in the upper.
ctypedef struct Edge:
    u64 span
    u32 value  # its id + 1, or 0 if it is an unknown character
ctypedef Edge* EdgePtr

# A walk down the trie over a span.
ctypedef struct Walk:
    u64 span
    u32 node
ctypedef Walk* WalkPtr

cdef Size find_edges(WorkPtr work, NodePtr nodes, U32Ptr char_nodes, BytePtr text, Size start, Size size) except? -1 nogil
