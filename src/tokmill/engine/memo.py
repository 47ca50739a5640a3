# cython: infer_types=True
"""The stage that makes the engine fast: it cuts text into pieces, and recalls the tokens of each.

Only a piece that it has not met goes on to the pre-tokenizers and the model.
"""

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.cutter import BLOCK, Cutter
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    atomic_load,
    char_size,
    digest,
    load64,
    prefetch,
)
from cython.cimports.tokmill.engine.layout import (
    TICKET,
    BytePtr,
    Flag,
    Piece,
    PiecePtr,
    Size,
    Slot,
    SlotPtr,
    Span,
    SpanPtr,
    Status,
    Token,
    TokenPtr,
    U32Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.memo import Block, BlockPtr, MissPtr, Probe, Shape
from cython.cimports.tokmill.engine.memo_table import (
    INLINE_IDS,
    LONGEST_KEY,
    SHORT_KEY,
    SPILLED,
    MemoTable,
    home,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import Stage, emit

SHAPES = cython.declare(Shape[17])
SHAPES[:] = [
    {"low": (1 << 8 * min(n, 8)) - 1, "high": (1 << 8 * max(n - 8, 0)) - 1, "tag": n << 56, "unused": 0}
    for n in range(SHORT_KEY + 1)
] + [{"low": 0, "high": 0, "tag": 0x4F << 56, "unused": 0}]
# Flags in a key's top byte.
STARTS = cython.declare(u64, 0x10 << 56)
AT_HEAD = cython.declare(u64, 0x20 << 56)
HASHED = cython.declare(u64, 0x40 << 56)
IDS_MASK = cython.declare(u64, (1 << 56) - 1)
MIX = cython.declare(u64, 0x9E3779B97F4A7C15)
# A piece is encoded as if each byte were its own origin, so that its tokens fit wherever it comes again.
OWN_BYTES = cython.declare(Span[255])
OWN_BYTES[:] = [{"start": index, "end": index + 1} for index in range(LONGEST_KEY)]
# Stands in for the slot of a piece that is too long to store, or has tokens that are spelled as the text.
UNSTORED = cython.declare(Slot, Slot(0, 0, 0, cython.cast(u64, SPILLED) << 56))
# The bound of the table for ids, and of that for aligned tokens.
MOST_SLOTS = cython.declare(Size[2], [1 << 20, 1 << 18])


@cython.final
@cython.cclass
class Memo(Stage):
    """`cutter` may cut inside words. `word_cutter` is for aligned tokens, and does so only with `one_word`.

    With `prefixes` or `reads_head`, later stages treat a piece differently at a start, or at the text's head.
    Pieces below `least_size` are passed on as they are.
    """

    model: Stage
    cutter: Cutter
    word_cutter: Cutter
    one_word: Flag
    prefixes: Flag
    reads_head: Flag
    least_size: Size
    tables: list
    # The same tables, for threads without the GIL to compare theirs with.
    current = cython.declare(cython.pointer[PyObject][2])
    renewing: Flag

    def __init__(
        self,
        cutter: Cutter,
        word_cutter: Cutter,
        one_word: Flag,
        prefixes: Flag,
        reads_head: Flag,
        least_size: Size,
    ) -> None:
        self.cutter, self.word_cutter, self.one_word = cutter, word_cutter, one_word
        self.prefixes, self.reads_head, self.least_size = prefixes, reads_head, least_size
        self.tables = [None, None]

    def hand_to(self, later: Stage) -> None:
        super().hand_to(later)
        while later.next is not None:
            later = later.next
        self.model = later

    def cuts_between(self, left: int, right: int, aligned: bool) -> bool:
        if aligned:
            return not self.one_word and self.word_cutter.cuts_between(left, right)
        return self.cutter.cuts_between(left, right)

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def take_table(self, work: WorkPtr) -> Status:
        """Gives this thread the newest table, after replacing a full one."""
        table: MemoTable = self.tables[work.aligned]
        if table is None:
            table = MemoTable()
        elif table.is_full() and not self.renewing:
            self.renewing = True
            try:
                table = table.successor(MOST_SLOTS[work.aligned])
            finally:
                self.renewing = False
        self.tables[work.aligned] = table
        held = self.current[work.aligned] = cython.cast(cython.pointer[PyObject], table)
        Py_XINCREF(held)
        Py_XDECREF(work.scratch[self.depth].table)
        work.scratch[self.depth].table = held

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        if piece.size < self.least_size or (self.reads_head and piece.head > char_size(piece.data[0])):
            return self.next.run(work, piece)
        scratch = cython.address(work.scratch[self.depth])
        scratch.extra.size = 0
        block = cython.cast(BlockPtr, room(cython.address(scratch.extra), cython.sizeof(Block)))
        bounds: cython.pointer[int32_t] = block.bounds
        bounds[0] = 0
        start: Size = 1
        while bounds[0] < piece.size and work.out.size < work.enough:
            if not scratch.table or scratch.table != self.current[work.aligned]:
                self.take_table(work)
            # Where few more tokens are wanted, a small block wastes less.
            stop: Size = min(start + min(BLOCK, max(work.enough - work.out.size, 256)), piece.size)
            if work.aligned:
                block.count = self.word_cutter.find(piece, start, stop, bounds + 1)
            else:
                block.count = self.cutter.find(piece, start, stop, bounds + 1)
            if stop == piece.size:
                block.count += 1
                bounds[block.count] = stop
            if strays := self.look_up(cython.cast(MemoTable, scratch.table), piece, block):
                self.compute(work, cython.cast(MemoTable, scratch.table), piece, block, strays)
            self.output(work, piece, block)
            if strays and not self.renewing and cython.cast(MemoTable, scratch.table).is_full():
                self.take_table(work)
            heed_signals_between(start, stop)
            bounds[0], start = bounds[block.count], stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def look_up(self, table: MemoTable, piece: PiecePtr, block: BlockPtr) -> Size:
        """Tries each piece's home slot, without a branch. Returns how many need more than that."""
        data, count, slots, shift = piece.data, block.count, table.slots, table.shift
        start: Size = block.bounds[0]
        index: Size
        # All the slots are asked for before any is read, so that their cache misses overlap.
        for index in range(count):
            end: Size = block.bounds[index + 1]
            shape = SHAPES + min(end - start, SHORT_KEY + 1)
            key_low = load64(data + start) & shape.low
            key_high = load64(data + start + 8) & shape.high | shape.tag
            slot = home(slots, shift, key_low, key_high)
            block.probes[index] = Probe(key_low, key_high, slot)
            prefetch(slot)
            start = end
        if block.bounds[0] == 0 and count:
            first = cython.address(block.probes[0])
            first.key_high |= self.flags(piece)
            first.slot = home(slots, shift, first.key_low, first.key_high)
        strays: Size = 0
        for index in range(count):
            probe = block.probes + index
            differs = atomic_load(cython.address(probe.slot.key_high)) ^ probe.key_high
            block.strays[strays] = index
            strays += differs | probe.slot.key_low ^ probe.key_low | probe.slot.value_high >> 63 != 0
        return strays

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def flags(self, piece: PiecePtr) -> u64:
        """How the first part of a piece differs from the same text elsewhere."""
        starts: u64 = STARTS if self.prefixes and not piece.continues else 0
        return starts | AT_HEAD if self.reads_head and piece.head else starts

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compute(
        self, work: WorkPtr, table: MemoTable, piece: PiecePtr, block: BlockPtr, strays: Size
    ) -> Status:
        """Gives each stray a slot: one further on in the table, or a new one with freshly computed tokens."""
        scratch = cython.address(work.scratch[self.depth])
        word, enough, defers, queued = work.word, work.enough, work.defers, work.words.size
        # The later stages write to the side, and a memo among them must not stop early.
        scratch.text.size = block.miss_count = 0
        room(cython.address(scratch.text), 0)
        work.out, scratch.text = scratch.text, work.out
        work.enough, work.defers = PY_SSIZE_T_MAX, not work.aligned
        index: Size
        for index in range(strays):
            _prepare(table, piece, block, block.strays[index])
        for index in range(strays):
            self.find_or_add(work, table, piece, block, block.strays[index])
        if work.words.size > queued:
            self.model.catch_up(work, queued)
            self.redeem_all(work, block)
        work.out, scratch.text = scratch.text, work.out
        work.word, work.enough, work.defers, work.words.size = word, enough, defers, queued
        if block.miss_count:
            _store(table, block, scratch.text.data, work.aligned)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add(
        self, work: WorkPtr, table: MemoTable, piece: PiecePtr, block: BlockPtr, index: Size
    ) -> Status:
        start, probe, miss = block.bounds[index], block.probes + index, block.misses + block.miss_count
        text, size = piece.data + start, block.bounds[index + 1] - start
        probe.slot = cython.address(UNSTORED)
        if size > LONGEST_KEY:
            return 0
        miss.entry = Slot(probe.key_low, probe.key_high, 0, 0)
        if slot := table.find(cython.address(miss.entry), text, size):
            probe.slot = slot
            return 0
        # A new word often comes again within its block. The index may be stale, so the key decides.
        earlier = block.miss_by_hash + ((miss.entry.key_low ^ miss.entry.key_high) * MIX >> 56)
        if earlier[0] < block.miss_count and _same_key(block.misses + earlier[0], miss, text, size):
            probe.slot = cython.address(block.misses[earlier[0]].entry)
            return 0
        part = _part(piece, start, size)
        if work.aligned:
            part.origins = OWN_BYTES
        before, spellings, work.word = work.out.size, work.spellings.size, 0
        self.next.run(work, cython.address(part))
        if work.spellings.size != spellings:
            work.out.size, work.spellings.size = before, spellings
            return 0
        miss.text, miss.size, miss.end = text, size, work.out.size
        miss.entry.value_high = cython.cast(u64, work.word) << 32
        probe.slot, earlier[0] = cython.address(miss.entry), block.miss_count
        block.miss_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def redeem_all(self, work: WorkPtr, block: BlockPtr) -> Status:
        """Writes the misses' output again, with ids in place of tickets."""
        tickets = cython.address(work.scratch[self.depth].origins)
        tickets[0], work.out = work.out, tickets[0]
        work.out.size = 0
        room(cython.address(work.out), 0)
        id = cython.cast(U32Ptr, tickets.data)
        index: Size
        for index in range(block.miss_count):
            while id < cython.cast(U32Ptr, tickets.data + block.misses[index].end):
                if id[0] & TICKET:
                    self.model.redeem(work, id[0])
                else:
                    emit(work, cython.NULL, id[0], 0, 0)
                id += 1
            block.misses[index].end = work.out.size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def output(self, work: WorkPtr, piece: PiecePtr, block: BlockPtr) -> Status:
        count = block.count
        out = room(cython.address(work.out), count * INLINE_IDS * cython.sizeof(u32))
        index: Size
        for index in range(count):
            slot = block.probes[index].slot
            value_high = slot.value_high
            if value_high >> 56 <= INLINE_IDS:
                memcpy(out, cython.address(slot.value_low), 16)
                # The count lies in the fourth id's top byte.
                out[15] = 0
                out += (value_high >> 56) * cython.sizeof(u32)
                continue
            work.out.size = out - work.out.data
            self.output_spilled(work, piece, slot, block.bounds[index], block.bounds[index + 1])
            out = room(cython.address(work.out), count * INLINE_IDS * cython.sizeof(u32))
        work.out.size = out - work.out.data

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def output_spilled(self, work: WorkPtr, piece: PiecePtr, slot: SlotPtr, start: Size, end: Size) -> Status:
        work.word -= self.one_word and start > 0
        if slot == cython.address(UNSTORED):
            part = _part(piece, start, end - start)
            part.origins = piece.origins + start if work.aligned else cython.NULL
            defers, work.defers = work.defers, False
            self.next.run(work, cython.address(part))
            work.defers = defers
            return 0
        before = work.out.size
        append(
            cython.address(work.out), cython.cast(BytePtr, slot.value_low), cython.cast(u32, slot.value_high)
        )
        if work.aligned:
            _place(work, before, piece.origins + start)
            work.word += slot.value_high >> 32 & 0xFFFFFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prepare(table: MemoTable, piece: PiecePtr, block: BlockPtr, index: Size) -> cython.void:
    """Completes a long key, and asks for the memory that this stray is likely to need."""
    probe, size = block.probes + index, block.bounds[index + 1] - block.bounds[index]
    if SHORT_KEY < size <= LONGEST_KEY:
        probe.key_low = digest(piece.data + block.bounds[index], size)
        probe.key_high = probe.key_high & (STARTS | AT_HEAD) | HASHED | size
        prefetch(home(table.slots, table.shift, probe.key_low, probe.key_high))
    else:
        beyond = cython.cast(cython.size_t, probe.slot + 2)
        prefetch(cython.cast(BytePtr, probe.slot.value_low if probe.slot.value_high >> 63 else beyond))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _part(piece: PiecePtr, start: Size, size: Size) -> Piece:
    head: Size = 0 if start else min(piece.head, size)
    return Piece(piece.data + start, size, cython.NULL, head, piece.continues or start > 0, piece.ascii)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _same_key(twin: MissPtr, miss: MissPtr, text: BytePtr, size: Size) -> Flag:
    if twin.entry.key_low != miss.entry.key_low or twin.entry.key_high != miss.entry.key_high:
        return False
    return size <= SHORT_KEY or memcmp(twin.text, text, size) == 0


@cython.cfunc
@cython.inline
@cython.nogil
def _store(table: MemoTable, block: BlockPtr, values: BytePtr, aligned: Flag) -> Status:
    """Completes the misses' own slots, and copies them into the table."""
    stored: Size = 0
    start: Size = 0
    index: Size
    for index in range(block.miss_count):
        miss = block.misses + index
        entry, value, size = cython.address(miss.entry), values + start, miss.end - start
        count: u64 = size // cython.sizeof(u32)
        if aligned or count > INLINE_IDS or miss.size > SHORT_KEY:
            entry.value_low = cython.cast(cython.size_t, value)
            entry.value_high |= cython.cast(u64, SPILLED) << 56 | size
            stored += table.spill(entry, miss.text, miss.size) and table.insert(entry)
        else:
            entry.value_low, entry.value_high = load64(value), load64(value + 8) & IDS_MASK | count << 56
            stored += table.insert(entry)
        start = miss.end
    atomic_add(cython.address(table.count), stored)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _place(work: WorkPtr, before: Size, origins: SpanPtr) -> cython.void:
    """Moves the newest tokens from their piece's own bytes and words to those of the text."""
    token = cython.cast(TokenPtr, work.out.data + before)
    while token < cython.cast(TokenPtr, work.out.data + work.out.size):
        token[0] = Token(
            token.id, origins[token.start].start, origins[token.end - 1].end, work.word + token.word
        )
        token += 1
