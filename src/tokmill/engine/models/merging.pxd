from tokmill.engine.layout cimport Size, SpanPtr, Status, U32Ptr, WorkPtr, u32, u64
from tokmill.engine.models.merge_table cimport MergeTable

cdef enum:
    # The offers of each word start at a multiple of this.
    LANES = 32
    # Ids beyond any vocabulary, which never merge: between words, of a symbol that is gone, and as a flag.
    BOUNDARY = 1 << 24
    GONE = 1 << 25
    FINAL = 1 << 26

# Where a symbol lies, and where its offer does.
ctypedef struct Place:
    u32 symbol
    u32 lane
ctypedef Place* PlacePtr

# What would merging this symbol with the next one give?
ctypedef struct Question:
    u64 pair
    Place place
ctypedef Question* QuestionPtr

# A word with a tournament, and the lanes that its last merge changed.
ctypedef struct LongWord:
    Place first
    u32 width
    u32 above  # the lane where the tournament's second level starts
    u32[3] changed
ctypedef LongWord* LongWordPtr

# The words that are merged together. Their symbols lie end to end, with a BOUNDARY before and after each.
ctypedef struct Board:
    Size size
    U32Ptr ids
    SpanPtr spans
    U32Ptr results  # the id that merging with the next symbol would give
    U32Ptr previous
    U32Ptr next
    U32Ptr offers
    PlacePtr short_words
    Size short_count
    LongWordPtr long_words
    Size long_count
    PlacePtr chosen
    QuestionPtr questions
ctypedef Board* BoardPtr

cdef Status open_board(WorkPtr work, BoardPtr board, Size most_symbols, Size word_count) except? -1 nogil
cdef Status merge_words(WorkPtr work, BoardPtr board, MergeTable table, double dropout) except? -1 nogil
