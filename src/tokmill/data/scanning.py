"""Checks UTF-8 and takes one field out of JSON Lines, without the GIL and without building a `str`.

A JSON library spends about as long on a row as the engine spends encoding it. This scanner only ever says
"here is the text" or "I don't know": whatever it does not accept goes to the standard parser.

Every block ends in a line feed, which no token can contain, so a scan stops there with no bounds check.
A function that skips something returns the place after it, or NULL.
"""

import cython
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memchr, memcmp, memcpy
from cython.cimports.tokmill.data.layout import BytePtrPtr, CharPtr, Scan, ScanPtr
from cython.cimports.tokmill.engine.intrinsics import load64
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, Size, SizePtr, u8, u64
from cython.cimports.tokmill.engine.utf8 import write_char
from cython.cimports.tokmill.engine.validity import valid_until

MAX_DEPTH = cython.declare(cython.int, 64)
# By the byte after a backslash: what the two stand for, or 0.
ESCAPED = cython.declare(u8[256])
for letter, meaning in zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True):
    ESCAPED[letter] = meaning


def is_utf8(text: bytes) -> bool:
    data: BytePtr = text
    size: Size = len(text)
    with cython.nogil:
        valid: Size = valid_until(data, size)
    return valid == size


def field_of_lines(block: bytes, field: bytes) -> list[bytes | None]:
    """Gives each line's string under the key `field`, or None for a line that needs a closer look."""
    if not block.endswith(b"\n"):
        raise ValueError("a block must end in a line feed")
    at: BytePtr = block
    scan: Scan = Scan(at + len(block), cython.NULL, 0, field, len(field))
    lines: Size = count_lines(at, scan.end)
    line: Size
    # Unescaping never makes a string longer, so the texts fit in the size of the block.
    lengths = cython.cast(SizePtr, malloc(lines * cython.sizeof(Size) + len(block)))
    if not lengths:
        raise MemoryError
    text: BytePtr = cython.cast(BytePtr, lengths + lines)
    scan.out = text
    try:
        with cython.nogil:
            for line in range(lines):
                row_start: BytePtr = scan.out
                after: BytePtr = read_row(at, cython.address(scan))
                lengths[line] = scan.out - row_start if after else -1
                if not after:
                    scan.out = row_start
                at = after if after else next_line(at, scan.end)
        texts: list = [None] * lines
        for line in range(lines):
            if lengths[line] >= 0:
                texts[line] = text[: lengths[line]]
                text += lengths[line]
        return texts
    finally:
        free(lengths)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def next_line(at: BytePtr, end: BytePtr) -> BytePtr:
    return cython.cast(BytePtr, memchr(at, ord("\n"), end - at)) + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def count_lines(at: BytePtr, end: BytePtr) -> Size:
    lines: Size = 0
    while at < end:
        at = next_line(at, end)
        lines += 1
    return lines


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_row(at: BytePtr, scan: ScanPtr) -> BytePtr:
    """Accepts a line that is one object in which the field occurs once, as a string."""
    found: cython.int = 0
    at = skip_spaces(at)
    if at[0] != ord("{"):
        return cython.NULL
    while True:
        at = read_key(at + 1, scan)
        if not at:
            return cython.NULL
        wanted: Flag = scan.length == scan.width and memcmp(scan.out, scan.field, scan.width) == 0
        at = read_string(at, scan) if wanted else skip_value(at, scan, 0)
        if not at:
            return cython.NULL
        if wanted:
            scan.out += scan.length
            found += 1
        at = skip_spaces(at)
        if at[0] != ord(","):
            break
    if at[0] != ord("}") or found != 1:
        return cython.NULL
    at = skip_spaces(at + 1)
    return at + 1 if at[0] == ord("\n") else cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_key(at: BytePtr, scan: ScanPtr) -> BytePtr:
    at = read_string(skip_spaces(at), scan)
    if not at:
        return cython.NULL
    at = skip_spaces(at)
    return skip_spaces(at + 1) if at[0] == ord(":") else cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_value(at: BytePtr, scan: ScanPtr, depth: cython.int) -> BytePtr:
    if at[0] == ord('"'):
        return read_string(at, scan)
    if at[0] == ord("t"):
        return skip_literal(at, b"true")
    if at[0] == ord("f"):
        return skip_literal(at, b"false")
    if at[0] == ord("n"):
        return skip_literal(at, b"null")
    if at[0] != ord("{") and at[0] != ord("["):
        return skip_number(at)
    closer: u8 = ord("}") if at[0] == ord("{") else ord("]")
    if skip_spaces(at + 1)[0] == closer:
        return skip_spaces(at + 1) + 1
    while depth < MAX_DEPTH:
        at = read_key(at + 1, scan) if closer == ord("}") else skip_spaces(at + 1)
        if at:
            at = skip_value(at, scan, depth + 1)
        if not at:
            break
        at = skip_spaces(at)
        if at[0] != ord(","):
            return at + 1 if at[0] == closer else cython.NULL
    return cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_literal(at: BytePtr, literal: CharPtr) -> BytePtr:
    while literal[0] and at[0] == literal[0]:
        at += 1
        literal += 1
    return cython.NULL if literal[0] else at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_number(at: BytePtr) -> BytePtr:
    at += at[0] == ord("-")
    at = at + 1 if at[0] == ord("0") else skip_digits(at)
    if at and at[0] == ord("."):
        at = skip_digits(at + 1)
    if at and at[0] in b"eE":
        at = skip_digits(at + 2 if at[1] in b"+-" else at + 1)
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def skip_digits(start: BytePtr) -> BytePtr:
    at: BytePtr = start
    while ord("0") <= at[0] <= ord("9"):
        at += 1
    return at if at > start else cython.NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def skip_spaces(at: BytePtr) -> BytePtr:
    while at[0] in b" \t":
        at += 1
    return at


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_string(at: BytePtr, scan: ScanPtr) -> BytePtr:
    if at[0] != ord('"'):
        return cython.NULL
    at += 1
    out: BytePtr = scan.out
    end: BytePtr = scan.end
    while True:
        while end - at >= 8:
            memcpy(out, at, 8)
            marks: u64 = unusual_bytes(load64(at))
            if marks:
                # The lowest mark is a power of two, so the product shifts that byte's index to the top.
                plain: u64 = (((marks & -marks) >> 7) * cython.cast(u64, 0x0001020304050607)) >> 56
                at += plain
                out += plain
                break
            at += 8
            out += 8
        if at[0] == ord("\\") and ESCAPED[at[1]]:
            out[0] = ESCAPED[at[1]]
            at += 2
            out += 1
        elif at[0] == ord("\\"):
            at = unescape_code(at + 1, cython.address(out))
            if not at:
                return cython.NULL
        elif at[0] == ord('"'):
            scan.length = out - scan.out
            return at + 1 if valid_until(scan.out, scan.length) == scan.length else cython.NULL
        elif at[0] < 0x20:
            return cython.NULL
        else:
            out[0] = at[0]
            at += 1
            out += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def unescape_code(at: BytePtr, out: BytePtrPtr) -> BytePtr:
    if at[0] != ord("u"):
        return cython.NULL
    code: cython.int = read_hex(at + 1)
    if 0xD800 <= code < 0xDC00 and at[5] == ord("\\") and at[6] == ord("u"):
        low: cython.int = read_hex(at + 7)
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00) if 0xDC00 <= low < 0xE000 else -1
        at += 6
    if code < 0 or 0xD800 <= code < 0xE000:
        return cython.NULL
    out[0] += write_char(out[0], code)
    return at + 5


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def read_hex(at: BytePtr) -> cython.int:
    code: cython.int = 0
    index: cython.int
    for index in range(4):
        if not (ord("0") <= at[index] <= ord("9") or ord("a") <= at[index] | 0x20 <= ord("f")):
            return -1
        code = code * 16 + (at[index] & 15) + 9 * (at[index] >> 6)
    return code


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def unusual_bytes(word: u64) -> u64:
    """Sets the high bit of the first quote, backslash or control byte, and of none before it."""
    quotes: u64 = (word ^ repeated(ord('"'))) - repeated(1)
    backslashes: u64 = (word ^ repeated(ord("\\"))) - repeated(1)
    return (quotes | backslashes | (word - repeated(0x20))) & ~word & repeated(0x80)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def repeated(byte: u64) -> u64:
    return byte * cython.cast(u64, 0x0101010101010101)
