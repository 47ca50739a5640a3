# cython: infer_types=True
"""Growable memory that needs no GIL."""

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.intrinsics import atomic_add, atomic_load
from cython.cimports.tokmill.engine.layout import SLACK, BufferPtr, BytePtr, Size, Status, u64
from cython.cimports.tokmill.engine.pages import WORTH_A_TRY, ask_for_huge_pages, fault_in

# Added to the number of threads that prepare a buffer's pages, while it moves.
MOVING = cython.declare(u64, 1 << 32)


@cython.cfunc
@cython.nogil
def grow(buffer: BufferPtr, extra: Size) -> Status:
    capacity: Size = max(buffer.size + extra + SLACK, buffer.capacity + buffer.capacity // 2, 256)
    data = cython.cast(BytePtr, realloc(buffer.data, capacity))
    if not data:
        raise MemoryError
    buffer.data, buffer.capacity = data, capacity


@cython.cfunc
@cython.nogil
def append(buffer: BufferPtr, data: BytePtr, size: Size) -> Status:
    if buffer.size + size + SLACK > buffer.capacity:
        grow(buffer, size)
    memcpy(buffer.data + buffer.size, data, size)
    buffer.size += size


@cython.cfunc
@cython.nogil
def release(buffer: BufferPtr) -> Status:
    free(buffer.data)
    buffer.data = cython.NULL
    buffer.size = buffer.capacity = 0


@cython.final
@cython.cclass
class Memory:
    """Owns a Buffer that starts as `size` zeros, and lends it to Python.

    Pages cost nothing until they are written, so a sparse table may be large.
    """

    def __cinit__(self, size: Size = 0) -> None:
        self.buffer.data = cython.cast(BytePtr, calloc(size + SLACK, 1))
        if not self.buffer.data:
            raise MemoryError
        self.buffer.size, self.buffer.capacity = size, size + SLACK

    def __dealloc__(self) -> None:
        free(self.buffer.data)

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, False, flags)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expect(self, size: Size) -> Status:
        """Makes room for more of a result. Address space costs nothing until it is used, and saves moving."""
        buffer, preparers = cython.address(self.buffer), cython.address(self.preparers)
        if buffer.size + size + SLACK <= buffer.capacity:
            return 0
        atomic_add(preparers, MOVING)
        while atomic_load(preparers) != MOVING:
            pass
        try:
            if buffer.size + size >= WORTH_A_TRY:
                # Ending in mid-page keeps the allocator's bytes in the advised pages, so it can remap them.
                size = (max(buffer.size + size, 2 * buffer.capacity) | 4095) + 2048 - buffer.size
            grow(buffer, size)
            self.is_huge = ask_for_huge_pages(buffer)
        finally:
            atomic_add(preparers, -MOVING)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def prepare(self, size: Size) -> cython.void:
        """Gets the pages for so many more bytes of a result. Any thread may, so that they share the cost."""
        start: Size = atomic_add(cython.address(self.prepared), size)
        if atomic_add(cython.address(self.preparers), 1) < MOVING:
            self.is_huge &= fault_in(cython.address(self.buffer), start, start + size, self.is_huge)
        atomic_add(cython.address(self.preparers), -1)

    def trim(self) -> None:
        """Gives back the spare capacity."""
        data = cython.cast(BytePtr, realloc(self.buffer.data, self.buffer.size + SLACK))
        if data:
            self.buffer.data, self.buffer.capacity = data, self.buffer.size + SLACK
