# cython: infer_types=True
"""Lists positions eight bytes at a time. Real text is too irregular for a branch at each character."""

import cython
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.intrinsics import load64
from cython.cimports.tokmill.engine.layout import BytePtr, Size, u8, u32, u64
from cython.cimports.tokmill.engine.scan import CharsPtr

LOW_BITS = cython.declare(u64, 0x0101010101010101)
# Multiplying by this gathers the low bits of eight bytes in the top byte.
GATHER = cython.declare(u64, 0x0102040810204080)
# For each byte, which bits are set, and how many.
SET_BITS = cython.declare(int32_t[256 * 8])
BIT_COUNTS = cython.declare(u8[256])
# By the high half of a character's first byte: how to get its code point from the bits of four bytes.
SHIFTS = cython.declare(u8[16], [18, 18, 18, 18, 18, 18, 18, 18, 0, 0, 0, 0, 12, 12, 6, 0])
MASKS = cython.declare(u32[16])
MASKS[:] = [0x7F] * 12 + [0x7FF, 0x7FF, 0xFFFF, 0x1FFFFF]


@cython.cfunc
def _list_set_bits() -> None:
    byte: u32
    bit: u32
    for byte in range(256):
        for bit in range(8):
            if byte >> bit & 1:
                SET_BITS[8 * byte + BIT_COUNTS[byte]] = bit
                BIT_COUNTS[byte] += 1


_list_set_bits()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _list_low_bits(word: u64, base: int32_t, positions: cython.pointer[int32_t]) -> Size:
    bits = (word & LOW_BITS) * GATHER >> 56
    lane: Size
    # A local array cannot overlap the table, which lets the compiler use vectors.
    listed = cython.declare(int32_t[8])
    for lane in range(8):
        listed[lane] = base + SET_BITS[8 * bits + lane]
    memcpy(positions, listed, cython.sizeof(listed))
    return BIT_COUNTS[bits]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _before(stop: Size, positions: cython.pointer[int32_t], count: Size) -> Size:
    while count and positions[count - 1] >= stop:
        count -= 1
    return count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def list_marked(marks: BytePtr, count: Size, base: Size, positions: cython.pointer[int32_t]) -> Size:
    """Lists `base` + i where marks[i] has bit 0 or marks[i + 1] has bit 1. Returns how many."""
    found: Size = 0
    index: Size
    for index in range(0, count, 8):
        word = load64(marks + index) | load64(marks + index + 1) >> 1
        found += _list_low_bits(word, base + index, positions + found)
    return _before(base + count, positions, found)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def list_beyond_ascii(data: BytePtr, start: Size, stop: Size, chars: CharsPtr) -> cython.void:
    """Lists the characters that are not ASCII, or follow one that is not, in at most SCAN bytes."""
    positions: cython.pointer[int32_t] = chars.positions
    carried: u64 = data[start - 1] if start else 0
    found: Size = 0
    index: Size
    for index in range(start, stop, 8):
        word = load64(data + index)
        continuing = word & ~(word << 1)
        found += _list_low_bits(((word | word << 8 | carried) & ~continuing) >> 7, index, positions + found)
        carried = word >> 56
    chars.count = found = _before(stop, positions, found)
    for index in range(found):
        at = data + positions[index]
        bits: u32 = at[0] << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F
        chars.codes[index] = bits >> SHIFTS[at[0] >> 4] & MASKS[at[0] >> 4]
