from tokmill.engine.buffer cimport room
from tokmill.engine.layout cimport BytePtr, PiecePtr, Size, SpellingPtr, Status, Token, TokenPtr, U32Ptr, WorkPtr, u32

cdef class Stage:
    cdef public Stage next
    cdef public Size depth
    cdef Status run(self, WorkPtr work, PiecePtr piece) except? -1 nogil
    cdef Status forward(self, WorkPtr work, PiecePtr piece, Size start, Size end) except? -1 nogil

cdef class Rewriter(Stage):
    cdef Status begin(self, WorkPtr work, PiecePtr piece) except? -1 nogil
    cdef Status keep(self, WorkPtr work, PiecePtr piece, Size start, Size end) except? -1 nogil
    cdef Status put(self, WorkPtr work, PiecePtr piece, Size start, Size end, BytePtr text, Size size) except? -1 nogil
    cdef Status finish(self, WorkPtr work, PiecePtr piece) except? -1 nogil

cdef Status emit_spelled(WorkPtr work, PiecePtr piece, u32 id, Size start, Size end) except? -1 nogil
cdef double next_random(WorkPtr work) noexcept nogil


# Outputs the token for some bytes of a piece. Whoever ends a word adds one to `work.word`.
cdef inline Status emit(WorkPtr work, PiecePtr piece, u32 id, Size start, Size end) except -1 nogil:
    cdef BytePtr out = room(&work.out, sizeof(Token))
    if work.aligned:
        (<TokenPtr>out)[0] = Token(id, piece.origins[start].start, piece.origins[end - 1].end, work.word)
        work.out.size += sizeof(Token)
    else:
        (<U32Ptr>out)[0] = id
        work.out.size += sizeof(u32)
    return 0


cdef inline SpellingPtr next_spelling(SpellingPtr spelling) noexcept nogil:
    return <SpellingPtr>(<BytePtr>(spelling + 1) + (spelling.size + 7) // 8 * 8)
