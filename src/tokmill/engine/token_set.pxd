from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BytePtr, Size, U32Ptr, u32
from tokmill.engine.trie cimport KeyPtr, Keys

cdef class TokenSet:
    cdef Keys keys
    cdef Memory memory
    cdef U32Ptr slots
    cdef u32 shift
    cdef KeyPtr find(self, BytePtr text, Size size) noexcept nogil
