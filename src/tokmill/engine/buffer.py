# cython: infer_types=True
"""Growable memory that needs no GIL."""

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.huge_pages import ask_for_huge_pages, fault_in
from cython.cimports.tokmill.engine.layout import SLACK, BufferPtr, BytePtr, Size, Status

# From here on, page faults cost more than filling the memory does.
HUGE = cython.declare(Size, 4 << 20)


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
    @cython.exceptval(-1)
    def expect(self, size: Size) -> Status:
        """Makes room for a result. Address space costs nothing until it is used, and saves moving."""
        if size < HUGE:
            room(cython.address(self.buffer), size)
        elif self.buffer.size + size + SLACK > self.buffer.capacity:
            # Ending in mid-page keeps the allocator's own bytes in the advised pages, so it can remap them.
            grow(
                cython.address(self.buffer),
                (max(self.buffer.size + size, 2 * self.buffer.capacity) | 4095) + 2048 - self.buffer.size,
            )
            self.next_huge_page = ask_for_huge_pages(cython.address(self.buffer))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def prepare(self, size: Size) -> Status:
        """Comes before each time that so many more bytes of a result are written."""
        self.next_huge_page = fault_in(
            cython.address(self.buffer), self.next_huge_page, self.buffer.size + size
        )

    def trim(self) -> None:
        """Gives back the spare capacity."""
        data = cython.cast(BytePtr, realloc(self.buffer.data, self.buffer.size + SLACK))
        if data:
            self.buffer.data, self.buffer.capacity = data, self.buffer.size + SLACK
