from tokmill.engine.layout cimport BytePtr, Flag, Size, SlotPtr, u32, u64

cdef enum:
    SHORT_KEY = 15
    LONGEST_KEY = 255
    INLINE_IDS = 4
    SPILLED = 0xFF
    # Flags in a key's top byte.
    STARTS = 0x10
    AT_HEAD = 0x20
    HASHED = 0x40

cdef class MemoTable:
    cdef object pages
    cdef SlotPtr slots
    cdef u32 shift
    cdef readonly Size capacity
    cdef object arena_pages
    cdef BytePtr arena
    cdef u64 count
    cdef Flag is_full(self) noexcept nogil
    cdef SlotPtr find(self, SlotPtr key, BytePtr text, Size size) noexcept nogil
    cdef Flag spill(self, SlotPtr entry, BytePtr text, Size size) noexcept nogil
    cdef Flag insert(self, SlotPtr entry) noexcept nogil
    cdef MemoTable successor(self, Size most_slots)


cdef inline SlotPtr home(SlotPtr slots, u32 shift, u64 key_low, u64 key_high) noexcept nogil:
    return slots + ((key_low ^ key_high * 0xC2B2AE3D27D4EB4FULL) * 0x9E3779B97F4A7C15ULL >> shift)
