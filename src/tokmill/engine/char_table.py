# cython: infer_types=True
"""Flat tables indexed by code point."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import cython
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.layout import CODE_POINTS, BytePtr, Size, U32Ptr, u8, u32
from cython.cimports.tokmill.engine.utf8 import append_text

from tokmill.engine import unicode

Ranges = Iterable[tuple[int, int]]


@cython.final
@cython.cclass
class CharTable:
    """One byte for each character, at first zero."""

    def __init__(self) -> None:
        self.memory = Memory(CODE_POINTS)
        self.kinds = self.memory.buffer.data

    def paint(self, ranges: Ranges, kind: u8, keep: u8 = 0) -> CharTable:
        """Gives inclusive ranges a kind. The bits in `keep` survive from their earlier kind."""
        first: Size
        last: Size
        char: Size
        kinds = self.kinds
        for first, last in ranges:
            for char in range(max(first, 0), min(last + 1, CODE_POINTS)):
                kinds[char] = kinds[char] & keep | kind
        return self

    def __getitem__(self, char: u32) -> int:
        return self.kinds[char % CODE_POINTS]


@cython.final
@cython.cclass
class Replacements:
    """Short texts by the character that they replace."""

    def __init__(self, mapping: dict[int, str]) -> None:
        self.index, self.texts = Memory(CODE_POINTS * cython.sizeof(u32)), Memory(1)
        texts = cython.address(self.texts.buffer)
        char: u32
        for char, text in mapping.items():
            start = texts.size
            cython.cast(U32Ptr, self.index.buffer.data)[char] = start
            room(texts, 1)
            texts.size += 1
            append_text(texts, text)
            texts.data[start] = texts.size - start - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get(self, char: u32) -> BytePtr:
        """A length byte, then that much UTF-8. The length is 0 for a character with no entry."""
        return self.texts.buffer.data + cython.cast(U32Ptr, self.index.buffer.data)[char]


def singles(chars: Iterable[int]) -> list[tuple[int, int]]:
    return [(char, char) for char in chars]


@cache
def members(name: str) -> CharTable:
    """1 for the characters of a set in `unicode.ranges`."""
    return CharTable().paint(unicode.ranges(name), 1)
