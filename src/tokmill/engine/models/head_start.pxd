from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport BytePtr, Size, SpanPtr, Status, u32
from tokmill.engine.models.merge_table cimport MergeTable
from tokmill.engine.models.merging cimport SymbolPtr
from tokmill.engine.trie cimport Keys

# A token of two bytes, or of one three-byte character. The offer is the weakest on the way to it, or 0.
ctypedef struct Unit:
    u32 offer
    u32 id
ctypedef Unit* UnitPtr

# Two neighbouring bytes: what they merge into, and the best offer that could take one out of its unit.
ctypedef struct Gap:
    Unit unit
    u32 threat
ctypedef Gap* GapPtr

# What the tables need to know of a token.
ctypedef struct Outline:
    u32 best_use  # the best offer of a merge that it is part of
    unsigned char first
    unsigned char last
    unsigned char size  # at most 4
ctypedef Outline* OutlinePtr

cdef class HeadStart:
    cdef u32[256] byte_values
    cdef Memory gaps
    cdef Memory chars
    cdef Status learn(self, MergeTable table, Keys keys) except? -1
    cdef Size spell(self, SymbolPtr symbols, SpanPtr spans, BytePtr text, Size start, Size end) except? -1 nogil
