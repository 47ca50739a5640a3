# cython: infer_types=True
"""Lists the positions of set bits, eight at a time. Real text is too irregular for a branch at each."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.layout import BytePtr, Size, U16Ptr, u8, u16, u32

# For each byte, which bits are set, and how many.
SET_BITS = cython.declare(u16[256 * 8])
BIT_COUNTS = cython.declare(u8[256])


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
@cython.nogil
@cython.exceptval(check=False)
def list_bits(bits: U16Ptr, count: Size, positions: U16Ptr) -> Size:
    """Writes the positions of the set bits among the first `count`, and returns how many there are."""
    bits[count >> 4] &= (1 << (count & 15)) - 1
    # Local arrays cannot overlap the others, which lets the compiler use vectors.
    listed = cython.declare(u16[8])
    base = cython.declare(u16[8], [0, 0, 0, 0, 0, 0, 0, 0])
    out = positions
    lane: Size
    index: Size
    for index in range((count + 7) >> 3):
        byte: Size = cython.cast(BytePtr, bits)[index]
        for lane in range(8):
            listed[lane] = base[lane] + SET_BITS[8 * byte + lane]
            base[lane] += 8
        memcpy(out, listed, cython.sizeof(listed))
        out += BIT_COUNTS[byte]
    return out - positions
