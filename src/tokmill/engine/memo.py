# cython: infer_types=True
"""The stage that makes the engine fast: it cuts text into pieces, and recalls the tokens of each.

Only a piece that it has not met goes on to the pre-tokenizers and the model.
"""

import cython
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.cutter import SAME_WORD, UNBOUND, Cutter
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    atomic_load,
    bits_at,
    char_size,
    copy_over,
    digest,
    load64,
    prefetch,
)
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    Piece,
    PiecePtr,
    Size,
    Slot,
    Span,
    SpanPtr,
    SpellingPtr,
    Status,
    Token,
    TokenPtr,
    U16Ptr,
    Word,
    WordPtr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.memo import Block, BlockPtr, MissPtr, Probe, ProbePtr, Shape
from cython.cimports.tokmill.engine.memo_table import (
    INLINE_IDS,
    LONGEST_KEY,
    SHORT_KEY,
    SPILLED,
    MemoTable,
    home,
)
from cython.cimports.tokmill.engine.models.base import Model, queue_word
from cython.cimports.tokmill.engine.scan import BLOCK
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import Stage, next_spelling
from cython.cimports.tokmill.engine.workspace import let_go_of_tables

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
OWN_BYTES = cython.declare(Span[256])
OWN_BYTES[:] = [{"start": index, "end": index + 1} for index in range(LONGEST_KEY + 1)]
# The slot of a piece that is too long to store, or has tokens that are spelled as the text.
UNSTORED = cython.declare(Slot, Slot(0, 0, 0, cython.cast(u64, SPILLED) << 56))
# The bound of the table for ids, and of that for aligned tokens.
MOST_SLOTS = cython.declare(Size[2], [1 << 20, 1 << 18])


@cython.final
@cython.cclass
class Memo(Stage):
    """`cutter` is for bare ids, and `word_cutter` for aligned tokens.

    With `prefixes` or `reads_head`, later stages treat a piece differently at a start, or at the text's head.
    """

    model: Model
    cutter: Cutter
    word_cutter: Cutter
    prefixes: Flag
    reads_head: Flag
    tables: list
    # The same tables, for threads without the GIL to compare theirs with.
    current = cython.declare(cython.pointer[PyObject][2])
    renewing: Flag

    def __init__(
        self,
        cutter: Cutter,
        word_cutter: Cutter,
        prefixes: Flag,
        reads_head: Flag,
    ) -> None:
        self.cutter, self.word_cutter = cutter, word_cutter
        self.prefixes, self.reads_head = prefixes, reads_head
        self.tables = [None, None]

    def __dealloc__(self) -> None:
        let_go_of_tables()

    def hand_to(self, later: Stage) -> None:
        super().hand_to(later)
        while later.next is not None:
            later = later.next
        self.model = later

    def cuts_between(self, left: str, right: str, aligned: bool) -> bool:
        return (self.word_cutter if aligned else self.cutter).cuts_between(left, right, aligned)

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
            let_go_of_tables()
        self.tables[work.aligned] = table
        held = self.current[work.aligned] = cython.cast(cython.pointer[PyObject], table)
        Py_XINCREF(held)
        Py_XDECREF(work.table)
        work.table = held

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        if self.reads_head and piece.head > char_size(piece.data[0]):
            return self.next.run(work, piece)
        scratch = cython.address(work.scratch[self.depth])
        scratch.extra.size = 0
        block = cython.cast(BlockPtr, room(cython.address(scratch.extra), cython.sizeof(Block)))
        start: Size = 0
        block.marks[0] = 0
        while start < piece.size and work.out.size < work.enough:
            block.text, block.start, block.bounds[0] = piece.data + start, start, 0
            # Where few more tokens are wanted, a small block wastes less.
            size: Size = min(BLOCK, max(work.enough - work.out.size, LONGEST_KEY + 1), piece.size - start)
            block.count = self.cut(work, piece, block, start + 1, size)
            if not block.count:
                start = self.pass_long_piece(work, piece, block, start + size)
                continue
            if not work.table or work.table != self.current[work.aligned]:
                self.take_table(work)
            _probe(cython.cast(MemoTable, work.table), block, self.flags(piece) if start == 0 else 0)
            if strays := _list_strays(block):
                self.compute(work, cython.cast(MemoTable, work.table), piece, block, strays)
            self.output(work, piece, block)
            if strays and not self.renewing and cython.cast(MemoTable, work.table).is_full():
                self.take_table(work)
            start, block.marks[0] = start + block.bounds[block.count], block.marks[block.bounds[block.count]]
            heed_signals_between(block.start, start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def cut(self, work: WorkPtr, piece: PiecePtr, block: BlockPtr, start: Size, size: Size) -> Size:
        """Writes the ends of pieces among so many positions from `start` on, and returns how many."""
        cuts: U16Ptr = block.bounds + 1
        is_last: Flag = start + size > piece.size
        if work.aligned:
            count = self.word_cutter.find(piece, start, size - is_last, block.marks, cuts)
        else:
            count = self.cutter.find(piece, start, size - is_last, block.marks, cuts)
        cuts[count] = size
        return count + is_last

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def pass_long_piece(self, work: WorkPtr, piece: PiecePtr, block: BlockPtr, end: Size) -> Size:
        """Encodes from the block's start to the first cut after `end`, and returns that."""
        while not self.cut(work, piece, block, end + 1, min(BLOCK, piece.size - end)):
            heed_signals_between(end, end + BLOCK)
            end += BLOCK
        end += block.bounds[1]
        work.word -= block.marks[0] >> SAME_WORD & 1
        self.pass_on(work, piece, block.start, end)
        block.marks[0] = block.marks[block.bounds[1]]
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def pass_on(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        part = _part(piece, start, end - start)
        part.origins = piece.origins + start if work.aligned else cython.NULL
        self.next.run(work, cython.address(part))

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
        word, spellings = work.word, work.spellings.size
        block.miss_count = 0
        index: Size
        for index in range(strays):
            _prepare(table, block, block.strays[index])
        work.defers = True
        for index in range(strays):
            self.find_or_queue(work, table, piece, block, block.strays[index])
        work.defers, work.word = False, word
        if not block.miss_count:
            return 0
        # The model writes to the side.
        scratch.text.size = 0
        room(cython.address(scratch.text), 0)
        work.out, scratch.text = scratch.text, work.out
        self.model.catch_up(work)
        work.out, scratch.text = scratch.text, work.out
        _store(work, table, block, scratch.text.data, spellings)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_queue(
        self, work: WorkPtr, table: MemoTable, piece: PiecePtr, block: BlockPtr, index: Size
    ) -> Status:
        start: Size = block.bounds[index]
        probe, miss = block.probes + index, block.misses + block.miss_count
        text, size = block.text + start, block.bounds[index + 1] - start
        if size > LONGEST_KEY:
            probe.slot = cython.address(UNSTORED)
            return 0
        miss.entry.key_low, miss.entry.key_high = probe.key_low, probe.key_high
        if slot := table.find(cython.address(miss.entry), text, size):
            probe.slot = slot
            return 0
        # A new word often comes again within its block. The index may be stale, so the key decides.
        earlier = block.miss_by_hash + ((probe.key_low ^ probe.key_high) * MIX >> 56)
        if earlier[0] < block.miss_count and _same_key(block.misses + earlier[0], miss, text, size):
            probe.slot = cython.address(block.misses[earlier[0]].entry)
            return 0
        work.word = 0
        if not work.aligned and block.start + start and _is_one_word(text, block.marks + start, size):
            spaced: Size = text[0] == 0x20
            queue_word(work, self.cutter.lead, self.cutter.lead_size * spaced, text + spaced, size - spaced)
        else:
            part = _part(piece, block.start + start, size)
            if work.aligned:
                part.origins = OWN_BYTES
            self.next.run(work, cython.address(part))
        miss.text, miss.size, miss.words = text, size, work.queue.words.size // cython.sizeof(Word)
        miss.entry.value_high = cython.cast(u64, work.word) << 32
        probe.slot, earlier[0] = cython.address(miss.entry), block.miss_count
        block.miss_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def output(self, work: WorkPtr, piece: PiecePtr, block: BlockPtr) -> Status:
        probe: ProbePtr = block.probes
        end = probe + block.count
        while probe < end:
            out = room(cython.address(work.out), (end - probe) * INLINE_IDS * cython.sizeof(u32))
            while probe < end and (count := cython.cast(BytePtr, probe.slot)[31]) <= INLINE_IDS:
                memcpy(out, cython.address(probe.slot.value_low), 16)
                # The count lies in the fourth id's top byte.
                out[15] = 0
                out += count * cython.sizeof(u32)
                probe += 1
            work.out.size = out - work.out.data
            if probe < end:
                self.output_spilled(work, piece, block, probe - cython.cast(ProbePtr, block.probes))
                probe += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def output_spilled(self, work: WorkPtr, piece: PiecePtr, block: BlockPtr, index: Size) -> Status:
        slot, start = block.probes[index].slot, block.start + block.bounds[index]
        work.word -= block.marks[block.bounds[index]] >> SAME_WORD & 1
        if not slot.value_low:
            return self.pass_on(work, piece, start, block.start + block.bounds[index + 1])
        size: Size = cython.cast(u32, slot.value_high)
        out, value = room(cython.address(work.out), size), cython.cast(BytePtr, slot.value_low)
        work.out.size += size
        if work.aligned:
            count: Size = size // cython.sizeof(Token)
            _place(
                cython.cast(TokenPtr, out),
                cython.cast(TokenPtr, value),
                count,
                piece.origins + start,
                work.word,
            )
            work.word += slot.value_high >> 32 & 0xFFFFFF
        else:
            copy_over(out, value, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _probe(table: MemoTable, block: BlockPtr, first_flags: u64) -> cython.void:
    """Makes each piece's key. All the slots are asked for before any is read, so that their waits overlap."""
    text, slots, shift = block.text, table.slots, table.shift
    probe: ProbePtr = block.probes
    start: Size = 0
    end: Size
    ends: U16Ptr = block.bounds + 1
    for end in ends[: block.count]:
        shape = SHAPES + min(end - start, SHORT_KEY + 1)
        key_low = load64(text + start) & shape.low
        key_high = load64(text + start + 8) & shape.high | shape.tag
        slot = home(slots, shift, key_low, key_high)
        probe[0] = Probe(key_low, key_high, slot)
        prefetch(slot)
        start, probe = end, probe + 1
    if first_flags:
        probe = block.probes
        probe.key_high |= first_flags
        probe.slot = home(slots, shift, probe.key_low, probe.key_high)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _list_strays(block: BlockPtr) -> Size:
    """Tries each piece's home slot, without a branch. Returns how many need more than that."""
    probes: ProbePtr = block.probes
    strays: Size = 0
    index: Size
    for index in range(block.count):
        probe = probes + index
        differs = atomic_load(cython.address(probe.slot.key_high)) ^ probe.key_high
        block.strays[strays] = index
        strays += differs | probe.slot.key_low ^ probe.key_low != 0
    return strays


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prepare(table: MemoTable, block: BlockPtr, index: Size) -> cython.void:
    """Completes a long key, and asks for the memory that this stray is likely to need."""
    probe, size = block.probes + index, block.bounds[index + 1] - block.bounds[index]
    if SHORT_KEY < size <= LONGEST_KEY:
        probe.key_low = digest(block.text + block.bounds[index], size)
        probe.key_high = probe.key_high & (STARTS | AT_HEAD) | HASHED | size
        prefetch(home(table.slots, table.shift, probe.key_low, probe.key_high))
    else:
        prefetch(probe.slot + (probe.slot.key_high != 0))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_one_word(text: BytePtr, marks: BytePtr, size: Size) -> Flag:
    """Whether a piece has neighbours, and all are bound. The pre-tokenizers would then only hand it on."""
    gaps: Size = size - 1
    while gaps > 16 and not bits_at(marks + 1, UNBOUND):
        marks, gaps = marks + 16, gaps - 16
    unbound = bits_at(marks + 1, UNBOUND) & ((1 << min(gaps, 16)) - 1)
    return (unbound == 0) & (size > char_size(text[0]))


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
def _store(work: WorkPtr, table: MemoTable, block: BlockPtr, values: BytePtr, old_spellings: Size) -> Status:
    """Completes the misses' own slots, and copies them into the table. Takes back their spellings."""
    words = cython.cast(WordPtr, work.queue.words.data)
    spelling = cython.cast(SpellingPtr, work.spellings.data + old_spellings)
    last_spelling = cython.cast(SpellingPtr, work.spellings.data + work.spellings.size)
    stored: Size = 0
    start: Size = 0
    index: Size
    for index in range(block.miss_count):
        miss = block.misses + index
        end: Size = words[miss.words - 1].reach if miss.words else 0
        entry, value, size = cython.address(miss.entry), values + start, end - start
        count: u64 = size // cython.sizeof(u32)
        start, first_spelling = end, spelling
        while spelling < last_spelling and spelling.token * cython.cast(Size, cython.sizeof(Token)) < end:
            spelling = next_spelling(spelling)
        if spelling != first_spelling:
            entry[0] = UNSTORED
        elif work.aligned or count > INLINE_IDS or miss.size > SHORT_KEY:
            entry.value_low = cython.cast(cython.size_t, value)
            entry.value_high |= cython.cast(u64, SPILLED) << 56 | size
            stored += table.spill(entry, miss.text, miss.size) and table.insert(entry)
        else:
            entry.value_low, entry.value_high = load64(value), load64(value + 8) & IDS_MASK | count << 56
            stored += table.insert(entry)
    work.spellings.size = old_spellings
    atomic_add(cython.address(table.count), stored)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _place(out: TokenPtr, tokens: TokenPtr, count: Size, origins: SpanPtr, word: u32) -> cython.void:
    """Moves tokens from their piece's own bytes and words to those of the text."""
    index: Size
    for index in range(count):
        token = tokens[index]
        out[index] = Token(
            token.id, origins[token.start].start, origins[token.end - 1].end, word + token.word
        )
