"""The bytes of every id, laid out so that decoding a row is copying."""

import sys
from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.cpython.buffer import (
    PyBUF_RECORDS_RO,
    PyBuffer_Release,
    PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.cpython.sequence import PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.stdint import int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.tokmill.engine.decoding.table import ABSENT, IGNORED_ID, ORDINARY, SPECIAL, STRIDE, Entry
from cython.cimports.tokmill.engine.intrinsics import prefetch, untrack

from tokmill.engine.decoding.edits import CLEAN_UP

_BYTE_ORDERS = b"@=<" if sys.byteorder == "little" else b"@=>"
_CLEAN_UP = cython.declare(list, [(old.encode(), new.encode()) for old, new in CLEAN_UP])


def refuse(token_id: int) -> None:
    raise ValueError(f"cannot decode the id {token_id}: of negative ids, only {IGNORED_ID} is skipped")


@cython.cfunc
def allocate(size: cython.size_t) -> cython.p_void:
    memory = PyMem_Malloc(size)
    if not memory:
        raise MemoryError
    return memory


@cython.cfunc
def write(
    text: bytearray, end: cython.Py_ssize_t, source: cython.p_char, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Appends at `end`, doubling the text's room when it runs out, and returns the new end."""
    if end + size > len(text):
        text.extend(bytes(end + size + 256))
    memcpy(cython.cast(cython.p_char, text) + end, source, size)
    return end + size


class Row:
    """The ids of one row that have text. Reused within one call."""

    def __cinit__(self) -> None:
        self.ids, self.count, self.capacity = cython.NULL, 0, 0

    def __dealloc__(self) -> None:
        PyMem_Free(self.ids)

    def reserve(self, capacity: cython.Py_ssize_t) -> None:
        if capacity > self.capacity:
            ids = cython.cast(cython.pointer[uint32_t], allocate(capacity * cython.sizeof(uint32_t)))
            PyMem_Free(self.ids)
            self.ids, self.capacity = ids, capacity


class Table:
    """Threads share it. Only `texts` changes once it is built."""

    def __init__(self, tokens: list, special_ids: Iterable[int], chain: Any) -> None:
        self.tokens, self.bound = tokens, len(tokens)
        self.texts: list = []
        self.edit_by_position = [edits.apply for by_last in chain.token_edits for edits in by_last]
        self.spell = chain.spelling.spell
        self.errors = chain.spelling.errors.encode()
        self.marks_first, self.marks_last = chain.marks_first, chain.marks_last
        self.kinds = cython.cast(cython.pointer[uint8_t], calloc(self.bound + 1, 1))
        self.entries = cython.cast(cython.pointer[Entry], calloc(self.bound + 1, cython.sizeof(Entry)))
        if not self.kinds or not self.entries:
            raise MemoryError
        self.fill(bool(chain.token_steps))
        for token_id in special_ids:
            self.kinds[token_id] = SPECIAL

    def __dealloc__(self) -> None:
        free(self.kinds)
        free(self.entries)

    def fill(self, edited: cython.bint) -> None:
        edit = self.edit_by_position[0]
        pieces: bytearray = bytearray()
        end: cython.Py_ssize_t = 0
        token_id: cython.Py_ssize_t
        for token_id, token in enumerate(self.tokens):
            if token is None:
                continue
            piece: bytes = self.spell(edit(token) if edited else token)
            if end + len(piece) >= 1 << 31:
                raise ValueError("the decoder makes more than 2 GiB of text from the vocabulary")
            self.kinds[token_id] = ORDINARY
            self.entries[token_id] = Entry(start=end, size=len(piece))
            end = write(pieces, end, piece, len(piece))
        self.pieces = bytes(pieces[:end]) + bytes(STRIDE)

    def kept_texts(self) -> list:
        """By id, where streams keep the str of each ordinary token whose bytes are whole characters."""
        if not self.texts:
            self.texts = [None] * len(self.tokens)
            untrack(self.texts)
        return self.texts

    def has_text(self, token_id: int64_t, skip_special: cython.bint) -> cython.bint:
        if cython.cast(uint64_t, token_id) < self.bound:
            return self.kinds[token_id] > (SPECIAL if skip_special else ABSENT)
        if token_id < 0 and token_id != IGNORED_ID:
            refuse(token_id)
        return False

    def piece(self, token_id: uint32_t, first: cython.bint, last: cython.bint) -> bytes:
        """The bytes of an id that has text, in that position."""
        if (first and self.marks_first) or (last and self.marks_last):
            return self.spell(self.edit_by_position[2 * first + last](self.tokens[token_id]))
        entry: Entry = self.entries[min(token_id, self.bound)]
        return cython.cast(cython.p_char, self.pieces)[entry.start : entry.start + entry.size]

    def tokens_of(self, ids: Any, skip_special: cython.bint) -> list:
        row: Row = Row.__new__(Row)
        self.read(ids, skip_special, row)
        return [self.tokens[row.ids[at]] for at in range(row.count)]

    def decode(self, ids: Any, skip_special: cython.bint, clean_up: cython.bint) -> str:
        row: Row = Row.__new__(Row)
        self.read(ids, skip_special, row)
        return self.join(row, clean_up)

    def decode_rows(self, rows: Any, skip_special: cython.bint, clean_up: cython.bint) -> list:
        row: Row = Row.__new__(Row)
        texts = []
        for ids in rows:
            self.read(ids, skip_special, row)
            texts.append(self.join(row, clean_up))
            PyErr_CheckSignals()
        return texts

    def read(self, ids: Any, skip_special: cython.bint, row: Row) -> None:
        if type(ids) is list or type(ids) is tuple:
            self.read_sequence(ids, skip_special, row)
        elif not (PyObject_CheckBuffer(ids) and self.read_buffer(ids, skip_special, row)):
            self.read_sequence(list(ids), skip_special, row)

    def read_sequence(self, ids: Any, skip_special: cython.bint, row: Row) -> None:
        length: cython.Py_ssize_t = PySequence_Fast_GET_SIZE(ids)
        row.reserve(length)
        count: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t = 0
        # An item's __index__ may shorten the list.
        while at < min(length, PySequence_Fast_GET_SIZE(ids)):
            token_id: cython.Py_ssize_t = cython.cast(object, PySequence_Fast_GET_ITEM(ids, at))
            if self.has_text(token_id, skip_special):
                prefetch(self.entries + token_id)
                row.ids[count] = token_id
                count += 1
            at += 1
        row.count = count

    def read_buffer(self, ids: Any, skip_special: cython.bint, row: Row) -> cython.bint:
        """Reads one dimension of integers in this machine's byte order, and nothing else."""
        view = cython.declare(cython.Py_buffer)
        PyObject_GetBuffer(ids, cython.address(view), PyBUF_RECORDS_RO)
        try:
            code: bytes = cython.cast(bytes, view.format).lstrip(_BYTE_ORDERS)
            if view.ndim != 1 or len(code) != 1 or code not in b"bhilqnBHILQN":
                return False
            signed: cython.bint = code.islower()
            stride: cython.Py_ssize_t = view.strides[0] if view.strides else view.itemsize
            row.reserve(view.shape[0])
            count: cython.Py_ssize_t = 0
            items = cython.cast(cython.p_char, view.buf)
            at: cython.Py_ssize_t
            for at in range(view.shape[0]):
                token_id: int64_t = integer_at(items + at * stride, view.itemsize, signed)
                if self.has_text(token_id, skip_special):
                    row.ids[count] = token_id
                    count += 1
            row.count = count
            return True
        finally:
            PyBuffer_Release(cython.address(view))

    def size_of(self, row: Row) -> cython.Py_ssize_t:
        """A loop this short keeps many loads under way, and the copying then finds all in the cache."""
        pieces: cython.p_char = self.pieces
        size: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        for at in range(row.count):
            entry: Entry = self.entries[row.ids[at]]
            prefetch(pieces + entry.start)
            size += entry.size
        return size

    def join(self, row: Row, clean_up: cython.bint) -> str:
        if not row.count:
            return ""
        start: cython.Py_ssize_t = self.marks_first or row.count == 1
        stop: cython.Py_ssize_t = max(row.count - self.marks_last, start)
        head: bytes = self.piece(row.ids[0], True, row.count == 1) if start else b""
        tail: bytes = self.piece(row.ids[stop], False, True) if stop < row.count else b""
        text = cython.cast(cython.p_char, allocate(len(head) + self.size_of(row) + len(tail) + STRIDE))
        try:
            memcpy(text, cython.cast(cython.p_char, head), len(head))
            end = copy_pieces(row.ids + start, stop - start, self.entries, self.pieces, text + len(head))
            memcpy(end, cython.cast(cython.p_char, tail), len(tail))
            size: cython.Py_ssize_t = end - text + len(tail)
            return PyUnicode_DecodeUTF8(text, clean(text, size) if clean_up else size, self.errors)
        finally:
            PyMem_Free(text)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def integer_at(place: cython.p_char, width: cython.Py_ssize_t, signed: cython.bint) -> int64_t:
    """An unsigned value too large for its signed twin comes back positive, and so past the vocabulary."""
    value = cython.declare(int64_t)
    if width == 8:
        memcpy(cython.address(value), place, 8)
    elif width == 4:
        word = cython.declare(int32_t)
        memcpy(cython.address(word), place, 4)
        value = word
    elif width == 2:
        half = cython.declare(int16_t)
        memcpy(cython.address(half), place, 2)
        value = half
    else:
        value = cython.cast(int8_t, place[0])
    if signed or value >= 0:
        return value
    return value + (cython.cast(int64_t, 1) << 8 * width) if width < 8 else 0x7FFFFFFF


@cython.cfunc
@cython.exceptval(check=False)
def copy_pieces(
    ids: cython.pointer[uint32_t],
    count: cython.Py_ssize_t,
    entries: cython.pointer[Entry],
    pieces: cython.p_char,
    out: cython.p_char,
) -> cython.p_char:
    for at in range(count):
        entry: Entry = entries[ids[at]]
        if entry.size <= STRIDE:
            memcpy(out, pieces + entry.start, STRIDE)
        else:
            memcpy(out, pieces + entry.start, entry.size)
        out += entry.size
    return out


@cython.cfunc
def clean(text: cython.p_char, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Applies CLEAN_UP in place and returns the new size. Its patterns are ASCII, so UTF-8 is no obstacle."""
    has_apostrophe: cython.bint = memchr(text, ord("'"), size) != cython.NULL
    old: bytes
    new: bytes
    for old, new in _CLEAN_UP:
        # Each pattern starts with a space, and has a rarer character to search for.
        rare: cython.Py_ssize_t = 2 if old[1] == ord("n") else 1
        if has_apostrophe or old[rare] != ord("'"):
            size = shrink(text, size, old, new, rare)
    return size


@cython.cfunc
def shrink(
    text: cython.p_char, size: cython.Py_ssize_t, old: bytes, new: bytes, rare: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """`str.replace` in place, where `new` is shorter than `old`."""
    pattern: cython.p_char = old
    length: cython.Py_ssize_t = len(old)
    read: cython.Py_ssize_t = 0
    written: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    while at + length <= size:
        found = cython.cast(cython.p_char, memchr(text + at + rare, pattern[rare], size - length - at + 1))
        if not found:
            break
        at = found - text - rare
        matched: cython.Py_ssize_t = 0
        while matched < length and text[at + matched] == pattern[matched]:
            matched += 1
        if matched < length:
            at += 1
            continue
        memmove(text + written, text + read, at - read)
        written += at - read
        memcpy(text + written, cython.cast(cython.p_char, new), len(new))
        written += len(new)
        read = at = at + length
    if read:
        memmove(text + written, text + read, size - read)
    return written + size - read
