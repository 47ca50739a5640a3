# cython: infer_types=True
"""A hash table from pieces of text to their tokens, which all threads read and fill without a lock.

A key of up to 15 bytes lies in its slot, under a top byte that holds its length and flags. A longer one is
hashed, and its text lies in the arena. A value is up to four ids with their number in the top byte, or else
an address in the arena, and in `value_high` SPILLED, a number of words and a size in bytes.

An entry is published by its `key_high`, and never changes after that.
A full table is not changed either, but replaced.
"""

from __future__ import annotations

from mmap import ACCESS_COPY, mmap

import cython
from cython.cimports.cpython.buffer import PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    atomic_load,
    atomic_store,
    atomic_swap_if,
)
from cython.cimports.tokmill.engine.layout import (
    SLACK,
    Buffer,
    BytePtr,
    Flag,
    Size,
    Slot,
    SlotPtr,
    U64Ptr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.memo_table import SHORT_KEY, home
from cython.cimports.tokmill.engine.pages import HUGE_PAGE, WORTH_A_TRY, ask_for_huge_pages, fault_in

PROBES = cython.declare(Size, 16)
# The `key_high` of a slot that is being written.
CLAIMED = cython.declare(u64, 0x8000000000000000)
# The arena's first word counts its used bytes.
ARENA_SIZE = cython.declare(u64, 24 << 20)
ARENA_START = cython.declare(u64, 64)
# New pages cost more than moving entries does, so the middle steps are small.
CAPACITIES = 1 << 14, 1 << 16, 1 << 17, 1 << 18, 1 << 20


@cython.cfunc
def _address(pages: object) -> BytePtr:
    view = cython.declare(cython.Py_buffer)
    PyObject_GetBuffer(pages, cython.address(view), PyBUF_WRITABLE)
    address = cython.cast(BytePtr, view.buf)
    PyBuffer_Release(cython.address(view))
    return address


@cython.final
@cython.cclass
class MemoTable:
    def __init__(self, capacity: Size = CAPACITIES[0], arena: mmap | None = None) -> None:
        size: Size = (capacity + PROBES) * cython.sizeof(Slot)
        alignment: Size = HUGE_PAGE if size >= WORTH_A_TRY else 64
        # Mapped pages cost nothing until they are used, and go back to the system with their table.
        self.pages = mmap(-1, size + alignment, access=ACCESS_COPY)
        self.arena_pages = mmap(-1, ARENA_SIZE, access=ACCESS_COPY) if arena is None else arena
        start, self.arena = _address(self.pages), _address(self.arena_pages)
        self.slots = cython.cast(SlotPtr, start + (-cython.cast(Size, start) & (alignment - 1)))
        whole = Buffer(cython.cast(BytePtr, self.slots), 0, capacity * cython.sizeof(Slot))
        # A page that is first read and then written faults twice, and the second time halts every core.
        with cython.nogil:
            fault_in(cython.address(whole), 0, whole.capacity, ask_for_huge_pages(cython.address(whole)))
        self.capacity, self.shift = capacity, 65 - int(capacity).bit_length()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_full(self) -> Flag:
        used = atomic_load(cython.cast(U64Ptr, self.arena))
        return (
            2 * atomic_load(cython.address(self.count)) > cython.cast(u64, self.capacity)
            or used >= ARENA_SIZE
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, key: SlotPtr, text: BytePtr, size: Size) -> SlotPtr:
        slot = home(self.slots, self.shift, key.key_low, key.key_high)
        for _ in range(PROBES):
            key_high = atomic_load(cython.address(slot.key_high))
            if key_high == 0:
                break
            if key_high == key.key_high and slot.key_low == key.key_low:
                if (
                    size <= SHORT_KEY
                    or memcmp(
                        cython.cast(BytePtr, slot.value_low) + cython.cast(u32, slot.value_high), text, size
                    )
                    == 0
                ):
                    return slot
                break
            slot += 1
        return cython.NULL

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def spill(self, entry: SlotPtr, text: BytePtr, size: Size) -> Flag:
        """Moves an entry's value, and a long key's text, to the arena if there is room."""
        value_size = cython.cast(u32, entry.value_high)
        needed: u64 = value_size + (0 if size <= SHORT_KEY else (size + 3) & ~3)
        used = ARENA_START + atomic_add(cython.cast(U64Ptr, self.arena), needed)
        if used + needed + SLACK > ARENA_SIZE:
            return False
        place = self.arena + used
        memcpy(place, cython.cast(BytePtr, entry.value_low), value_size)
        if size > SHORT_KEY:
            memcpy(place + value_size, text, size)
        entry.value_low = cython.cast(cython.size_t, place)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def insert(self, entry: SlotPtr) -> Flag:
        """May do nothing, or store a key twice: neither changes a result. The caller adds to `count`."""
        slot = home(self.slots, self.shift, entry.key_low, entry.key_high)
        for _ in range(PROBES):
            key_high = cython.address(slot.key_high)
            if atomic_load(key_high) == 0 and atomic_swap_if(key_high, 0, CLAIMED):
                slot.key_low, slot.value_low, slot.value_high = (
                    entry.key_low,
                    entry.value_low,
                    entry.value_high,
                )
                atomic_store(key_high, entry.key_high)
                return True
            slot += 1
        return False

    @cython.cfunc
    def successor(self, most_slots: Size) -> MemoTable:
        """A larger table with the same entries or, at the bound, an empty one."""
        if self.capacity >= most_slots or cython.cast(U64Ptr, self.arena)[0] >= ARENA_SIZE:
            return MemoTable()
        larger: MemoTable = MemoTable(CAPACITIES[CAPACITIES.index(self.capacity) + 1], self.arena_pages)
        index: Size
        with cython.nogil:
            for index in range(self.capacity + PROBES):
                if atomic_load(cython.address(self.slots[index].key_high)) & ~CLAIMED:
                    larger.count += larger.insert(self.slots + index)
        return larger
