# cython: infer_types=True
"""Pads rows that are Python lists."""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Flag, Size


def padded_lists(rows: list, width: Size, filler: object, left: Flag) -> list[list]:
    result = []
    row: list
    for row in rows:
        padding = [filler] * (width - len(row))
        result.append(padding + row if left else row + padding)
    return result


def padded_array(rows: list, width: Size, filler: int64_t, left: Flag) -> Memory | None:
    """The rows as 64-bit numbers, or None if one is too long or holds anything but plain ints."""
    memory: Memory = Memory(len(rows) * width * cython.sizeof(int64_t))
    out = cython.cast(cython.pointer[int64_t], memory.buffer.data)
    row: list
    index: Size
    for row in rows:
        length: Size = len(row)
        if length > width:
            return None
        start: Size = width - length if left else 0
        for index in range(width):
            out[index] = filler
        for index in range(length):
            if type(row[index]) is not int:
                return None
            out[start + index] = row[index]
        out += width
    return memory
