# cython: infer_types=True
"""Reads a str in place as UTF-8. Python's own encoder would need the GIL, or leave a copy on the str."""

import cython
from cython.cimports.cpython.unicode import PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from cython.cimports.libc.stdint import uint16_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.intrinsics import is_ascii
from cython.cimports.tokmill.engine.layout import (
    BufferPtr,
    BytePtr,
    Size,
    Source,
    SourcePtr,
    Status,
    U32Ptr,
    u8,
    u32,
)
from cython.cimports.tokmill.engine.utf8 import Unit
from cython.cimports.tokmill.engine.validity import valid_until

STRIDE = cython.declare(Size, 1 << 14)


@cython.cfunc
def open_source(source: SourcePtr, text: object) -> Status:
    """Points `source` at a str, or at bytes of UTF-8. The caller keeps `text` alive."""
    if isinstance(text, str):
        source.data = cython.cast(BytePtr, PyUnicode_DATA(text))
        source.length = PyUnicode_GET_LENGTH(text)
        source.width = PyUnicode_KIND(text)
        source.ascii = is_ascii(text)
    elif isinstance(text, bytes):
        source.data, source.length, source.width, source.ascii = text, len(text), 0, False
    else:
        raise TypeError(f"a text must be a str, not {type(text).__name__}")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def unit_at(source: SourcePtr, position: Size) -> u32:
    if source.width == 2:
        return cython.cast(cython.pointer[uint16_t], source.data)[position]
    if source.width == 4:
        return cython.cast(U32Ptr, source.data)[position]
    return source.data[position]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def write_char(out: BytePtr, char: u32) -> Size:
    return _write_char(out, char)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_char(out: BytePtr, char: u32) -> Size:
    if char < 0x80:
        out[0] = char
        return 1
    if char < 0x800:
        out[0], out[1] = 0xC0 | char >> 6, 0x80 | char & 0x3F
        return 2
    if char < 0x10000:
        out[0], out[1], out[2] = 0xE0 | char >> 12, 0x80 | char >> 6 & 0x3F, 0x80 | char & 0x3F
        return 3
    out[0], out[1] = 0xF0 | char >> 18, 0x80 | char >> 12 & 0x3F
    out[2], out[3] = 0x80 | char >> 6 & 0x3F, 0x80 | char & 0x3F
    return 4


@cython.cfunc
@cython.nogil
def _append_units(buffer: BufferPtr, units: cython.pointer[Unit], start: Size, end: Size) -> Size:
    narrowed = cython.declare(u8[16])
    lane: Size
    while start < end:
        stop: Size = min(start + STRIDE, end)
        out = room(buffer, 4 * (stop - start))
        while start < stop:
            if start + 16 <= stop:
                seen: Unit = 0
                for lane in range(16):
                    seen |= units[start + lane]
                if seen < 0x80:
                    # A local array cannot overlap the text, which lets the compiler use vectors.
                    for lane in range(16):
                        narrowed[lane] = cython.cast(u8, units[start + lane])
                    memcpy(out, narrowed, 16)
                    out, start = out + 16, start + 16
                    continue
                if written := _write_group(out, units + start):
                    out, start = out + written, start + 16
                    continue
            group_end: Size = min(start + 16, stop)
            while start < group_end:
                char: u32 = units[start]
                if char >> 11 == 0xD800 >> 11:
                    return start
                out += _write_char(out, char)
                start += 1
        buffer.size = out - buffer.data
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_group(out: BytePtr, units: cython.pointer[Unit]) -> Size:
    """Writes 16 characters without a branch. Returns 0 if one is a surrogate or needs four bytes."""
    encoded = cython.declare(u32[16])
    unfit: u32 = 0
    lane: Size
    for lane in range(16):
        char: cython.int = units[lane]
        two: u32 = 2 << 24 | 0x80C0 | char >> 6 | (char & 0x3F) << 8
        three: u32 = 3 << 24 | 0x8080E0 | char >> 12 | (char >> 6 & 0x3F) << 8 | (char & 0x3F) << 16
        wide: u32 = two ^ (two ^ three) & -cython.cast(u32, char >= 0x800)
        encoded[lane] = wide ^ (wide ^ (1 << 24 | char)) & -cython.cast(u32, char < 0x80)
        unfit |= (char >> 11 == 0xD800 >> 11) | (char > 0xFFFF)
    if unfit:
        return 0
    size: Size = 0
    for lane in range(16):
        # The top byte is the length, and the next character overwrites it.
        memcpy(out + size, encoded + lane, 4)
        size += encoded[lane] >> 24
    return size


@cython.cfunc
@cython.nogil
def append_source(buffer: BufferPtr, source: SourcePtr, start: Size, end: Size) -> Size:
    """Appends a slice. Returns `end`, or the position of a lone surrogate or a malformed byte."""
    if source.ascii or source.width == 0:
        out = room(buffer, end - start)
        memcpy(out, source.data + start, end - start)
        buffer.size += end - start
        return end if source.ascii else start + valid_until(out, end - start)
    room(buffer, end - start)
    if source.width == 1:
        return _append_units[u8](buffer, source.data, start, end)
    if source.width == 2:
        return _append_units[uint16_t](buffer, cython.cast(cython.pointer[uint16_t], source.data), start, end)
    return _append_units[u32](buffer, cython.cast(U32Ptr, source.data), start, end)


@cython.cfunc
def append_text(buffer: BufferPtr, text: object) -> Status:
    source = cython.declare(Source)
    open_source(cython.address(source), text)
    if append_source(buffer, cython.address(source), 0, source.length) < source.length:
        raise ValueError(f"{text!r} is not valid Unicode")
