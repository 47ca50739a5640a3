from tokmill.engine.layout cimport BufferPtr, Flag, Size

cdef enum:
    HUGE_PAGE = 2 << 20
    # In less memory, huge pages cannot save what one slow one costs.
    WORTH_A_TRY = 24 << 20

cdef Flag ask_for_huge_pages(BufferPtr buffer) noexcept nogil
cdef Flag fault_in(BufferPtr buffer, Size start, Size end, Flag is_huge) noexcept nogil
