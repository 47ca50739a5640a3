from tokmill.engine.layout cimport SLACK, Buffer, BufferPtr, BytePtr, Flag, Size, Status, u64

cdef Status grow(BufferPtr buffer, Size extra) except? -1 nogil
cdef Status append(BufferPtr buffer, BytePtr data, Size size) except? -1 nogil
cdef Status release(BufferPtr buffer) except? -1 nogil


# The end of the buffer, with room for `extra` more bytes. The caller adds what it wrote to `size`.
cdef inline BytePtr room(BufferPtr buffer, Size extra) except NULL nogil:
    if buffer.size + extra + SLACK > buffer.capacity:
        grow(buffer, extra)
    return buffer.data + buffer.size


cdef class Memory:
    cdef Buffer buffer
    cdef Flag is_huge
    cdef u64 prepared
    cdef u64 preparers
    cdef Status expect(self, Size size) except? -1 nogil
    cdef void prepare(self, Size size) noexcept nogil
