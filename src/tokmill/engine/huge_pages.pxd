from tokmill.engine.layout cimport BufferPtr, Size

cdef enum:
    HUGE_PAGE = 2 << 20

cdef Size ask_for_huge_pages(BufferPtr buffer) noexcept nogil
cdef Size fault_in(BufferPtr buffer, Size next_page, Size until) noexcept nogil
