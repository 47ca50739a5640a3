from tokmill.engine.layout cimport BytePtr, NodePtr, Size, U32Ptr, WorkPtr, u32

cdef enum:
    # The tokens that start in so many bytes are found together.
    WINDOW = 1024

# A token that the text holds.
ctypedef struct Edge:
    u32 start
    u32 end
    u32 value  # its id + 1, or 0 if it is an unknown character
ctypedef Edge* EdgePtr

# A walk down the trie from one start, as far as `end`.
ctypedef struct Walk:
    u32 start
    u32 end
    u32 node
    u32 base
ctypedef Walk* WalkPtr

cdef Size find_edges(WorkPtr work, NodePtr nodes, U32Ptr char_nodes, BytePtr text, Size start, Size size) except? -1 nogil
