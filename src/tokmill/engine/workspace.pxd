from tokmill.engine.layout cimport Flag, Size, SourcePtr, Status, Work, WorkPtr
from tokmill.engine.stage cimport Stage

cdef class Workspace:
    cdef Work work
    cdef Status give_back(self, Size depth) except? -1

cdef Workspace borrow(Flag aligned)
cdef Status feed(Stage stage, WorkPtr work, SourcePtr source, Size start, Size end, Size number) except? -1 nogil
