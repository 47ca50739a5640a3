# cython: infer_types=True
"""Finds places where text can be cut without changing an id, by table lookups alone."""

from collections.abc import Callable, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, uint16_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.cutter import Marks
from cython.cimports.tokmill.engine.intrinsics import char_at, char_before, char_size, load64, store64
from cython.cimports.tokmill.engine.joins import Joins
from cython.cimports.tokmill.engine.layout import BytePtr, PiecePtr, Size, u8, u32, u64

from tokmill.engine.verdicts import BEFORE, BREAK, INSIDE, LOOSE

# The mark of two neighbouring characters says where to cut.
BETWEEN = cython.declare(u8, 1)
BEFORE_FIRST = cython.declare(u8, 2)
BETWEEN_IF_NO_TOKEN_SPANS = cython.declare(u8, 4)
# Characters from here on are in class 0, beside which there are no cuts.
CLASSIFIED = cython.declare(u32, 0x20000)
HIGH_BITS = cython.declare(u64, 0x8080808080808080)
LOW_BITS = cython.declare(u64, 0x0101010101010101)
# Multiplying by this gathers the low bits of eight bytes in the top byte.
GATHER = cython.declare(u64, 0x0102040810204080)
# For each byte, which bits are set, and how many.
SET_BITS = cython.declare(int32_t[256 * 8])
BIT_COUNTS = cython.declare(u8[256])


@cython.cfunc
def _list_set_bits() -> None:
    byte: u32
    bit: u32
    for byte in range(256):
        for bit in range(8):
            if byte >> bit & 1:
                SET_BITS[8 * byte + BIT_COUNTS[byte]] = bit
                BIT_COUNTS[byte] += 1


_list_set_bits()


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
        self.joins = cython.cast(Joins, joins)
        self.classes, self.space_image = classes, space_image
        self.class_count = len(members) + 1
        self.by_class, self.by_bytes = Memory(self.class_count * self.class_count), Memory(1 << 16)
        marks = {
            BREAK: BETWEEN,
            **dict.fromkeys((INSIDE, LOOSE), 0 if joins is None else BETWEEN_IF_NO_TOKEN_SPANS),
        }
        for row, first in enumerate(members, 1):
            for column, second in enumerate(members, 1):
                found = verdict(first, second)
                mark = marks.get(found & ~BEFORE, 0) | (BEFORE_FIRST if found & BEFORE else 0)
                self.by_class.buffer.data[row * self.class_count + column] = mark
        left: u32
        right: u32
        for right in range(0x80):
            for left in range(0x80):
                self.by_bytes.buffer.data[right << 8 | left] = self.mark(left, right)

    def cuts_between(self, left: u32, right: u32) -> bool:
        """Whether it cuts there whatever surrounds the two."""
        return self.mark(left, right) == BETWEEN

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def mark(self, left: u32, right: u32) -> u8:
        classes = self.classes.buffer.data
        row, column = classes[min(left, CLASSIFIED)], classes[min(right, CLASSIFIED)]
        mark = self.by_class.buffer.data[row * self.class_count + column]
        if mark & BETWEEN_IF_NO_TOKEN_SPANS:
            separate = self.joins.separates(left, self.space_image if right == 0x20 else right)
            return mark & BEFORE_FIRST | separate
        return mark

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def mark_beyond_ascii(self, data: BytePtr, start: Size, last: Size, marks: BytePtr) -> cython.void:
        position = char_before(data, start)
        left = char_at(data + position)
        position += char_size(data[position])
        while position <= last:
            if left < 0x80 and not load64(data + position) & HIGH_BITS:
                position += 8
                left = data[position - 1]
                continue
            right = char_at(data + position)
            if left | right >= 0x80:
                marks[position - start] = self.mark(left, right)
            left = right
            position += char_size(data[position])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find(self, piece: PiecePtr, start: Size, stop: Size, cuts: cython.pointer[int32_t]) -> Size:
        """Writes the cuts from `start`, at least 1, to before `stop`, and returns how many there are."""
        marks = cython.declare(Marks)
        pair = cython.declare(uint16_t)
        data, by_bytes = piece.data + start - 1, self.by_bytes.buffer.data
        # The mark at `stop` is needed too, since it may ask for a cut before its first character.
        last: Size = min(stop, piece.size - 1)
        index: Size
        lane: Size
        for index in range(0, last - start + 1, 8):
            for lane in range(8):
                memcpy(cython.address(pair), data + index + lane, 2)
                marks[index + lane] = by_bytes[pair]
        if not piece.ascii:
            self.mark_beyond_ascii(piece.data, start, last, marks)
        if start == 1 and marks[0] & BEFORE_FIRST:
            # There is no cutting before the first character, where a prefix may yet appear.
            marks[0] = 0
        store64(marks + last - start + 1, 0)
        store64(marks + last - start + 9, 0)
        count: Size = 0
        for index in range(0, stop - start, 8):
            wanted = (load64(marks + index) | load64(marks + index + 1) >> 1) & LOW_BITS
            bits = wanted * GATHER >> 56
            base: int32_t = start + index
            for lane in range(8):
                cuts[count + lane] = base + SET_BITS[8 * bits + lane]
            count += BIT_COUNTS[bits]
        while count and cuts[count - 1] >= stop:
            count -= 1
        return count
