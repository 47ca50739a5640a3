from tokmill.engine.layout cimport BytePtr, Flag, PiecePtr, Size, Status, WordPtr, WorkPtr, u32, u64
from tokmill.engine.stage cimport Stage
from tokmill.engine.trie cimport Trie

cdef class Model(Stage):
    cdef readonly object joins
    cdef readonly Flag is_random
    cdef readonly Flag reads_bytes
    cdef Trie trie
    cdef Size unk_id
    cdef str unk_name
    cdef Status catch_up(self, WorkPtr work) except? -1 nogil
    cdef Status encode_words(self, WorkPtr work, PiecePtr text, WordPtr word, WordPtr end) except? -1 nogil
    cdef u32 unknown(self) except? 0 nogil
    cdef Status refuse_unknown(self) except? -1 with gil

cdef Status queue_word(WorkPtr work, u64 lead, Size lead_size, BytePtr data, Size size) except? -1 nogil
