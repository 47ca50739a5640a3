# cython: infer_types=True
"""Finds places where text can be cut without changing an id, by table lookups alone."""

from collections.abc import Sequence
from typing import Any

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.cutter import CUT_BEFORE_FIRST, CUT_BETWEEN, SAME_WORD, UNBOUND
from cython.cimports.tokmill.engine.intrinsics import bits_at, char_at, char_before, load16, mixed_char_at
from cython.cimports.tokmill.engine.joins import Joins, pair_bit
from cython.cimports.tokmill.engine.layout import (
    CODE_POINTS,
    BytePtr,
    Piece,
    PiecePtr,
    Size,
    U16Ptr,
    U32Ptr,
    u8,
    u16,
    u32,
)
from cython.cimports.tokmill.engine.scan import Bits, Positions, list_bits
from cython.cimports.tokmill.engine.trie import Keys

from tokmill.engine.verdicts import BEFORE, BREAK, INSIDE

# Characters from here on are in class 0, beside which there are no cuts.
CLASSIFIED = cython.declare(u32, 0x20000)


def classify(tables: Sequence[CharTable], landmarks: str) -> tuple[Memory, list[int]]:
    """Groups the characters that nothing tells apart. Returns their classes, and one member of each."""
    memory: Memory = Memory(CODE_POINTS)
    classes = memory.buffer.data
    memset(classes, 1, CLASSIFIED)
    distinctions = CharTable().paint([(0, 0x7F)], 1)
    for kind, landmark in enumerate(landmarks, 2):
        distinctions.paint([(ord(landmark), ord(landmark))], kind)
    table: CharTable
    char: u32
    for table in (*tables, distinctions):
        renumbering: Memory = Memory(1 << 16)
        numbers = renumbering.buffer.data
        members: list[int] = []
        for char in range(CLASSIFIED):
            number = numbers + (classes[char] << 8 | table.kinds[char])
            if number[0] == 0 and classes[char] and len(members) < 255:
                members.append(char)
                number[0] = len(members)
            classes[char] = number[0]
    return memory, members


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mark(
    by_class: BytePtr, classes: BytePtr, char_pairs: BytePtr, left: u32, right: u32, image: u32, spanned: u32
) -> u8:
    """`image` is what the model sees for `right`. `spanned` is 1 if a token spans the two bytes that meet."""
    bit = pair_bit(left, image)
    spanned |= cython.cast(U32Ptr, char_pairs)[bit >> 5] >> (bit & 31) & 1
    return by_class[(classes[left] << 9) + (classes[right] << 1) + spanned]


@cython.final
@cython.cclass
class Cutter:
    """`rules` are CutRules. With `joins`, it also cuts at the gaps whose verdict is among `inner`."""

    def __init__(self, rules: Any, joins: Joins | None, inner: tuple[int, ...]) -> None:
        self.classes, self.space_image = rules.classes, rules.space_image
        self.joins = Joins(Keys(()), unknown=0) if joins is None else joins
        lead: bytes = rules.lead.encode()
        self.lead, self.lead_size = int.from_bytes(lead, "little"), len(lead)
        # By two classes, and by whether a token spans the two characters.
        self.by_class = Memory((len(rules.members) + 1) << 9)
        by_class = self.by_class.buffer.data
        memset(by_class, 1 << UNBOUND, self.by_class.buffer.size)
        row: Size
        column: Size
        for row, first in enumerate(rules.members, 1):
            for column, second in enumerate(rules.members, 1):
                found = rules.verdict(first, second)
                mark: u8 = (
                    (found & ~BEFORE == BREAK) << CUT_BETWEEN
                    | bool(found & BEFORE) << CUT_BEFORE_FIRST
                    | (not rules.binds(first, second)) << UNBOUND
                    | (found & ~BEFORE == INSIDE) << SAME_WORD
                )
                by_class[row << 9 | column << 1] = by_class[row << 9 | column << 1 | 1] = mark
                if joins is not None and found & ~BEFORE in inner:
                    image = self.space_image if second == 0x20 else second
                    if joins.strangeness[first] + joins.strangeness[image] < 2:
                        by_class[row << 9 | column << 1] |= 1 << CUT_BETWEEN
        # By two bytes: their mark if both are ASCII, and otherwise whether a token spans them.
        self.by_bytes = Memory(1 << 16)
        by_bytes, byte_pairs = self.by_bytes.buffer.data, self.joins.byte_pairs.buffer.data
        memcpy(by_bytes, byte_pairs, 1 << 16)
        image_start: u32 = chr(self.space_image).encode()[0]
        left: u32
        right: u32
        for left in range(0x100):
            # A byte-level token that ends inside a space's image spans the gap before that space.
            by_bytes[0x20 << 8 | left] |= byte_pairs[image_start << 8 | left]
        for right in range(0x80):
            for left in range(0x80):
                by_bytes[right << 8 | left] = _mark(
                    by_class,
                    self.classes.buffer.data,
                    self.joins.char_pairs.buffer.data,
                    left,
                    right,
                    self.space_image if right == 0x20 else right,
                    by_bytes[right << 8 | left],
                )

    def cuts_between(self, left: str, right: str, words: bool) -> bool:
        """Whether it cuts between these characters whatever surrounds them; with `words`, not inside one."""
        text: bytes = (left + right).encode()
        memory: Memory = Memory(len(text))
        memcpy(memory.buffer.data, cython.cast(BytePtr, text), len(text))
        piece = Piece(memory.buffer.data, len(text), cython.NULL, 0, False, False)
        marks = cython.declare(u8[64])
        cuts = cython.declare(u16[32])
        return self.find(cython.address(piece), 1, 1, marks, cuts) == 1 and not (
            words and marks[1] >> SAME_WORD & 1
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def mark_beyond_ascii(self, data: BytePtr, start: Size, count: Size, marks: BytePtr) -> cython.void:
        """Marks the gap before each character that is not ASCII, or follows one that is not."""
        bits = cython.declare(Bits)
        positions = cython.declare(Positions)
        text = data + start
        index: Size
        for index in range((count + 15) >> 4):
            high = bits_at(text + 16 * index, 7)
            bits[index] = high & bits_at(text + 16 * index, 6) | ~high & bits_at(text + 16 * index - 1, 7)
        by_class, classes = self.by_class.buffer.data, self.classes.buffer.data
        char_pairs, space_image = self.joins.char_pairs.buffer.data, self.space_image
        # The character before one that is listed is either ASCII or the one listed before it.
        listed = char_at(data + char_before(data, start))
        for position in positions[: list_bits(bits, count, positions)]:
            at = text + position
            before: u32 = (at - 1)[0]
            left = before ^ (before ^ listed) & cython.cast(cython.schar, before) >> 7
            listed = mixed_char_at(at)
            image = listed ^ (space_image ^ 0x20) & -cython.cast(u32, listed == 0x20)
            marks[position] = _mark(by_class, classes, char_pairs, left, listed, image, marks[position])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, piece: PiecePtr, start: Size, count: Size, marks: BytePtr, cuts: U16Ptr) -> Size:
        """Marks `count` positions from `start`, which is at least 1, and returns how many are cuts.

        Both `marks` and `cuts` count from the byte before `start`, whose own mark stays as it is.
        """
        bits = cython.declare(Bits)
        data, by_bytes = piece.data + start - 1, self.by_bytes.buffer.data
        # The next mark is needed too, since it may ask for a cut before its first character.
        marked: Size = min(count + 1, piece.size - start)
        beyond_ascii: u32 = data[marked] >> 7
        index: Size
        lane: Size
        for index in range((marked + 15) >> 4):
            beyond_ascii |= bits_at(data + 16 * index, 7)
            for lane in range(16):
                marks[16 * index + lane + 1] = by_bytes[load16(data + 16 * index + lane)]
        if beyond_ascii and not piece.ascii:
            self.mark_beyond_ascii(piece.data, start, marked, marks + 1)
        if start == 1 and marks[1] >> CUT_BEFORE_FIRST & 1:
            # There is no cutting before the first character, where a prefix may yet appear.
            marks[1] = 1 << UNBOUND
        marks[marked + 1] = 0
        for index in range((count + 16) >> 4):
            at = marks + 16 * index
            bits[index] = bits_at(at, CUT_BETWEEN) | bits_at(at + 1, CUT_BEFORE_FIRST)
        bits[0] &= 0xFFFE
        return list_bits(bits, count + 1, cuts)
