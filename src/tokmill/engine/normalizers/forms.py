# cython: infer_types=True
"""Unicode's four normalization forms."""

from functools import cache

import cython
from cython.cimports.libc.stdlib import qsort
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.char_table import CharTable, Replacements
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size
from cython.cimports.tokmill.engine.layout import (
    BufferPtr,
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Status,
    U64Ptr,
    WorkPtr,
    u8,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.normalizers.forms import Part, PartPtr
from cython.cimports.tokmill.engine.normalizers.sparse import Changes, SparseRewriter
from cython.cimports.tokmill.engine.utf8 import write_char

from tokmill.engine import unicode
from tokmill.engine.char_table import singles

# Hangul syllables are numbered by their leading consonant, vowel and optional trailing consonant.
SYLLABLES = cython.declare(u32, 0xAC00)
LEADS = cython.declare(u32, 0x1100)
VOWELS = cython.declare(u32, 0x1161)
TAILS = cython.declare(u32, 0x11A7)
LEAD_COUNT = cython.declare(u32, 19)
VOWEL_COUNT = cython.declare(u32, 21)
TAIL_COUNT = cython.declare(u32, 28)
SYLLABLE_COUNT = cython.declare(u32, 11172)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _by_rank(first: cython.p_const_void, second: cython.p_const_void) -> cython.int:
    one, other = cython.cast(PartPtr, first), cython.cast(PartPtr, second)
    if one.rank != other.rank:
        return -1 if one.rank < other.rank else 1
    return -1 if one.index < other.index else 1


@cache
def _tables(compatible: bool, composes: bool) -> tuple[Changes, CharTable, Replacements]:
    decompositions, classes = unicode.mapping("nfkd" if compatible else "nfd"), unicode.combining_classes()
    ranks = CharTable()
    for char, rank in classes.items():
        ranks.paint([(char, char)], rank)
    unstable = CharTable().paint(singles(decompositions), 1)
    if composes:
        pairs, canonical = unicode.compositions(), unicode.mapping("nfd")
        unstable.paint(
            singles([char for char in pairs.values() if decompositions[char] == canonical[char]]), 0
        )
        unstable.paint([(VOWELS, TAILS + TAIL_COUNT - 1), *singles([second for _, second in pairs])], 1)
    else:
        unstable.paint([(SYLLABLES, SYLLABLES + SYLLABLE_COUNT - 1)], 1)
    return Changes(unstable.paint(singles(classes), 1), range(0x80)), ranks, Replacements(decompositions)


@cython.final
@cython.cclass
class NormalForm(SparseRewriter):
    """A stable character is in normal form, and nothing before it can move past it or combine with it.

    So only each run of unstable characters needs work, together with the one character before it.
    """

    ranks: CharTable
    decompositions: Replacements
    composes: Flag
    # Sorted, each as first << 42 | second << 21 | composite.
    pairs: Memory
    pair_count: Size

    def __init__(self, compatible: bool, composes: bool) -> None:
        changes, self.ranks, self.decompositions = _tables(compatible, composes)
        super().__init__(changes, looks_back=composes)
        self.composes = composes
        pairs = sorted(unicode.compositions().items()) if composes else []
        self.pairs, self.pair_count = Memory(8 * len(pairs)), len(pairs)
        for index, ((first, second), composite) in enumerate(pairs):
            cython.cast(U64Ptr, self.pairs.buffer.data)[index] = first << 42 | second << 21 | composite

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite(self, work: WorkPtr, piece: PiecePtr, start: Size) -> Size:
        end = start + char_size(piece.data[start])
        while end < piece.size and self.flagged.kinds[char_at(piece.data + end)]:
            end += char_size(piece.data[end])
        self.normalize(work, piece, start, end)
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def normalize(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        encoded = cython.declare(u8[4])
        buffer = cython.address(work.scratch[self.depth].extra)
        buffer.size = 0
        position = start
        while position < end:
            self.decompose(buffer, piece.data + position)
            position += char_size(piece.data[position])
        parts = cython.cast(PartPtr, buffer.data)
        count: Size = buffer.size // cython.sizeof(Part)
        index: Size
        marks: Size = 0
        for index in range(count + 1):
            if index == count or parts[index].rank == 0:
                if index - marks > 1:
                    qsort(parts + marks, index - marks, cython.sizeof(Part), _by_rank)
                marks = index + 1
        # Sources are dealt out after sorting, so that offsets never run backwards.
        position, source = start, start
        for index in range(count):
            if parts[index].consumes:
                source = position
                position += char_size(piece.data[position])
            parts[index].start, parts[index].end = source, max(position, source + 1)
        for index in range(self.compose(parts, count) if self.composes else count):
            self.put(
                work,
                piece,
                parts[index].start,
                parts[index].end,
                encoded,
                write_char(encoded, parts[index].code),
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def decompose(self, buffer: BufferPtr, at: BytePtr) -> Status:
        char, entry = char_at(at), self.decompositions.get(char_at(at))
        syllable: u32 = char - SYLLABLES
        if syllable < SYLLABLE_COUNT:
            self.add_part(buffer, LEADS + syllable // (VOWEL_COUNT * TAIL_COUNT), True)
            self.add_part(buffer, VOWELS + syllable // TAIL_COUNT % VOWEL_COUNT, False)
            if syllable % TAIL_COUNT:
                self.add_part(buffer, TAILS + syllable % TAIL_COUNT, False)
        elif entry[0] == 0:
            self.add_part(buffer, char, True)
        position: Size = 1
        while position <= entry[0]:
            self.add_part(buffer, char_at(entry + position), position == 1)
            position += char_size(entry[position])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_part(self, buffer: BufferPtr, char: u32, consumes: Flag) -> Status:
        part = Part(char, self.ranks.kinds[char], buffer.size // cython.sizeof(Part), consumes, 0, 0)
        cython.cast(PartPtr, room(buffer, cython.sizeof(Part)))[0] = part
        buffer.size += cython.sizeof(Part)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compose(self, parts: PartPtr, count: Size) -> Size:
        """Joins parts in place, and returns how many are left."""
        starter: Size = -1
        kept: Size = 0
        index: Size
        for index in range(count):
            part = parts[index]
            blocked: Flag = starter < 0 or (kept - 1 > starter and parts[kept - 1].rank >= part.rank)
            composite = 0 if blocked else self.composite(parts[starter].code, part.code)
            if composite:
                parts[starter].code = composite
                parts[starter].end = parts[kept - 1].end = part.end
                continue
            if part.rank == 0:
                starter = kept
            parts[kept] = part
            kept += 1
        return kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def composite(self, first: u32, second: u32) -> u32:
        """The character that two combine into, or 0."""
        if first - LEADS < LEAD_COUNT and second - VOWELS < VOWEL_COUNT:
            return SYLLABLES + ((first - LEADS) * VOWEL_COUNT + second - VOWELS) * TAIL_COUNT
        if first - SYLLABLES < SYLLABLE_COUNT and TAILS < second < TAILS + TAIL_COUNT:
            return 0 if (first - SYLLABLES) % TAIL_COUNT else first + second - TAILS
        pairs = cython.cast(U64Ptr, self.pairs.buffer.data)
        wanted: u64 = cython.cast(u64, first) << 21 | second
        low: Size = 0
        high = self.pair_count
        while low < high:
            middle = (low + high) // 2
            if pairs[middle] >> 21 < wanted:
                low = middle + 1
            else:
                high = middle
        return pairs[low] & 0x1FFFFF if pairs[low] >> 21 == wanted else 0

    def is_local(self) -> bool:
        return True
