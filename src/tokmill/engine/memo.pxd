from tokmill.engine.layout cimport BytePtr, Size, Slot, SlotPtr, u8, u16, u64
from tokmill.engine.scan cimport BLOCK_ROOM, Positions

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
ctypedef Probe* ProbePtr

# A piece that is new.
ctypedef struct Miss:
    Slot entry
    BytePtr text
    Size size
    Size words  # how many are queued up to its end
ctypedef Miss* MissPtr

ctypedef struct Block:
    BytePtr text
    Size start  # in the piece that the memo was given
    Size count
    Size miss_count
    u16[256] miss_by_hash
    u8[BLOCK_ROOM] marks
    Positions bounds  # each piece lies between two neighbours
    Positions strays  # the pieces that are not whole in their home slot
    Probe[BLOCK_ROOM] probes
    Miss[BLOCK_ROOM] misses
ctypedef Block* BlockPtr
