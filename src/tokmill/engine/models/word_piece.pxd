from tokmill.engine.layout cimport u32

# A walk down the trie from `start`, which is about to read the byte at `position`.
ctypedef struct Walk:
    u32 start
    u32 position
    u32 node
ctypedef Walk* WalkPtr

# The longest token that starts at some position.
ctypedef struct Longest:
    u32 end
    u32 value  # its id + 1, or 0 if there is none
ctypedef Longest* LongestPtr
