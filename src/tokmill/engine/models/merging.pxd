from tokmill.engine.layout cimport Size, SpanPtr, Status, U32Ptr, WorkPtr, u32, u64
from tokmill.engine.models.merge_table cimport MergeTable

cdef enum:
    # Each word starts at a multiple of this.
    LANES = 32
    # So many words take turns, if they are short.
    TURNS = 128
    QUESTIONS = 2 * TURNS

# A word is a list of these. Index 0 stands before and after every word, and never merges.
ctypedef struct Symbol:
    u32 id
    u32 result  # the id that merging with the next one would give
    u32 previous
    u32 next
ctypedef Symbol* SymbolPtr

# What would merging this symbol with the next one give?
ctypedef struct Question:
    u64 pair
    Size index
ctypedef Question* QuestionPtr

# A word with a tournament, and the symbols whose offers its last merge changed.
ctypedef struct LongWord:
    u32 first
    u32 count
    u32[3] changed

# The words that are merged together. The three arrays have `capacity` entries, of which `used` are taken.
ctypedef struct Board:
    SymbolPtr symbols
    U32Ptr offers
    SpanPtr spans
    Size capacity
    Size used
    Size short_count
    Size long_count
    Size question_count
    u32[TURNS] short_words
    LongWord[TURNS] long_words
    u32[TURNS + 1] chosen
    Question[QUESTIONS + LANES] questions
ctypedef Board* BoardPtr

cdef BoardPtr open_board(WorkPtr work, Size most_symbols) except? NULL nogil
cdef Status place_word(BoardPtr board, MergeTable table, Size count, bint is_random) except? -1 nogil
cdef Status merge_words(WorkPtr work, BoardPtr board, MergeTable table, double dropout) except? -1 nogil


# The entries that a word takes, with the upper levels of its tournament.
cdef inline Size room_for(Size count) noexcept nogil:
    return LANES if count <= LANES else (count + count // 16 + 7 * LANES) & -LANES
