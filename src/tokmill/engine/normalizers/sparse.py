# cython: infer_types=True
"""The loop of the normalizers that leave most characters alone."""

from collections.abc import Sequence

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import bits_within, char_at, char_before
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Status,
    U16Ptr,
    U64Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.scan import BLOCK, Bits, Positions, list_bits
from cython.cimports.tokmill.engine.stage import Rewriter

ALL = cython.declare(u64, (1 << 64) - 1)


def _three_ranges(changed: list[int]) -> list[list[int]]:
    """Cover these ASCII bytes and those that start longer characters. The first range may wrap round."""
    ranges = [[-0x40, -1], *[[byte, byte] for byte in changed]]
    while len(ranges) > 3:
        _, index = min([(ranges[at][0] - ranges[at - 1][1], at) for at in range(1, len(ranges))])
        ranges[index - 1][1] = ranges.pop(index)[1]
    return (3 * ranges)[:3]


@cython.final
@cython.cclass
class Changes:
    """An ASCII character becomes its image. One whose image is None, or a `flagged` one, needs rewriting."""

    def __init__(self, flagged: CharTable, ascii_images: Sequence[int | None]) -> None:
        changed = [byte for byte, image in enumerate(ascii_images) if image != byte]
        self.flagged, self.keeps_ascii = flagged, not changed
        self.images[:] = [image or 0 for image in (*ascii_images, *range(0x80, 0x100))]
        for index, (first, last) in enumerate(_three_ranges(changed)):
            self.firsts[index], self.lasts[index] = first & 0xFF, last & 0xFF
        # By a character's first byte and the low six bits of the next: a bit for those of the third.
        self.suspects = Memory((1 << 14) * cython.sizeof(u64))
        suspects, kinds = cython.cast(U64Ptr, self.suspects.buffer.data), flagged.kinds
        char: u32
        row: Size
        for row in [*[byte for byte in changed if ascii_images[byte] is None], *range(0xF0, 0xF5)]:
            for char in range(64):
                suspects[row << 6 | char] = ALL
        for char in range(0x80, 0x10000):
            if kinds[char] and char < 0x800:
                suspects[0xC0 << 6 | char] = ALL
            elif kinds[char]:
                suspects[0xE0 << 6 | char >> 6] |= cython.cast(u64, 1) << (char & 63)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def scan(self, text: BytePtr, size: Size, mapped: BytePtr, positions: U16Ptr) -> Size:
        """Writes images into a copy of a block. Lists what needs rewriting, and all four-byte characters."""
        bits = cython.declare(Bits)
        firsts, lasts = self.firsts, self.lasts
        index: Size
        for index in range((size + 15) >> 4):
            at = text + 16 * index
            bits[index] = (
                bits_within(at, firsts[0], lasts[0])
                | bits_within(at, firsts[1], lasts[1])
                | bits_within(at, firsts[2], lasts[2])
            )
        images: BytePtr = self.images
        suspects = cython.cast(U64Ptr, self.suspects.buffer.data)
        count: Size = 0
        position: Size
        for position in positions[: list_bits(bits, size, positions)]:
            at, positions[count] = text + position, position
            count += suspects[at[0] << 6 | at[1] & 0x3F] >> (at[2] & 0x3F) & 1
            mapped[position] = images[at[0]]
        return count


@cython.cclass
class SparseRewriter(Rewriter):
    """Calls `rewrite` at each character that needs it.

    With `looks_back`, such a character may combine with the one before it, so `rewrite` begins there.
    """

    def __init__(self, changes: Changes, looks_back: Flag) -> None:
        self.changes, self.flagged, self.looks_back = changes, changes.flagged, looks_back

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        """Writes what becomes of one or more characters, and returns their end."""
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        if piece.ascii and self.changes.keeps_ascii:
            return self.next.run(work, piece)
        positions = cython.declare(Positions)
        data, mapped = piece.data, piece[0]
        if not self.changes.keeps_ascii:
            mapped.data = room(cython.address(work.scratch[self.depth].copy), piece.size)
            memcpy(mapped.data, data, piece.size)
        done: Size = 0
        block: Size = 0
        index: Size
        while block < piece.size:
            size: Size = min(BLOCK, piece.size - block)
            for index in range(self.changes.scan(data + block, size, mapped.data + block, positions)):
                position: Size = block + positions[index]
                if data[position] >= 0xF0 and not self.flagged.kinds[char_at(data + position)]:
                    continue
                if not done:
                    self.begin(work, piece)
                if done < position:
                    stop = char_before(data, position) if self.looks_back else position
                    self.keep(work, cython.address(mapped), done, stop)
                    done = stop
                while done <= position:
                    done = self.rewrite(work, piece, done)
            block += size
        if not done:
            return self.next.run(work, cython.address(mapped))
        self.keep(work, cython.address(mapped), done, piece.size)
        self.finish(work, piece)
