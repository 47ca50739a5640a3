# cython: infer_types=True
"""Spells a word for byte-level BPE, and joins at once the bytes that merging is sure to join.

A unit is two bytes, or one character of three. While it is incomplete, one of its own merges is on offer. If
those all outrank every merge that could take a part of it, it will form; and if they also outrank every
merge that uses it, nothing happens sooner for its being there from the start.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size
from cython.cimports.tokmill.engine.layout import (
    WORD_END,
    BytePtr,
    Flag,
    Size,
    Span,
    SpanPtr,
    Status,
    u16,
    u32,
)
from cython.cimports.tokmill.engine.models.head_start import Gap, GapPtr, Outline, OutlinePtr, Unit, UnitPtr
from cython.cimports.tokmill.engine.models.merge_table import (
    ID_MASK,
    OFFERED,
    MergePtr,
    MergeTable,
    pair_ids,
    pair_key,
)
from cython.cimports.tokmill.engine.models.merging import SymbolPtr
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.trie import KeyPtr, Keys


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _gap_after(gaps: GapPtr, byte: BytePtr) -> GapPtr:
    pair = cython.declare(u16)
    memcpy(cython.address(pair), byte, 2)
    return gaps + pair


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _may_be_part_of_unit(token: OutlinePtr) -> Flag:
    return token.size == 1 or (token.size == 2 and token.first >= 0x80 and char_size(token.first) != 2)


@cython.cfunc
@cython.exceptval(check=False)
def _merged(table: MergeTable, left: Unit, right: Unit) -> Unit:
    merge = table.find(pair_key(left.id, right.id))
    return Unit(min(merge.offer, left.offer, right.offer), merge.result & ID_MASK)


@cython.final
@cython.cclass
class HeadStart:
    """`byte_values` has one more than the id of each byte, or 0 for one that vanishes."""

    def __init__(self, byte_values: list[int]) -> None:
        self.byte_values[:] = byte_values
        self.gaps, self.chars = Memory(cython.sizeof(Gap) << 16), Memory(cython.sizeof(Unit) << 16)

    @cython.cfunc
    @cython.exceptval(-1)
    def learn(self, table: MergeTable, keys: Keys) -> Status:
        """For merges whose results are their parts end to end. Without this, no bytes are joined."""
        memory: Memory = Memory(table.id_bound * cython.sizeof(Outline))
        outlines, gaps = (
            cython.cast(OutlinePtr, memory.buffer.data),
            cython.cast(GapPtr, self.gaps.buffer.data),
        )
        entries = cython.cast(KeyPtr, keys.entries.buffer.data)
        for key in entries[: keys.count]:
            token = keys.text.buffer.data + key.start
            outlines[key.id] = Outline(0, token[0], token[key.size - 1], min(key.size, 4))
        merge: MergePtr = table.slots
        while merge < table.end:
            if merge.offer:
                ids = pair_ids(merge.pair)
                left, right = outlines + (ids >> 32), outlines + cython.cast(u32, ids)
                left.best_use, right.best_use = (
                    max(left.best_use, merge.offer),
                    max(right.best_use, merge.offer),
                )
                if _may_be_part_of_unit(left) or _may_be_part_of_unit(right):
                    gap = gaps + (right.first << 8 | left.last)
                    gap.threat = max(gap.threat, merge.offer)
            merge += 1
        byte: u32
        other: u32
        for byte in range(256):
            # What lies behind a byte that vanishes is not known.
            for other in range(0 if self.byte_values[byte] else 256):
                gaps[byte << 8 | other].threat = gaps[other << 8 | byte].threat = 2 * OFFERED
        parts = cython.declare(Unit[3])
        for key in entries[: keys.count]:
            token = keys.text.buffer.data + key.start
            is_char: Flag = key.size == 3 and token[0] >> 4 == 0xE and token[1] >> 6 == token[2] >> 6 == 2
            if not (is_char or (key.size == 2 and token[1] != WORD_END)):
                continue
            for byte in range(key.size):
                value = self.byte_values[token[byte]]
                parts[byte] = Unit(2 * OFFERED if value else 0, value - 1)
            unit = _merged(table, parts[0], parts[1])
            if is_char:
                later = _merged(table, parts[1], parts[2])
                unit = (
                    _merged(table, parts[0], later)
                    if later.offer > unit.offer
                    else _merged(table, unit, parts[2])
                )
            if unit.offer > outlines[unit.id].best_use:
                place = (
                    cython.cast(UnitPtr, self.chars.buffer.data) + char_at(token)
                    if is_char
                    else cython.address(_gap_after(gaps, token).unit)
                )
                place[0] = unit

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell(self, symbols: SymbolPtr, spans: SpanPtr, text: BytePtr, start: Size, end: Size) -> Size:
        """Writes the first symbols of a word that WORD_END follows, and returns how many."""
        gaps: GapPtr = cython.cast(GapPtr, self.gaps.buffer.data)
        chars: UnitPtr = cython.cast(UnitPtr, self.chars.buffer.data)
        gap: GapPtr = _gap_after(gaps, text + start)
        count: Size = 0
        threat: u32 = 0
        is_open: u32 = 1
        while start < end:
            stop: Size = min(start + (1 << 18), end)
            heed_signals_between(start, stop)
            while start < stop:
                at = text + start
                if at[0] >> 4 == 0xE:
                    char, last = chars + char_at(at), _gap_after(gaps, at + 2)
                    if char.offer > max(threat, last.threat):
                        symbols[count].id, spans[count] = char.id, Span(start, start + 3)
                        count, start, threat, gap = (
                            count + 1,
                            start + 3,
                            last.threat,
                            _gap_after(gaps, at + 3),
                        )
                        continue
                following = _gap_after(gaps, at + 1)
                # Each of two units that overlap threatens the other, so at most one is joined.
                joins: u32 = gap.unit.offer > max(threat, following.threat)
                value = self.byte_values[at[0]]
                symbols[count].id = value - 1 ^ (value - 1 ^ gap.unit.id) & -joins
                spans[count] = Span(start, start + 1 + joins)
                count += is_open & (value != 0)
                start, threat, gap, is_open = start + 1, gap.threat, following, joins ^ 1
        return count
