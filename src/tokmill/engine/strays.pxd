from tokmill.engine.block cimport BlockPtr
from tokmill.engine.layout cimport BufferPtr, PiecePtr, Size, Status, WorkPtr, u64
from tokmill.engine.memo_table cimport MemoTable
from tokmill.engine.models.base cimport Model
from tokmill.engine.stage cimport Stage

cdef class Strays:
    cdef Stage next
    cdef Model model
    cdef u64 lead
    cdef Size lead_size
    cdef Status settle(self, WorkPtr work, MemoTable table, PiecePtr piece, BlockPtr block, BufferPtr values) except? -1 nogil
    cdef Status find_or_queue(self, WorkPtr work, MemoTable table, PiecePtr piece, BlockPtr block, Size index) except? -1 nogil
