from tokmill.engine.layout cimport BytePtr, ImagePtr, PiecePtr, Size, Status, WorkPtr, u32

cdef class Stage:
    cdef public Stage next
    cdef public Size depth
    cdef Status run(self, WorkPtr work, PiecePtr piece) except? -1 nogil
    cdef Status forward(self, WorkPtr work, PiecePtr piece, Size start, Size end) except? -1 nogil
    cdef Status catch_up(self, WorkPtr work, Size first) except? -1 nogil
    cdef Status redeem(self, WorkPtr work, u32 ticket) except? -1 nogil

cdef class Rewriter(Stage):
    cdef Status begin(self, WorkPtr work, PiecePtr piece) except? -1 nogil
    cdef Status keep(self, WorkPtr work, PiecePtr piece, Size start, Size end) except? -1 nogil
    cdef Size keep_mapped(self, WorkPtr work, PiecePtr piece, Size start, Size end, ImagePtr images) except? -1 nogil
    cdef Status put(self, WorkPtr work, PiecePtr piece, Size start, Size end, BytePtr text, Size size) except? -1 nogil
    cdef Status finish(self, WorkPtr work, PiecePtr piece) except? -1 nogil

cdef Status emit(WorkPtr work, PiecePtr piece, u32 id, Size start, Size end) except? -1 nogil
cdef Status emit_spelled(WorkPtr work, PiecePtr piece, u32 id, Size start, Size end) except? -1 nogil
cdef double next_random(WorkPtr work) noexcept nogil
