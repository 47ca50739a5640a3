from tokmill.engine.layout cimport Size, Status, WorkPtr, u32
from tokmill.engine.models.merge_table cimport MergeTable

# A word is a linked list of these, from index 1 on. One before it and one after frame it, and never merge.
ctypedef struct Symbol:
    u32 id
    u32 result  # the id that merging with the next one would give
    u32 previous
    u32 next
    u32 start
    u32 end
ctypedef Symbol* SymbolPtr

# Its arrays lie in the model's `extra` scratch, which moves as it grows, so these are offsets.
ctypedef struct Word:
    Size count
    Size symbols
    Size offers
    Size summit  # the top level of its tournament
    Size end
ctypedef Word* WordPtr

# A word, and the symbol that merges next.
ctypedef struct Turn:
    WordPtr word
    Size index

cdef SymbolPtr open_word(WorkPtr work, Size most_symbols) except? NULL nogil
cdef Size close_word(WorkPtr work, MergeTable table, Size count) except? -1 nogil
cdef Status merge_words(WorkPtr work, MergeTable table, Size first) except? -1 nogil
cdef Status merge_with_dropout(WorkPtr work, MergeTable table, Size number, double dropout) except? -1 nogil
