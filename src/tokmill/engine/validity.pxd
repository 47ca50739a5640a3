from tokmill.engine.layout cimport BytePtr, Size

cdef enum:
    # So many bytes are checked at a time.
    SPAN = 64
    # With the three before them.
    WINDOW = SPAN + 3

cdef Size valid_until(BytePtr data, Size size) noexcept nogil
