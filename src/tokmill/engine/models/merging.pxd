from tokmill.engine.layout cimport Size, Status, WorkPtr, u32, u64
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
ctypedef struct Queued:
    Size count
    Size start
    Size end
ctypedef Queued* QueuedPtr

# A word while it is merged.
ctypedef struct Word:
    SymbolPtr symbols
    double* offers
    double* summit  # the top level of its tournament
    double best
    Size count
    u32 index  # the symbol that merged last
    u32 absorbed  # and the one that it took in
ctypedef Word* WordPtr

# A pair that has passed the filter, and where the answer goes.
ctypedef struct Question:
    u64 pair
    SymbolPtr symbol
    double* offer
ctypedef Question* QuestionPtr

cdef SymbolPtr open_word(WorkPtr work, Size most_symbols) except? NULL nogil
cdef Size close_word(WorkPtr work, Size count) except? -1 nogil
cdef Status merge_words(WorkPtr work, MergeTable table, Size first, double dropout) except? -1 nogil
