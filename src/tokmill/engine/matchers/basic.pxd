from tokmill.engine.char_table cimport CharTable
from tokmill.engine.layout cimport Flag, MatchPtr, PiecePtr, ScratchPtr

cdef class Matcher:
    cdef readonly CharTable table
    cdef Flag find(self, ScratchPtr scratch, PiecePtr piece, MatchPtr match) except? -1 nogil
