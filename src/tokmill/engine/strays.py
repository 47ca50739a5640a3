# cython: infer_types=True
"""The memo's slow path, for the pieces that are not in their home slot: it finds them, or computes them."""

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.tokmill.engine.block import BlockPtr, MissPtr, part_of
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.cutter import UNBOUND, Cutter
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    bits_at,
    char_size,
    digest,
    load64,
    prefetch,
)
from cython.cimports.tokmill.engine.layout import (
    BufferPtr,
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Slot,
    Span,
    SpellingPtr,
    Status,
    Token,
    Word,
    WordPtr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.memo_table import (
    AT_HEAD,
    HASHED,
    INLINE_IDS,
    LONGEST_KEY,
    SHORT_KEY,
    SPILLED,
    STARTS,
    MemoTable,
    home,
)
from cython.cimports.tokmill.engine.models.base import queue_word
from cython.cimports.tokmill.engine.stage import Stage, next_spelling

IDS_MASK = cython.declare(u64, (1 << 56) - 1)
MIX = cython.declare(u64, 0x9E3779B97F4A7C15)
# A piece is encoded as if each byte were its own origin, so that its tokens fit wherever it comes again.
OWN_BYTES = cython.declare(Span[256])
OWN_BYTES[:] = [{"start": index, "end": index + 1} for index in range(LONGEST_KEY + 1)]
# The slot of a piece that is too long to store, or has tokens that are spelled as the text.
UNSTORED = cython.declare(Slot, Slot(0, 0, 0, cython.cast(u64, SPILLED) << 56))


@cython.final
@cython.cclass
class Strays:
    """`later` is the stage behind the memo."""

    def __init__(self, later: Stage, cutter: Cutter) -> None:
        self.next, self.lead, self.lead_size = later, cutter.lead, cutter.lead_size
        while later.next is not None:
            later = later.next
        self.model = later

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def settle(
        self, work: WorkPtr, table: MemoTable, piece: PiecePtr, block: BlockPtr, values: BufferPtr
    ) -> Status:
        """Gives each stray a slot: one further on in the table, or a new one whose tokens lie in `values`."""
        word, spellings = work.word, work.spellings.size
        block.miss_count = 0
        index: Size
        for index in range(block.stray_count):
            _prepare(table, block, block.strays[index])
        work.defers = True
        for index in range(block.stray_count):
            self.find_or_queue(work, table, piece, block, block.strays[index])
        work.defers, work.word = False, word
        if not block.miss_count:
            return 0
        # The model writes to the side.
        values.size = 0
        room(values, 0)
        work.out, values[0] = values[0], work.out
        self.model.catch_up(work)
        work.out, values[0] = values[0], work.out
        _store(work, table, block, values.data, spellings)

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
            queue_word(work, self.lead, self.lead_size * spaced, text + spaced, size - spaced)
        else:
            part = part_of(piece, block.start + start, size)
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
@cython.exceptval(check=False)
def _prepare(table: MemoTable, block: BlockPtr, index: Size) -> cython.void:
    """Completes a long key, and asks for the memory that this stray is likely to need."""
    probe, size = block.probes + index, block.bounds[index + 1] - block.bounds[index]
    if SHORT_KEY < size <= LONGEST_KEY:
        probe.key_low = digest(block.text + block.bounds[index], size)
        probe.key_high = (probe.key_high >> 56 & (STARTS | AT_HEAD) | HASHED) << 56 | size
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
