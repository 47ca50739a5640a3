# What the memo knows of the block of text that it works on.

from tokmill.engine.layout cimport BytePtr, Piece, PiecePtr, Size, Slot, SlotPtr, u8, u16, u64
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
    Size stray_count
    Size miss_count
    u16[256] miss_by_hash
    u8[BLOCK_ROOM] marks
    Positions bounds  # each piece lies between two neighbours
    Positions strays  # the pieces that are not in their home slot
    Probe[BLOCK_ROOM] probes
    Miss[BLOCK_ROOM] misses
ctypedef Block* BlockPtr


# A slice between cuts, without origins.
cdef inline Piece part_of(PiecePtr piece, Size start, Size size) noexcept nogil:
    cdef Size head = 0 if start else min(piece.head, size)
    return Piece(piece.data + start, size, NULL, head, piece.continues or start > 0, piece.ascii)
