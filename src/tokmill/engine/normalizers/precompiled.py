# cython: infer_types=True
"""SentencePiece's normalizer: at each position, the longest rule of a character map.

The map is a 32-bit size, a Darts-clone double array of that size, then the replacements, each ending in NUL.
"""

from collections.abc import Sequence

import cython
from cython.cimports.libc.string import memcpy, strlen
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Status,
    U32Ptr,
    WorkPtr,
    u8,
    u32,
)
from cython.cimports.tokmill.engine.stage import Rewriter
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.errors import LoadError

IS_VALUE = cython.declare(u32, 0x80000000)
HAS_VALUE = cython.declare(u32, 0x100)
# Real rules are a few characters long. The bound keeps a map with a cycle from taking quadratic time.
LONGEST_RULE = cython.declare(Size, 256)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _offset(unit: u32) -> u32:
    return unit >> 10 << ((unit & 0x200) >> 6)


@cython.final
@cython.cclass
class Precompiled(Rewriter):
    memory: Memory
    units: U32Ptr
    unit_count: u32
    texts: BytePtr
    texts_size: u32
    verbatim: Trie
    images: u8[256]
    ascii_only_starts: Flag

    def __init__(self, charsmap: bytes, verbatim: Sequence[str]) -> None:
        array_size = int.from_bytes(charsmap[:4], "little")
        if array_size == 0 or array_size % 4 or array_size + 4 > len(charsmap):
            raise LoadError("the Precompiled normalizer's precompiled_charsmap is cut short or malformed")
        try:
            charsmap[4 + array_size :].decode()
        except UnicodeDecodeError:
            raise LoadError("the replacements in precompiled_charsmap are not UTF-8") from None
        self.memory = Memory(len(charsmap))
        memcpy(self.memory.buffer.data, cython.cast(BytePtr, charsmap) + 4, len(charsmap) - 4)
        self.units, self.unit_count = cython.cast(U32Ptr, self.memory.buffer.data), array_size // 4
        self.texts, self.texts_size = (
            self.memory.buffer.data + self.unit_count * 4,
            len(charsmap) - 4 - array_size,
        )
        self.verbatim = Trie(Keys([(symbol, 0) for symbol in verbatim])) if verbatim else None
        self.ascii_only_starts = self.no_rule_goes_on_with_ascii()
        self.find_images({symbol[:1] for symbol in verbatim})

    @cython.cfunc
    @cython.exceptval(-1)
    def no_rule_goes_on_with_ascii(self) -> Flag:
        """Looks at every unit, reachable or not, which can only err towards False."""
        is_base: Memory = Memory(self.unit_count)
        index: u32
        for index in range(1, self.unit_count):
            base = index ^ _offset(self.units[index])
            if not self.units[index] & IS_VALUE and base != index and base < self.unit_count:
                is_base.buffer.data[base] = True
        for index in range(1, self.unit_count):
            label = self.units[index] & (IS_VALUE | 0xFF)
            if 0 < label < 0x80 and index ^ label < self.unit_count and is_base.buffer.data[index ^ label]:
                return False
        return True

    @cython.cfunc
    @cython.exceptval(-1)
    def find_images(self, verbatim_starts: set) -> Status:
        """The ASCII characters that become one ASCII character whenever ASCII follows."""
        text = cython.declare(BytePtr)
        char = cython.declare(u8[2])
        char[1] = 0
        for byte in range(256):
            self.images[byte] = 0x80
            if byte < 0x80 and self.ascii_only_starts and chr(byte) not in verbatim_starts:
                char[0] = byte
                if not self.longest_rule(char, 1, cython.address(text)):
                    self.images[byte] = byte
                elif text[0] and not text[1]:
                    self.images[byte] = text[0]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def longest_rule(self, data: BytePtr, size: Size, text: cython.pointer[BytePtr]) -> Size:
        """How many bytes it replaces, or 0. Every index is checked, so a malformed map only matches less."""
        base = _offset(self.units[0])
        length: Size = 0
        index: Size
        for index in range(min(size, LONGEST_RULE)):
            child = base ^ data[index]
            if (
                child >= self.unit_count
                or self.units[child] & (IS_VALUE | 0xFF) != data[index]
                or not data[index]
            ):
                break
            base = child ^ _offset(self.units[child])
            if self.units[child] & HAS_VALUE and base < self.unit_count:
                start = self.units[base] & ~IS_VALUE
                whole: Flag = index + 1 == size or data[index + 1] & 0xC0 != 0x80
                if whole and start < self.texts_size and self.texts[start] & 0xC0 != 0x80:
                    length, text[0] = index + 1, self.texts + start
        return length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        scratch = cython.address(work.scratch[self.depth])
        data, size = piece.data, piece.size
        text = cython.declare(BytePtr)
        symbol = cython.declare(u32)
        position: Size = 0
        done: Size = 0
        self.begin(work, piece)
        while position < size:
            if self.images[data[position]] < 0x80 and data[position + 1] < 0x80:
                self.keep(work, piece, done, position)
                done = position = self.keep_plain_run(work, piece, position)
                if position == size:
                    break
            if self.verbatim is not None:
                length = self.verbatim.longest(ROOT, data + position, size - position, cython.address(symbol))
                if length:
                    position += length
                    continue
            length = self.longest_rule(data + position, size - position, cython.address(text))
            if length:
                self.keep(work, piece, done, position)
                done = position + length
                self.put(work, piece, position, done, text, strlen(cython.cast(cython.p_char, text)))
            position += length or char_size(data[position])
        self.keep(work, piece, done, size)
        if piece.head and not scratch.head:
            # A text whose first character was deleted still gets its prefix.
            scratch.head = 1
        self.finish(work, piece)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def keep_plain_run(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        """Maps ASCII, but gives its last character back where that may start a rule with what follows."""
        scratch = cython.address(work.scratch[self.depth])
        end = self.keep_ascii(work, piece, start, self.images)
        if end == piece.size or piece.data[end] < 0x80:
            return end
        scratch.text.size -= 1
        scratch.head = min(scratch.head, scratch.text.size)
        if piece.origins:
            scratch.origins.size -= cython.sizeof(piece.origins[0])
        return end - 1

    def is_local(self) -> bool:
        return self.ascii_only_starts and self.verbatim is None
