# cython: infer_types=True
"""Checks UTF-8. Each byte is judged by the three before it, so the compiler can use vectors."""

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tokmill.engine.layout import BytePtr, Size, u8
from cython.cimports.tokmill.engine.validity import SPAN, WINDOW


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_owed(window: BytePtr) -> u8:
    """Whether the character that these three bytes end in has more to come."""
    return (window[0] >= 0xF0) | (window[1] >= 0xE0) | (window[2] >= 0xC0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_wrong(window: BytePtr) -> u8:
    """Of the fourth byte. Overlong forms, surrogates and codes past 10FFFF show within two bytes."""
    before, byte = window[2], window[3]
    too_low: u8 = (
        (before == 0xE0) & (byte < 0xA0) | (before == 0xF0) & (byte < 0x90) | (before & 0xFE == 0xC0)
    )
    too_high: u8 = (before == 0xED) & (byte >= 0xA0) | (before == 0xF4) & (byte >= 0x90) | (before > 0xF4)
    return _is_owed(window) ^ (byte & 0xC0 == 0x80) | too_low | too_high


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def valid_until(data: BytePtr, size: Size) -> Size:
    """Where the first malformed character starts, or `size`. It reads nothing outside the text."""
    padded = cython.declare(u8[WINDOW])
    start: Size = 0
    lane: Size
    while start <= size:
        window = data + start - 3
        if start == 0 or start + SPAN > size:
            memset(padded, 0, cython.sizeof(padded))
            first: Size = max(start - 3, 0)
            memcpy(padded + first - (start - 3), data + first, min(start + SPAN, size) - first)
            window = padded
        seen: u8 = 0
        for lane in range(WINDOW):
            seen |= window[lane]
        wrong: u8 = 0
        if seen >= 0x80:
            for lane in range(SPAN):
                wrong |= _is_wrong(window + lane)
        if wrong:
            return _start_of_fault(data, window, start)
        start += SPAN
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _start_of_fault(data: BytePtr, window: BytePtr, position: Size) -> Size:
    while not _is_wrong(window):
        window, position = window + 1, position + 1
    if _is_owed(window):
        position -= 1
        while data[position] < 0xC0:
            position -= 1
    return position
