# cython: infer_types=True
"""Huge pages, for as long as they come quickly.

One usually costs a tenth of the small pages that it replaces. Where the kernel must first compact
memory, or a hypervisor has taken it back, it costs five times as much as they do, and more than
the encoding.
"""

import cython
from cython.cimports.cpython.time import monotonic
from cython.cimports.tokmill.engine.huge_pages import HUGE_PAGE
from cython.cimports.tokmill.engine.intrinsics import advise_huge_pages
from cython.cimports.tokmill.engine.layout import BufferPtr, Size

SLOW_SECONDS = cython.declare(cython.double, 0.001)
RETRY_SECONDS = cython.declare(cython.double, 1)
_retry_at = cython.declare(cython.double, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def ask_for_huge_pages(buffer: BufferPtr) -> Size:
    """Returns the offset of the first one past the buffer's contents, or 0 if none will be used."""
    if buffer.capacity < HUGE_PAGE or monotonic() < _retry_at:
        return 0
    advise_huge_pages(buffer.data, buffer.capacity, True)
    return buffer.size + (-cython.cast(Size, buffer.data + buffer.size) & (HUGE_PAGE - 1)) or 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fault_in(buffer: BufferPtr, next_page: Size, until: Size) -> Size:
    """Touches each huge page before `until`. Returns the next one's offset; 0 after a slow one."""
    global _retry_at
    while 0 < next_page < min(until, buffer.capacity):
        started = monotonic()
        # Where the buffer has moved, the page may hold contents already.
        buffer.data[max(next_page, buffer.size)] = 0
        if monotonic() > started + SLOW_SECONDS:
            advise_huge_pages(buffer.data, buffer.capacity, False)
            _retry_at = started + RETRY_SECONDS
            return 0
        next_page += HUGE_PAGE
    return next_page
