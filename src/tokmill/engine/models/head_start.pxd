from libc.stdint cimport int16_t

from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BytePtr, Flag, PiecePtr, Size, Status, U32Ptr, u8, u32
from tokmill.engine.models.merge_table cimport MergeTable
from tokmill.engine.models.merging cimport BoardPtr
from tokmill.engine.trie cimport Keys

# Higher for a better rank, and 0 for none or one that is too poor to tell apart.
ctypedef int16_t Priority

# Two neighbouring bytes: that of their own merge, and the best of a merge that takes one out of its unit.
ctypedef struct Gap:
    Priority own
    Priority threat
ctypedef Gap* GapPtr

# A token, and the lowest priority on the way to it.
ctypedef struct Made:
    u32 id
    Priority priority

# What the tables need to know of a token.
ctypedef struct Outline:
    Priority best_use  # of a merge that it is part of
    u8 first
    u8 last
    u8 is_fragment  # it may be a part of a unit
ctypedef Outline* OutlinePtr

cdef class HeadStart:
    cdef Memory memory
    cdef GapPtr gaps
    cdef Priority* char_priorities
    cdef U32Ptr unit_ids
    cdef Status learn(self, MergeTable table, Keys keys) except? -1
    cdef Memory note_threats(self, MergeTable table, Keys keys)
    cdef Made make(self, MergeTable table, BytePtr token, Size size) noexcept
    cdef Status spell(self, BoardPtr board, PiecePtr text) except? -1 nogil
    cdef void join_chars(self, PiecePtr text, GapPtr gaps, U32Ptr units) noexcept nogil
