from libc.stdint cimport uint16_t

from tokmill.engine.layout cimport BufferPtr, BytePtr, Size, SourcePtr, Status, u8, u32

# One character of a str.
ctypedef fused Unit:
    u8
    uint16_t
    u32

cdef Status open_source(SourcePtr source, object text) except? -1
cdef u32 unit_at(SourcePtr source, Size position) noexcept nogil
cdef Size write_char(BytePtr out, u32 char) noexcept nogil
cdef Size append_source(BufferPtr buffer, SourcePtr source, Size start, Size end) except? -1 nogil
cdef Status append_text(BufferPtr buffer, object text) except? -1
