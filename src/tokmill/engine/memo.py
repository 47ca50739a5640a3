# cython: infer_types=True
"""The stage that makes the engine fast: it cuts text into pieces, and recalls the tokens of each.

Only a piece that it has not met goes on to the pre-tokenizers and the model.
"""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.libc.stdint import int32_t
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.cutter import BLOCK, Bounds, Cutter, Probe, Probes
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    atomic_load,
    char_size,
    load64,
    prefetch,
    store64,
)
from cython.cimports.tokmill.engine.layout import (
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
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.memo_table import INLINE_IDS, LONGEST_KEY, SHORT_KEY, MemoTable, home
from cython.cimports.tokmill.engine.stage import Stage

# By a key's length: which of 16 loaded bytes belong to it, and its top byte.
Shape = cython.struct(low=u64, high=u64, tag=u64, unused=u64)
SHAPES = cython.declare(Shape[17])
SHAPES[:] = [
    {"low": (1 << 8 * min(n, 8)) - 1, "high": (1 << 8 * max(n - 8, 0)) - 1, "tag": n << 56, "unused": 0}
    for n in range(SHORT_KEY + 1)
] + [{"low": 0, "high": 0, "tag": 0x7F << 56, "unused": 0}]
# Flags in a key's top byte.
STARTS = cython.declare(u64, 0x10 << 56)
AT_HEAD = cython.declare(u64, 0x20 << 56)
HASHED = cython.declare(u64, 0x40 << 56)
IDS_MASK = cython.declare(u64, (1 << 56) - 1)
MIX = cython.declare(u64, 0x9E3779B97F4A7C15)
ENDLESS = cython.declare(Size, (1 << 63) - 1)
# A piece is encoded as if each byte were its own origin, so that its tokens fit wherever it comes again.
OWN_BYTES = cython.declare(Span[255])
OWN_BYTES[:] = [{"start": index, "end": index + 1} for index in range(LONGEST_KEY)]
# The bound of the table for ids, and of that for aligned tokens.
MOST_SLOTS = cython.declare(Size[2], [1 << 20, 1 << 18])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _key(text: BytePtr, size: Size, flags: u64) -> Slot:
    if size <= SHORT_KEY:
        shape = SHAPES + size
        return Slot(load64(text) & shape.low, load64(text + 8) & shape.high | shape.tag | flags, 0, 0)
    digest: u64 = load64(text + size - 8)
    position: Size
    for position in range(0, size - 8, 8):
        digest = (digest ^ digest >> 29) * MIX + load64(text + position)
    return Slot(digest, HASHED | flags | size, 0, 0)


@cython.final
@cython.cclass
class Memo(Stage):
    """`cutter` may cut inside words. `word_cutter` is for aligned tokens, and does so only with `one_word`.

    With `prefixes` or `reads_head`, later stages treat a piece differently at a start, or at the text's head.
    Pieces below `least_size` are passed on as they are.
    """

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
    @cython.with_gil
    @cython.exceptval(-1)
    def heed_signals(self) -> Status:
        PyErr_CheckSignals()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        if piece.size < self.least_size or (self.reads_head and piece.head > char_size(piece.data[0])):
            return self.next.run(work, piece)
        scratch = cython.address(work.scratch[self.depth])
        # Each piece lies between two neighbouring bounds.
        bounds = cython.declare(Bounds)
        bounds[0] = 0
        start: Size = 1
        while bounds[0] < piece.size and work.out.size < work.enough:
            if not scratch.table or scratch.table != self.current[work.aligned]:
                self.take_table(work)
            stop: Size = min(start + BLOCK, piece.size)
            if work.aligned:
                count = self.word_cutter.find(piece, start, stop, bounds + 1)
            else:
                count = self.cutter.find(piece, start, stop, bounds + 1)
            if stop == piece.size:
                count += 1
                bounds[count] = stop
            stored = self.recall_block(work, cython.cast(MemoTable, scratch.table), piece, bounds, count)
            if stored:
                atomic_add(cython.address(cython.cast(MemoTable, scratch.table).count), stored)
            if not self.renewing and cython.cast(MemoTable, scratch.table).is_full():
                self.take_table(work)
            if stop >> 22 != start >> 22:
                self.heed_signals()
            bounds[0], start = bounds[count], stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def recall_block(
        self, work: WorkPtr, table: MemoTable, piece: PiecePtr, bounds: cython.pointer[int32_t], count: Size
    ) -> Size:
        """Outputs the tokens of `count` pieces. Returns how many of them were new."""
        stored: Size = 0
        first: Size = 0
        index: Size
        if work.aligned:
            for index in range(count):
                work.word -= self.one_word and bounds[index] > 0
                stored += self.recall(work, table, piece, bounds[index], bounds[index + 1])
            return stored
        if count and bounds[0] == 0 and self.prefixes:
            stored, first = self.recall(work, table, piece, 0, bounds[1]), 1
        # All the slots are asked for before any is read, so that their cache misses overlap.
        probes = cython.declare(Probes)
        data, slots, shift = piece.data, table.slots, table.shift
        for index in range(first, count):
            text, shape = data + bounds[index], SHAPES + min(bounds[index + 1] - bounds[index], SHORT_KEY + 1)
            key_low, key_high = load64(text) & shape.low, load64(text + 8) & shape.high | shape.tag
            slot = home(slots, shift, key_low, key_high)
            probes[index] = Probe(key_low, key_high, slot)
            prefetch(slot)
        out = room(cython.address(work.out), count * INLINE_IDS * cython.sizeof(u32))
        for index in range(first, count):
            slot = probes[index].slot
            if atomic_load(cython.address(slot.key_high)) == probes[index].key_high:
                value_high = slot.value_high
                if slot.key_low == probes[index].key_low and value_high >> 56 <= INLINE_IDS:
                    store64(out, slot.value_low)
                    store64(out + 8, value_high & IDS_MASK)
                    out += (value_high >> 56) * cython.sizeof(u32)
                    continue
            work.out.size = out - work.out.data
            stored += self.recall(work, table, piece, bounds[index], bounds[index + 1])
            out = room(cython.address(work.out), count * INLINE_IDS * cython.sizeof(u32))
        work.out.size = out - work.out.data
        return stored

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def recall(self, work: WorkPtr, table: MemoTable, piece: PiecePtr, start: Size, end: Size) -> Flag:
        """Outputs the tokens of any one piece. Returns whether it stored them."""
        text, size = piece.data + start, end - start
        part = Piece(text, size, cython.NULL, 0, True, piece.ascii)
        if start == 0:
            part.head, part.continues = min(piece.head, size), piece.continues
        if size > LONGEST_KEY:
            part.origins = piece.origins + start if work.aligned else cython.NULL
            self.next.run(work, cython.address(part))
            return False
        flags: u64 = STARTS if self.prefixes and not part.continues else 0
        entry = _key(text, size, flags | AT_HEAD if self.reads_head and part.head else flags)
        before, word = work.out.size, work.word
        stored: Flag = False
        slot = table.find(cython.address(entry), text, size)
        if not slot:
            stored = self.compute(work, table, cython.address(part), cython.address(entry))
        elif slot.value_high >> 56 <= INLINE_IDS:
            out = room(cython.address(work.out), INLINE_IDS * cython.sizeof(u32))
            store64(out, slot.value_low)
            store64(out + 8, slot.value_high & IDS_MASK)
            work.out.size += (slot.value_high >> 56) * cython.sizeof(u32)
        else:
            append(cython.address(work.out), table.spilled(slot), slot.value_low >> 32)
            work.word = cython.cast(u32, slot.value_high)
        if work.aligned:
            _place(work, before, piece.origins + start, word)
        return stored

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def compute(self, work: WorkPtr, table: MemoTable, part: PiecePtr, entry: SlotPtr) -> Flag:
        before, spellings, enough = work.out.size, work.spellings.size, work.enough
        if work.aligned:
            part.origins = OWN_BYTES
        # A later memo must not stop early in what this one will store.
        work.word, work.enough = 0, ENDLESS
        self.next.run(work, part)
        work.enough = enough
        if work.spellings.size != spellings:
            return False
        value, size = room(cython.address(work.out), 0) - work.out.size + before, work.out.size - before
        if work.aligned or size // cython.sizeof(u32) > INLINE_IDS or part.size > SHORT_KEY:
            entry.value_high = work.word
            return table.spill(entry, part.data, part.size, value, size) and table.insert(entry)
        entry.value_low = load64(value)
        entry.value_high = load64(value + 8) & IDS_MASK | cython.cast(u64, size // cython.sizeof(u32)) << 56
        return table.insert(entry)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _place(work: WorkPtr, before: Size, origins: SpanPtr, word: u32) -> cython.void:
    """Moves the newest tokens from their piece's own bytes and words to those of the text."""
    token = cython.cast(TokenPtr, work.out.data + before)
    while token < cython.cast(TokenPtr, work.out.data + work.out.size):
        token[0] = Token(token.id, origins[token.start].start, origins[token.end - 1].end, word + token.word)
        token += 1
    work.word += word
