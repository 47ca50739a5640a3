# cython: infer_types=True
"""Gets fresh memory from the system many pages at a time, and in huge ones for as long as they come quickly.

A huge page usually costs a tenth of the small ones that it replaces. Where the kernel must first compact
memory, or a hypervisor has taken it back, it costs six times as much as they do, and more than the encoding.
"""

import cython
from cython.cimports.cpython.time import monotonic
from cython.cimports.tokmill.engine.intrinsics import advise_huge_pages, populate
from cython.cimports.tokmill.engine.layout import BufferPtr, Flag, Size
from cython.cimports.tokmill.engine.pages import WORTH_A_TRY

FEW_PAGES = cython.declare(Size, 16 << 10)
# During each step, no other thread can map memory.
STEP = cython.declare(Size, 128 << 10)
SLOW_SECONDS = cython.declare(cython.double, 0.002)
RETRY_SECONDS = cython.declare(cython.double, 1)
_retry_at = cython.declare(cython.double, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def ask_for_huge_pages(buffer: BufferPtr) -> Flag:
    """Returns whether it did."""
    if buffer.capacity < WORTH_A_TRY or monotonic() < _retry_at:
        return False
    advise_huge_pages(buffer.data, buffer.capacity, True)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fault_in(buffer: BufferPtr, start: Size, end: Size, is_huge: Flag) -> Flag:
    """Leaves the contents as they are. Returns whether the buffer still gets huge pages."""
    global _retry_at
    while start + FEW_PAGES <= min(end, buffer.capacity):
        started, size = monotonic(), min(STEP, min(end, buffer.capacity) - start)
        populate(buffer.data + start, size)
        if is_huge and monotonic() > started + SLOW_SECONDS:
            advise_huge_pages(buffer.data, buffer.capacity, False)
            is_huge, _retry_at = False, started + RETRY_SECONDS
        start += size
    return is_huge
