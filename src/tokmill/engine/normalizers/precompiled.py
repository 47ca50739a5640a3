# cython: infer_types=True
"""SentencePiece's normalizer: at each position, the longest rule of a character map.

The map is a 32-bit size, a Darts-clone double array of that size, then the replacements, each ending in NUL.
"""

from collections.abc import Sequence
from functools import lru_cache

import cython
from cython.cimports.libc.string import memcpy, strlen
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    CODE_POINTS,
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
from cython.cimports.tokmill.engine.normalizers.sparse import Changes, SparseRewriter
from cython.cimports.tokmill.engine.stage import Rewriter
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.engine.char_table import singles
from tokmill.errors import LoadError

IS_VALUE = cython.declare(u32, 0x80000000)
HAS_VALUE = cython.declare(u32, 0x100)
# A character may be a rule by itself, or a later part of one.
A_RULE = cython.declare(u8, 1)
IN_RULE = cython.declare(u8, 2)
# The usual maps need some thousands.
MOST_STEPS = cython.declare(Size, 500_000)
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
class _Rules:
    """A map that has been read. Stages share it."""

    memory: Memory
    units: U32Ptr
    unit_count: u32
    texts: BytePtr
    texts_size: u32
    verbatim: Trie
    steps_left: Size
    ascii_only_starts: Flag
    changes: Changes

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
        flagged: CharTable = CharTable()
        self.ascii_only_starts = self.flag_rule_chars(flagged.kinds)
        if not self.ascii_only_starts:
            flagged.paint([(0, CODE_POINTS)], IN_RULE)
        flagged.paint(singles([ord(symbol[0]) for symbol in verbatim if symbol]), IN_RULE)
        images = [None if flagged.kinds[byte] == IN_RULE else self.image_of(byte) for byte in range(0x80)]
        self.changes = Changes(flagged, images)

    @cython.cfunc
    @cython.exceptval(-1)
    def flag_rule_chars(self, kinds: BytePtr) -> Flag:
        """Flags each character that is a rule by itself, or comes later in one.

        Returns False if it gives up, because ASCII comes later in a rule or the map is too tangled.
        """
        # 1 for what may be the base of a node with children, which spares a search at each leaf.
        memory: Memory = Memory(self.unit_count)
        waiting = memory.buffer.data
        index: u32
        for index in range(self.unit_count):
            label = self.units[index] & (IS_VALUE | 0xFF)
            if 0 < label <= 0xFF and index ^ label < self.unit_count:
                waiting[index ^ label] = 1
        self.steps_left = MOST_STEPS
        bases: list = []
        self.flag_chars_from(_offset(self.units[0]), 0, 0, A_RULE, kinds, waiting, bases)
        while bases:
            self.flag_chars_from(bases.pop(), 0, 0, IN_RULE, kinds, waiting, bases)
        return self.steps_left > 0 and IN_RULE not in kinds[:0x80]

    @cython.cfunc
    @cython.exceptval(-1)
    def flag_chars_from(
        self, base: u32, char: u32, missing: Size, kind: u8, kinds: BytePtr, waiting: BytePtr, bases: list
    ) -> Status:
        """Follows one character, unread or with `missing` bytes to go, and notes where rules go on."""
        byte: u32
        self.steps_left -= 1
        for byte in range(0x80 if missing else 1, 0xC0 if missing else 0xF5):
            child = base ^ byte
            if (
                child >= self.unit_count
                or self.units[child] & (IS_VALUE | 0xFF) != byte
                or self.steps_left <= 0
            ):
                continue
            remaining: Size = missing - 1 if missing else char_size(byte) - 1
            code: u32 = (
                char << 6 | byte & 0x3F if missing else byte & 0x3F >> remaining if remaining else byte
            )
            below = child ^ _offset(self.units[child])
            if remaining:
                self.flag_chars_from(below, code, remaining, kind, kinds, waiting, bases)
                continue
            if code < CODE_POINTS and (kind == IN_RULE or self.units[child] & HAS_VALUE):
                kinds[code] = kind
            if below < self.unit_count and waiting[below]:
                waiting[below] = 0
                bases.append(below)

    @cython.cfunc
    def image_of(self, byte: u8) -> object:
        """What an ASCII character becomes by itself, or None if that is not one ASCII character."""
        text = cython.declare(BytePtr)
        if not self.longest_rule(cython.address(byte), 1, cython.address(text)):
            return byte
        return text[0] if text[0] and not text[1] else None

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


# Each `add_tokens` lays out new stages, and reading a map takes half a millisecond.
_read_rules = lru_cache(maxsize=4)(_Rules)


@cython.final
@cython.cclass
class Precompiled(SparseRewriter):
    rules: _Rules

    def __init__(self, charsmap: bytes, verbatim: Sequence[str]) -> None:
        self.rules = _read_rules(charsmap, tuple(verbatim))
        super().__init__(self.rules.changes, looks_back=True)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        data, size = piece.data + start, piece.size - start
        text = cython.declare(BytePtr)
        symbol = cython.declare(u32)
        length: Size = 0
        if self.rules.verbatim is not None:
            length = self.rules.verbatim.longest(ROOT, data, size, cython.address(symbol))
        if not length and (length := self.rules.longest_rule(data, size, cython.address(text))):
            self.put(work, piece, start, start + length, text, strlen(cython.cast(cython.p_char, text)))
            return start + length
        end = start + (length or char_size(data[0]))
        self.keep(work, piece, start, end)
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish(self, work: WorkPtr, piece: PiecePtr) -> Status:
        # A text whose first character was deleted still gets its prefix.
        if piece.head and not work.scratch[self.depth].head:
            work.scratch[self.depth].head = 1
        Rewriter.finish(self, work, piece)

    def is_local(self) -> bool:
        return self.rules.ascii_only_starts and self.rules.verbatim is None
