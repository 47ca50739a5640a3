# cython: infer_types=True
"""Spells a word for byte-level BPE, and joins at once the bytes that merging is sure to join.

A unit is two bytes, or one character of three. While it is incomplete, one of its own merges is on offer. If
those all outrank every merge that could take a part of it, it will form; and if they also outrank every
merge that uses it, nothing happens sooner for its being there from the start.
"""

from collections.abc import Sequence

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import bits_within, char_at, char_size, load16, lowest_bit
from cython.cimports.tokmill.engine.layout import (
    WORD_END,
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Span,
    Status,
    U32Ptr,
    u32,
)
from cython.cimports.tokmill.engine.models.head_start import Gap, GapPtr, Made, Outline, OutlinePtr, Priority
from cython.cimports.tokmill.engine.models.merge_table import (
    NO_RANK,
    MergePtr,
    MergeTable,
    find_merge,
    pair_ids,
    pair_key,
)
from cython.cimports.tokmill.engine.models.merging import BOUNDARY, GONE, BoardPtr
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.trie import KeyPtr, Keys

HIGHEST = cython.declare(Priority, 0x7FFF)
# A unit's number is its two bytes, its one byte and WORD_END, or CHARS and its code point.
SINGLE = cython.declare(u32, WORD_END << 8)
CHARS = cython.declare(u32, 1 << 16)
# For the later bytes of a unit. No UTF-8 holds this byte either.
JOINED = cython.declare(u32, SINGLE | 0xFE)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _priority(merge: MergePtr) -> Priority:
    rank: Size = NO_RANK - (merge.offer >> 5 & NO_RANK)
    return max(HIGHEST - 1 - rank, 0)


@cython.cfunc
@cython.exceptval(check=False)
def _merged(table: MergeTable, left: Made, right: Made) -> Made:
    merge = find_merge(table.pairs, pair_key(left.id, right.id))
    return Made(merge.result, min(_priority(merge), left.priority, right.priority))


@cython.final
@cython.cclass
class HeadStart:
    """`byte_values` has one more than the id of each byte, or 0 for one that vanishes."""

    def __init__(self, byte_values: Sequence[int]) -> None:
        self.memory = Memory((cython.sizeof(Gap) + cython.sizeof(Priority) + 2 * cython.sizeof(u32)) << 16)
        self.unit_ids = cython.cast(U32Ptr, self.memory.buffer.data)
        self.gaps = cython.cast(GapPtr, self.unit_ids + 2 * CHARS)
        self.char_priorities = cython.cast(cython.pointer[Priority], self.gaps + (1 << 16))
        byte: u32
        other: u32
        for byte, value in enumerate(byte_values):
            self.unit_ids[SINGLE | byte] = value - 1 if value else GONE
            # What lies behind a byte that vanishes is not known.
            for other in range(0 if value or byte >= 0xF8 else 256):
                self.gaps[byte << 8 | other].threat = self.gaps[other << 8 | byte].threat = HIGHEST
        self.unit_ids[JOINED], self.unit_ids[SINGLE | WORD_END] = GONE, BOUNDARY

    @cython.cfunc
    @cython.exceptval(-1)
    def learn(self, table: MergeTable, keys: Keys) -> Status:
        """For merges whose results are their parts end to end. Without this, no bytes are joined."""
        memory = self.note_threats(table, keys)
        outlines = cython.cast(OutlinePtr, memory.buffer.data)
        for key in cython.cast(KeyPtr, keys.entries.buffer.data)[: keys.count]:
            token = keys.text.buffer.data + key.start
            is_char: Flag = key.size == 3 and token[0] >> 4 == 0xE and token[1] >> 6 == token[2] >> 6 == 2
            if not (is_char or (key.size == 2 and max(token[0], token[1]) != WORD_END)):
                continue
            made = self.make(table, token, key.size)
            if made.priority <= outlines[made.id].best_use:
                continue
            if is_char:
                code = char_at(token)
                self.char_priorities[code], self.unit_ids[CHARS | code] = made.priority, made.id
            else:
                self.gaps[load16(token)].own, self.unit_ids[load16(token)] = made.priority, made.id

    @cython.cfunc
    def note_threats(self, table: MergeTable, keys: Keys) -> Memory:
        """Returns each id's Outline."""
        memory: Memory = Memory(table.id_bound * cython.sizeof(Outline))
        outlines = cython.cast(OutlinePtr, memory.buffer.data)
        for key in cython.cast(KeyPtr, keys.entries.buffer.data)[: keys.count]:
            token = keys.text.buffer.data + key.start
            is_fragment: Flag = key.size == 1 or (
                key.size == 2 and token[0] >= 0x80 and char_size(token[0]) != 2
            )
            outlines[key.id] = Outline(0, token[0], token[key.size - 1], is_fragment)
        merge: MergePtr = table.pairs.slots
        while merge < table.end:
            if priority := _priority(merge):
                ids = pair_ids(merge.pair)
                left, right = outlines + (ids >> 32), outlines + cython.cast(u32, ids)
                left.best_use = max(left.best_use, priority)
                right.best_use = max(right.best_use, priority)
                if left.is_fragment or right.is_fragment:
                    gap = self.gaps + (right.first << 8 | left.last)
                    gap.threat = max(gap.threat, priority)
            merge += 1
        return memory

    @cython.cfunc
    @cython.exceptval(check=False)
    def make(self, table: MergeTable, token: BytePtr, size: Size) -> Made:
        """What merging makes of two or three bytes. The priority is 0 unless that is one token."""
        parts = cython.declare(Made[3])
        index: Size
        for index in range(size):
            parts[index] = Made(self.unit_ids[SINGLE | token[index]], HIGHEST)
        first = _merged(table, parts[0], parts[1])
        if size == 2:
            return first
        second = _merged(table, parts[1], parts[2])
        return (
            _merged(table, parts[0], second)
            if second.priority > first.priority
            else _merged(table, first, parts[2])
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell(self, board: BoardPtr, text: PiecePtr) -> Status:
        """Fills a board from the queue's text, in passes that have no branch."""
        data, size, by_bytes, unit_ids, ids = text.data, text.size, self.gaps, self.unit_ids, board.ids
        gaps, units = cython.cast(GapPtr, board.results) + 2, board.previous
        (gaps - 2)[0] = (gaps - 1)[0] = gaps[size] = Gap(0, 0)
        index: Size
        for index in range(size):
            gaps[index] = by_bytes[load16(data + index)]
        heed_signals_between(0, size)
        for index in range(size):
            # Each of two units that overlap threatens the other, so at most one is joined.
            is_second: u32 = _joins(gaps + index - 1)
            unit: u32 = data[index] | data[index + 1] << 8 | SINGLE & _joins(gaps + index) - 1
            units[index] = unit ^ (unit ^ JOINED) & -is_second
        self.join_chars(text, gaps, units)
        heed_signals_between(0, size)
        count: Size = 1
        for index in range(size):
            id = ids[count] = unit_ids[units[index]]
            count += id != GONE
        board.size, count = count, 1
        for index in range(size if text.origins else 0):
            unit = units[index]
            board.spans[count] = Span(index, index + 1 + (unit >> 8 != WORD_END) + (unit >= CHARS))
            count += unit_ids[unit] != GONE

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def join_chars(self, text: PiecePtr, gaps: GapPtr, units: U32Ptr) -> cython.void:
        data, priorities = text.data, self.char_priorities
        group: Size
        for group in range((text.size + 15) >> 4):
            starts = bits_within(data + 16 * group, 0xE0, 0xEF) & (1 << min(text.size - 16 * group, 16)) - 1
            while starts:
                index, starts = 16 * group + lowest_bit(starts), starts & starts - 1
                code = char_at(data + index)
                if priorities[code] > max((gaps + index - 1).threat, gaps[index + 2].threat):
                    units[index], units[index + 1], units[index + 2] = CHARS | code, JOINED, JOINED


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _joins(gap: GapPtr) -> u32:
    return gap.own > max((gap - 1).threat, gap[1].threat)
