from libc.stdint cimport uint16_t

from tokmill.engine.char_table cimport CharTable
from tokmill.engine.layout cimport Flag, PiecePtr, Size, Status, WorkPtr
from tokmill.engine.scan cimport CharsPtr
from tokmill.engine.stage cimport Rewriter

cdef class SparseRewriter(Rewriter):
    cdef CharTable flagged
    cdef uint16_t[256] images
    cdef Flag keeps_ascii
    cdef Flag looks_back
    cdef Size rewrite(self, WorkPtr work, PiecePtr piece, Size start) except? -1 nogil
    cdef Size advance(self, WorkPtr work, PiecePtr piece, Size position, Size stop) except? -1 nogil
    cdef Status list_flagged(self, PiecePtr piece, Size start, CharsPtr chars) except? -1 nogil
