# cython: infer_types=True
"""Finds places where text can be cut without changing an id, by table lookups alone."""

from collections.abc import Callable, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, uint16_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.cutter import (
    BEFORE_FIRST,
    BETWEEN,
    BETWEEN_IF_NO_TOKEN_SPANS,
    Marks,
)
from cython.cimports.tokmill.engine.intrinsics import char_at, char_before, load64, store64
from cython.cimports.tokmill.engine.joins import Joins, pair_bit
from cython.cimports.tokmill.engine.layout import BytePtr, PiecePtr, Size, u8, u32, u64
from cython.cimports.tokmill.engine.scan import SCAN, Chars, has_high_bit, list_beyond_ascii, list_marked
from cython.cimports.tokmill.engine.trie import Keys

from tokmill.engine.verdicts import BEFORE, BREAK, INSIDE, LOOSE

# Characters from here on are in class 0, beside which there are no cuts.
CLASSIFIED = cython.declare(u32, 0x20000)


def classify(tables: Sequence[CharTable], landmarks: str) -> tuple[Memory, list[int]]:
    """Groups the characters that nothing tells apart. Returns their classes, and one member of each."""
    memory: Memory = Memory(CLASSIFIED + 1)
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


@cython.final
@cython.cclass
class Cutter:
    """`verdict` gives the pre-tokenizers' joint verdict. With `joins`, it also cuts inside words."""

    def __init__(
        self,
        classes: Memory,
        members: Sequence[int],
        verdict: Callable[[int, int], int],
        joins: Joins | None,
        space_image: u32,
    ) -> None:
        self.classes, self.class_count = classes, len(members) + 1
        self.by_class, self.by_bytes = Memory(self.class_count * self.class_count), Memory(1 << 16)
        self.joins = Joins(Keys(()), unknown=0) if joins is None else joins
        self.space_image = space_image
        for row, first in enumerate(members, 1):
            for column, second in enumerate(members, 1):
                found = verdict(first, second)
                mark = BETWEEN if found & ~BEFORE == BREAK else 0
                if joins is not None and found & ~BEFORE in (INSIDE, LOOSE):
                    strangeness = (
                        joins.strangeness[first]
                        + joins.strangeness[space_image if second == 0x20 else second]
                    )
                    mark = BETWEEN_IF_NO_TOKEN_SPANS if strangeness < 2 else 0
                self.by_class.buffer.data[row * self.class_count + column] = mark | BEFORE_FIRST * bool(
                    found & BEFORE
                )
        left: u32
        right: u32
        # A byte-level token that ends inside a space's image spans the gap before that space.
        byte_pairs = self.joins.byte_pairs.buffer.data
        lead: u32 = chr(space_image).encode()[0]
        for left in range(0x100):
            byte_pairs[left << 8 | 0x20] |= byte_pairs[left << 8 | lead]
        for right in range(0x80):
            for left in range(0x80):
                self.by_bytes.buffer.data[right << 8 | left] = self.mark(left, right, left << 8 | right)

    def cuts_between(self, left: u32, right: u32) -> bool:
        """Whether it cuts after this ASCII character, whatever surrounds the two."""
        return self.mark(left, right, left << 8 | chr(right).encode()[0]) == BETWEEN

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def mark(self, left: u32, right: u32, meeting_bytes: u32) -> u8:
        classes = self.classes.buffer.data
        row, column = classes[min(left, CLASSIFIED)], classes[min(right, CLASSIFIED)]
        mark = self.by_class.buffer.data[row * self.class_count + column]
        bit = pair_bit(left, right + ((self.space_image - 0x20) & -cython.cast(u32, right == 0x20)))
        spanned = (
            self.joins.char_pairs.buffer.data[bit >> 3] >> (bit & 7)
            | self.joins.byte_pairs.buffer.data[meeting_bytes]
        )
        return mark & (BETWEEN | BEFORE_FIRST) | mark >> 2 & ~spanned & 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def mark_beyond_ascii(self, data: BytePtr, start: Size, stop: Size, marks: BytePtr) -> cython.void:
        chars = cython.declare(Chars)
        # The character before one that is listed is either ASCII or the one listed before it.
        listed = char_at(data + char_before(data, start))
        part: Size = start
        index: Size
        while part < stop:
            list_beyond_ascii(data, part, min(part + SCAN, stop), cython.address(chars))
            for index in range(chars.count):
                position = chars.positions[index]
                byte: u32 = data[position - 1]
                left = byte ^ (byte ^ listed) & -(byte >> 7)
                listed = chars.codes[index]
                marks[position - start] = self.mark(left, listed, byte << 8 | data[position])
            part += SCAN

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, piece: PiecePtr, start: Size, stop: Size, cuts: cython.pointer[int32_t]) -> Size:
        """Writes the cuts from `start`, at least 1, to before `stop`, and returns how many there are."""
        marks = cython.declare(Marks)
        pair = cython.declare(uint16_t)
        data, by_bytes = piece.data + start - 1, self.by_bytes.buffer.data
        # The mark at `stop` is needed too, since it may ask for a cut before its first character.
        count: Size = min(stop + 1, piece.size) - start
        seen: u64 = 0
        index: Size
        lane: Size
        for index in range(0, count, 8):
            seen |= load64(data + index)
            for lane in range(8):
                memcpy(cython.address(pair), data + index + lane, 2)
                marks[index + lane] = by_bytes[pair]
        if not piece.ascii and has_high_bit(seen | data[count]):
            self.mark_beyond_ascii(piece.data, start, start + count, marks)
        if start == 1 and marks[0] & BEFORE_FIRST:
            # There is no cutting before the first character, where a prefix may yet appear.
            marks[0] = 0
        store64(marks + count, 0)
        return list_marked(marks, stop - start, start, cuts)
