from libc.stdint cimport int32_t, uint16_t

from tokmill.engine.cutter cimport BLOCK_ROOM
from tokmill.engine.layout cimport BytePtr, Size, Slot, SlotPtr, u64

# By a key's length: which of 16 loaded bytes belong to it, and its top byte.
ctypedef struct Shape:
    u64 low
    u64 high
    u64 tag
    u64 unused

# A piece's key, and the slot where its tokens are, or may be.
ctypedef struct Probe:
    u64 key_low
    u64 key_high
    SlotPtr slot

# A piece that is new, and where the later stages' output for it ends.
ctypedef struct Miss:
    Slot entry
    BytePtr text
    Size size
    Size end
ctypedef Miss* MissPtr

ctypedef struct Block:
    Size count
    Size miss_count
    uint16_t[256] miss_by_hash
    int32_t[BLOCK_ROOM] bounds  # each piece lies between two neighbours
    uint16_t[BLOCK_ROOM] strays  # the pieces that are not whole in their home slot
    Probe[BLOCK_ROOM] probes
    Miss[BLOCK_ROOM] misses
ctypedef Block* BlockPtr
