# cython: infer_types=True
"""The distinct words of a corpus as one flat array of symbols, which all trainers work on."""

from typing import NamedTuple

import cython
import numpy as np
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size, prefetch
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u8, u32, u64
from cython.cimports.tokmill.training.corpus import BLOCK_BITS, LOOKAHEAD, Group, GroupPtr

# Places are 32 bits wide, and BPE lists each at most twice.
CELL_LIMIT = 1 << 31
# The low bits of a letter say where in its word the character stands. The code point is above them.
CONTINUES, ENDS, FLAG_BITS = 1, 2, 2


class Words(NamedTuple):
    """Word i is `text[bounds[i]:bounds[i + 1]]`, and occurs `counts[i]` times. Their order means nothing."""

    text: np.ndarray
    bounds: np.ndarray
    counts: np.ndarray


@cython.final
@cython.cclass
class Corpus:
    """Words side by side, with the symbol 0 between them. No piece spans a 0.

    Words of equal count lie together, so that a place's weight comes from a table small enough to stay
    in cache. A cell holds a letter plus one until `relabel` replaces it with a symbol.
    """

    def __init__(self, words: Words, longest_run: int | None) -> None:
        """A word is broken after every `longest_run` characters."""
        run_limit: Size = longest_run or CELL_LIMIT
        text: u8[::1] = words.text
        bounds: Size[::1] = words.bounds
        counts: u64[::1] = words.counts
        order: Size[::1] = np.argsort(words.counts, kind="stable")
        padding = (len(np.unique(words.counts)) + 1) << BLOCK_BITS
        capacity = len(text) + len(text) // run_limit + len(order) + padding
        if capacity > CELL_LIMIT:
            raise ValueError("The corpus has more than 2 GiB of distinct words. Train on a sample of it.")
        self.cells = np.zeros(capacity, np.uint32)
        self.weights = np.zeros((capacity >> BLOCK_BITS) + 1, np.uint64)

        continues: u32 = CONTINUES
        ends: u32 = ENDS
        flag_bits: cython.int = FLAG_BITS
        place: Size = 1
        for rank in range(order.shape[0]):
            word = order[rank]
            if rank and counts[word] != counts[order[rank - 1]]:
                place = ((place >> BLOCK_BITS) + 1) << BLOCK_BITS
            at: Size = bounds[word]
            run: Size = 0
            while at < bounds[word + 1]:
                flags: u32 = continues if at > bounds[word] else 0
                code: u32 = char_at(cython.address(text[at]))
                at += char_size(text[at])
                if at == bounds[word + 1]:
                    flags |= ends
                if run == run_limit:
                    place += 1
                    run = 0
                self.cells[place] = (code << flag_bits | flags) + 1
                self.weights[place >> BLOCK_BITS] = counts[word]
                place += 1
                run += 1
            place += 1
        self.size = place

    def count_letters(self) -> dict[int, int]:
        """How often each letter occurs, in rising order of letter."""
        totals: u64[::1] = np.zeros(int(np.max(self.cells)) + 1, np.uint64)
        for place in range(self.size):
            totals[self.cells[place]] += self.weights[place >> BLOCK_BITS]
        return {cell - 1: totals[cell] for cell in range(1, totals.shape[0]) if totals[cell]}

    def relabel(self, symbols: dict[int, int]) -> None:
        """Gives each letter its symbol, from 1 up. A letter that has none becomes a break in its word."""
        table: u32[::1] = np.zeros(int(np.max(self.cells)) + 1, np.uint32)
        for letter, symbol in symbols.items():
            table[cython.cast(Size, letter) + 1] = symbol
        for place in range(self.size):
            self.cells[place] = table[self.cells[place]]

    def spell(self, start: Size, length: Size, alphabet: list[str]) -> str:
        return "".join([alphabet[self.cells[place] - 1] for place in range(start, start + length)])


@cython.final
@cython.cclass
class Grouper:
    """A counting sort of places by a symbol near each, whose time does not grow with the alphabet."""

    def __init__(self, corpus: Corpus, symbols: Size) -> None:
        self.corpus = corpus
        self.memory = Memory(2 * (symbols + 2) * cython.sizeof(Group))
        self.groups = cython.cast(GroupPtr, self.memory.buffer.data)
        self.by_symbol = self.groups + symbols + 2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def split(self, places: U32Ptr, count: Size, offset: Size, floor: u64, target: U32Ptr) -> Size:
        """Copies `places` to `target`, grouped by the symbol `offset` cells on and otherwise in order.

        Leaves out the symbol 0 and groups lighter than `floor`. Returns how many of `groups` it has filled.
        """
        cells = cython.address(self.corpus.cells[0]) + offset
        weights = cython.address(self.corpus.weights[0])
        seen: Size = 0
        for index in range(count):
            prefetch(cells + places[min(index + LOOKAHEAD, count - 1)])
            symbol = cells[places[index]]
            group = self.by_symbol + symbol
            self.groups[seen].symbol = symbol
            seen += group.size == 0
            group.size += 1
            group.weight += weights[places[index] >> BLOCK_BITS]

        kept: Size = 0
        filled: u32 = 0
        for index in range(seen):
            symbol = self.groups[index].symbol
            group = self.by_symbol + symbol
            if symbol and group.weight >= floor:
                group.symbol = symbol
                group.start = filled
                filled += group.size
                self.groups[kept] = group[0]
                kept += 1
            else:
                group.size = group.weight = 0

        if kept:
            for index in range(count):
                prefetch(cells + places[min(index + LOOKAHEAD, count - 1)])
                group = self.by_symbol + cells[places[index]]
                if group.size:
                    target[group.start] = places[index]
                    group.start += 1
        for index in range(kept):
            group = self.by_symbol + self.groups[index].symbol
            group.size = group.weight = 0
        return kept
