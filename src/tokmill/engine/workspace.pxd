from tokmill.engine.layout cimport Flag, Size, SourcePtr, Status, Work, WorkPtr
from tokmill.engine.stage cimport Stage

cdef class Workspace:
    cdef Work work
    cdef Workspace next_idle
    cdef void put_back(self) noexcept
    cdef Status give_back(self, Size depth) except? -1

cdef void let_go_of_tables() noexcept
cdef Workspace borrow(Flag aligned)
cdef Status feed(Stage stage, WorkPtr work, SourcePtr source, Size start, Size end, Size number) except? -1 nogil
