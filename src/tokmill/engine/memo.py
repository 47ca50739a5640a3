# cython: infer_types=True
"""The stage that makes the engine fast: it cuts text into pieces, and recalls the tokens of each.

Only a piece that it has not met goes on to the pre-tokenizers and the model.
"""

import cython
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.block import Block, BlockPtr, Probe, ProbePtr, Shape, part_of
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.cutter import SAME_WORD, Cutter
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_load,
    char_size,
    copy_over,
    load64,
    prefetch,
)
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    SlotPtr,
    SpanPtr,
    Status,
    Token,
    TokenPtr,
    U16Ptr,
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
    STARTS,
    MemoTable,
    home,
)
from cython.cimports.tokmill.engine.scan import BLOCK
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import Stage
from cython.cimports.tokmill.engine.strays import Strays
from cython.cimports.tokmill.engine.workspace import let_go_of_tables

SHAPES = cython.declare(Shape[17])
SHAPES[:] = [
    {"low": (1 << 8 * min(n, 8)) - 1, "high": (1 << 8 * max(n - 8, 0)) - 1, "tag": n << 56, "unused": 0}
    for n in range(SHORT_KEY + 1)
] + [{"low": 0, "high": 0, "tag": cython.cast(u64, HASHED | SHORT_KEY) << 56, "unused": 0}]
# The bound of the table for ids, and of that for aligned tokens.
MOST_SLOTS = cython.declare(Size[2], [1 << 20, 1 << 18])


@cython.final
@cython.cclass
class Memo(Stage):
    """`cutter` is for bare ids, and `word_cutter` for aligned tokens.

    With `prefixes` or `reads_head`, later stages treat a piece differently at a start, or at the text's head.
    """

    strays: Strays
    cutter: Cutter
    word_cutter: Cutter
    prefixes: Flag
    reads_head: Flag
    tables: list
    # The same tables, for threads without the GIL to compare theirs with.
    current = cython.declare(cython.pointer[PyObject][2])
    renewing: Flag

    def __init__(self, cutter: Cutter, word_cutter: Cutter, prefixes: Flag, reads_head: Flag) -> None:
        self.cutter, self.word_cutter = cutter, word_cutter
        self.prefixes, self.reads_head = prefixes, reads_head
        self.tables = [None, None]

    def __dealloc__(self) -> None:
        let_go_of_tables()

    def hand_to(self, later: Stage) -> None:
        super().hand_to(later)
        self.strays = Strays(later, self.cutter)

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
                values = cython.address(scratch.text)
                self.strays.settle(work, cython.cast(MemoTable, work.table), piece, block, values)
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
        part = part_of(piece, start, end - start)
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
            _place(cython.cast(TokenPtr, out), slot, piece.origins + start, work.word)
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
        probe.key_high |= first_flags << 56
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
    block.stray_count = strays
    return strays


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _place(out: TokenPtr, slot: SlotPtr, origins: SpanPtr, first_word: u32) -> cython.void:
    """Moves a slot's tokens from their piece's own bytes and words to those of the text."""
    tokens = cython.cast(TokenPtr, slot.value_low)
    for token in tokens[: cython.cast(u32, slot.value_high) // cython.sizeof(Token)]:
        out[0] = Token(
            token.id, origins[token.start].start, origins[token.end - 1].end, first_word + token.word
        )
        out += 1
