from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BufferPtr, BytePtr, Flag, NodePtr, Size, Status, u32

cdef enum:
    ROOT = 1

ctypedef struct Key:
    u32 start
    u32 size
    u32 id
ctypedef Key* KeyPtr

# While building: the keys from `first` to `last` share their first `depth` bytes, which lead to `node`.
ctypedef struct Group:
    u32 node
    u32 first
    u32 last
    u32 depth

cdef class Keys:
    cdef Memory text
    cdef Memory entries
    cdef readonly Size count
    cdef set hidden
    cdef Flag byte_level
    cdef Status add(self, object token, u32 id) except? -1
    cdef Keys shortest(self, Size most_bytes)
    cdef Status add_key(self, Key key) except? -1
    cdef Flag spell(self, BufferPtr out, object token) except? -1

cdef class Trie:
    cdef Memory memory
    cdef NodePtr nodes
    cdef u32 walk(self, u32 node, BytePtr data, Size size) noexcept nogil
    cdef Size longest(self, u32 node, BytePtr data, Size size, u32* id) noexcept nogil
