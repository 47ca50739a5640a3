"""Loops over flat ids that NumPy would need several passes for, or Python an object for each id."""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.data.layout import CharPtr, FlatIds, RawIds, Starts
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u32


def frame(ids: RawIds, starts: Starts, before: bytes, after: bytes) -> bytes:
    """Puts `before` and `after` around each document. Everything here is in bytes, `starts` too."""
    documents: Size = len(starts) - 1
    head: CharPtr = before
    tail: CharPtr = after
    head_size: Size = len(before)
    tail_size: Size = len(after)
    framed: bytes = PyBytes_FromStringAndSize(cython.NULL, len(ids) + documents * (head_size + tail_size))
    out: CharPtr = framed
    index: Size
    with cython.nogil:
        for index in range(documents):
            size: Size = starts[index + 1] - starts[index]
            memcpy(out, head, head_size)
            if size:
                memcpy(out + head_size, cython.address(ids[starts[index]]), size)
            memcpy(out + head_size + size, tail, tail_size)
            out += head_size + size + tail_size
    return framed


def json_lines(ids: FlatIds, starts: Starts) -> bytes:
    """Writes each document's ids as a JSON array on a line, spaced as `json.dumps` does."""
    documents: Size = len(starts) - 1
    size: Size = 0
    index: Size
    at: Size
    with cython.nogil:
        for at in range(ids.shape[0]):
            size += count_digits(ids[at]) + 2
        for index in range(documents):
            size += 1 if starts[index + 1] > starts[index] else 3
    lines: bytes = PyBytes_FromStringAndSize(cython.NULL, size)
    out: CharPtr = lines
    with cython.nogil:
        for index in range(documents):
            out[0] = ord("[")
            out += 1
            for at in range(starts[index], starts[index + 1]):
                out = write_number(out, ids[at])
                memcpy(out, b", ", 2)
                out += 2
            if starts[index + 1] > starts[index]:
                out -= 2
            memcpy(out, b"]\n", 2)
            out += 2
    return lines


def ids_of_line(line: bytes) -> memoryview | None:
    """Reads a JSON array of ids as `json_lines` writes it, with or without the spaces. Else gives None."""
    if not line.startswith(b"["):
        return None
    # An id takes at least two bytes of the line, and the zero that ends every `bytes` stops each scan.
    packed: bytes = PyBytes_FromStringAndSize(cython.NULL, len(line) // 2 * cython.sizeof(u32))
    out: U32Ptr = cython.cast(U32Ptr, cython.cast(CharPtr, packed))
    start: CharPtr = line
    at: CharPtr = start + 1
    count: Size = 0
    while True:
        first: CharPtr = at
        number: u32 = 0
        while ord("0") <= at[0] <= ord("9"):
            number = number * 10 + at[0] - ord("0")
            at += 1
        # This refuses no digits, a leading zero, and a number that may have wrapped round.
        if at - first != count_digits(number) or at - first > 9:
            return None
        out[count] = number
        count += 1
        if at[0] != ord(","):
            break
        at += 2 if at[1] == ord(" ") else 1
    return memoryview(packed).cast("i")[:count] if at[0] == ord("]") and at + 1 - start == len(line) else None


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def count_digits(number: u32) -> cython.int:
    """Ids are below 2 ** 24, so they have at most eight."""
    low: cython.int = (number >= 10) + (number >= 100) + (number >= 1000) + (number >= 10_000)
    return 1 + low + (number >= 100_000) + (number >= 1_000_000) + (number >= 10_000_000)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def write_number(out: CharPtr, number: u32) -> CharPtr:
    digits: cython.int = count_digits(number)
    place: cython.int
    for place in range(digits - 1, -1, -1):
        out[place] = ord("0") + number % 10
        number //= 10
    return out + digits
