# The C types that the compiled modules share.

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef Py_ssize_t Size
ctypedef bint Flag
# What a function returns when it only succeeds or raises.
ctypedef int Status
ctypedef u8* BytePtr
ctypedef u16* U16Ptr
ctypedef u32* U32Ptr
ctypedef u64* U64Ptr
ctypedef Size* SizePtr

cdef enum:
    # Bytes that may be read or overwritten past the end of any Buffer, so that loops can work in whole words.
    SLACK = 64
    MAX_STAGES = 128
    TEXT_LIMIT = 1 << 30
    # No UTF-8 holds this byte.
    WORD_END = 0xFF
    CODE_POINTS = 0x110000

ctypedef struct Buffer:
    BytePtr data
    Size size
    Size capacity
ctypedef Buffer* BufferPtr

# The characters of the caller's text that one byte of a piece came from.
ctypedef struct Span:
    u32 start
    u32 end
ctypedef Span* SpanPtr

# What passes from stage to stage: valid UTF-8, never empty, inside a Buffer.
ctypedef struct Piece:
    BytePtr data
    Size size
    SpanPtr origins  # one per byte, or NULL when only ids are wanted
    Size head  # how many leading bytes came from the text's first character
    Flag continues  # it begins at a cut, not at a true start, so it gets no prefix
    Flag ascii  # known to hold only ASCII
ctypedef Piece* PiecePtr

# What aligned encoding yields in place of a bare id.
ctypedef struct Token:
    u32 id
    u32 start
    u32 end
    u32 word
ctypedef Token* TokenPtr

# Heads the text of a token that the vocabulary does not spell. The bytes follow, padded to a multiple of 8.
ctypedef struct Spelling:
    Size token
    Size size
ctypedef Spelling* SpellingPtr

# A word that waits for the model, at these positions in the queue's text.
ctypedef struct Word:
    Size start
    Size end
    Size reach  # the size of the output after its tokens, once they are there
    u32 number
ctypedef Word* WordPtr

ctypedef struct Queue:
    Buffer words
    Buffer text  # each word, followed by WORD_END
    Buffer origins

# The memory of one stage on one thread.
ctypedef struct Scratch:
    Buffer text
    Buffer origins
    Buffer extra
    Buffer copy
    Size head
    Flag ascii
ctypedef Scratch* ScratchPtr

# All that changes while one thread encodes. Stages themselves are shared.
ctypedef struct Work:
    Buffer out  # ids, or Tokens when aligned
    Buffer spellings
    Queue queue
    Flag aligned
    u32 word
    Size enough  # once `out` has this size, whatever follows may be skipped
    Flag defers  # the model leaves words in the queue until it is told to catch up
    u64 random
    PyObject* table  # a reference that keeps the memo's table alive while this thread reads it
    Scratch input
    Scratch[MAX_STAGES] scratch
ctypedef Work* WorkPtr

# A caller's text, read in place.
ctypedef struct Source:
    BytePtr data
    Size length  # in units of `width`
    int width  # bytes per character of a str, or 0 for UTF-8 that is yet to be checked
    Flag ascii
ctypedef Source* SourcePtr

ctypedef struct Match:
    Size start
    Size end
    Size count  # matches found before this one
ctypedef Match* MatchPtr

# A double array: the child of a node for a byte lies at base ^ byte, and names that node as its parent.
ctypedef struct Node:
    u32 base
    u32 parent
    u32 value  # id + 1, or 0 where no key ends
ctypedef Node* NodePtr

# One entry of a memo. memo_table.py describes the fields.
ctypedef struct Slot:
    u64 key_low
    u64 key_high
    u64 value_low
    u64 value_high
ctypedef Slot* SlotPtr
