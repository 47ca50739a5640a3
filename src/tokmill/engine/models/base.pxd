from tokmill.engine.layout cimport Flag, Size, Status, u32
from tokmill.engine.stage cimport Stage
from tokmill.engine.trie cimport Trie

cdef class Model(Stage):
    cdef readonly object joins
    cdef readonly Flag is_random
    cdef Trie trie
    cdef Size unk_id
    cdef str unk_name
    cdef u32 unknown(self) except? 0 nogil
    cdef Status refuse_unknown(self) except? -1 with gil
