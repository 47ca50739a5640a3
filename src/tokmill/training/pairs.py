# cython: infer_types=True
"""Finds and merges the most frequent pair of neighbouring symbols, again and again.

A token's symbol stands in its first cell and in its last, and a pair is known by its joints: the places
where its right token starts. All joints of a pair come into being at once, with the newer of its two
tokens, so its count can only fall. That is why no table of counts is kept up to date: a count in the
heap is an upper bound, and the pair on top is counted again before it is believed.
"""

import cython
import numpy as np
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.intrinsics import prefetch
from cython.cimports.tokmill.engine.layout import Flag, Size, Status, u32, u64
from cython.cimports.tokmill.training.corpus import BLOCK_BITS, LOOKAHEAD, Corpus, Grouper
from cython.cimports.tokmill.training.pairs import Pair, PairPtr


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _outranks(one: PairPtr, other: PairPtr) -> Flag:
    if one.count != other.count:
        return one.count > other.count
    return one.left < other.left or (one.left == other.left and one.right < other.right)


@cython.final
@cython.cclass
class Pairs:
    """The pairs of a corpus, best first: by count, then by the older left and the older right symbol."""

    corpus: Corpus
    grouper: Grouper
    lengths: u32[::1]
    symbols: u32
    longest: u32
    min_count: u64
    # Pairs rarer than this are not listed. Most pairs are rare, and are never needed.
    floor: u64
    joints: u32[::1]
    joints_used: Size
    scratch: u32[::1]
    heap: PairPtr
    heap_size: Size
    heap_memory: Memory
    best: Pair

    def __init__(self, corpus: Corpus, alphabet_size: int, merges: int, min_count: int, longest: int) -> None:
        self.corpus = corpus
        self.grouper = Grouper(corpus, alphabet_size + merges)
        self.lengths = np.ones(alphabet_size + merges + 1, np.uint32)
        self.symbols = alphabet_size + 1
        self.longest = min(longest, corpus.size)
        self.min_count = min_count
        # A guess, somewhat under the count of the last merge. A wrong one costs only time.
        self.floor = max(min_count, 2, (int(np.sum(corpus.weights)) << BLOCK_BITS) // (256 * merges + 1))
        # Each merged joint frees its own entry and makes at most two.
        self.joints = np.empty(2 * corpus.size, np.uint32)
        self.scratch = np.empty(corpus.size, np.uint32)
        self.heap_memory = Memory()
        self._list_all()

    def pop(self) -> tuple[int, int] | None:
        """Removes and returns the best pair, which the caller may then `merge`."""
        while True:
            while self.heap_size:
                self.best = self.heap[0]
                self._recount(cython.address(self.best))
                if self.best.count < self.heap[0].count and self.best.count >= self.floor:
                    self._replace_top(self.best)
                    continue
                self.heap_size -= 1
                self._replace_top(self.heap[self.heap_size])
                if self.best.count >= self.floor:
                    return self.best.left, self.best.right
            if self.floor == self.min_count:
                return None
            self.floor = max(self.min_count, self.floor // 4)
            self._list_all()

    def merge(self) -> None:
        """Turns the pair last popped into the next symbol."""
        cells = cython.address(self.corpus.cells[0])
        starts = cython.address(self.scratch[0])
        left_length, right_length = self.lengths[self.best.left], self.lengths[self.best.right]
        token = self.symbols
        self.symbols += 1
        self.lengths[token] = left_length + right_length

        merged: Size = 0
        for index in range(self.best.start, self.best.start + self.best.size):
            joint = self.joints[index]
            if cells[joint - 1] == self.best.left:  # In "aaa", the first merge spoils the second.
                cells[joint - left_length] = cells[joint + right_length - 1] = token
                starts[merged] = joint - left_length
                merged += 1

        freed = self.best.start
        for index in range(
            self.grouper.split(starts, merged, -1, self.floor, cython.address(self.joints[freed]))
        ):
            group = self.grouper.groups[index]
            if group.symbol != token:  # That pair is listed below.
                self._push(Pair(group.weight, group.symbol, token, freed + group.start, group.size))
        for index in range(merged):
            starts[index] += left_length + right_length
        self._list_followers(token, merged)

    @cython.cfunc
    def _list_all(self) -> Status:
        """Fills the empty heap with every pair that reaches the floor."""
        cells = cython.address(self.corpus.cells[0])
        ends: u32[::1] = np.zeros(self.symbols + 1, np.uint32)
        place: Size = 0
        while place < self.corpus.size:
            ends[cells[place] + 1] += cells[place] != 0
            place += self.lengths[cells[place]]
        ends = np.cumsum(ends, dtype=np.uint32)
        place = 0
        while place < self.corpus.size:
            left = cells[place]
            place += self.lengths[left]
            if left:
                self.joints[ends[left]] = place
                ends[left] += 1

        self.joints_used = 0
        for left in range(1, self.symbols):
            count: Size = ends[left] - ends[left - 1]
            joints = cython.address(self.joints[ends[left - 1]])
            memcpy(cython.address(self.scratch[0]), joints, count * cython.sizeof(u32))
            self._list_followers(left, count)

    @cython.cfunc
    def _list_followers(self, left: u32, count: Size) -> Status:
        """Lists the pairs at the first `count` joints in `scratch`, which all follow the symbol `left`."""
        target = cython.address(self.joints[self.joints_used])
        for index in range(self.grouper.split(cython.address(self.scratch[0]), count, 0, self.floor, target)):
            group = self.grouper.groups[index]
            self._push(Pair(group.weight, left, group.symbol, self.joints_used, group.size))
            self.joints_used += group.size

    @cython.cfunc
    @cython.exceptval(check=False)
    def _recount(self, pair: PairPtr) -> Status:
        cells = cython.address(self.corpus.cells[0])
        weights = cython.address(self.corpus.weights[0])
        joints = cython.address(self.joints[pair.start])
        left, right = pair.left, pair.right
        kept: Size = 0
        count: u64 = 0
        size: Size = pair.size
        for index in range(min(size, LOOKAHEAD)):
            prefetch(cells + joints[index])
        for index in range(size):
            prefetch(cells + joints[min(index + LOOKAHEAD, size - 1)])
            joint = joints[index]
            alive: u64 = (cells[joint - 1] == left) & (cells[joint] == right)
            joints[kept] = joint
            kept += alive
            count += alive * weights[joint >> BLOCK_BITS]
        pair.size = kept
        pair.count = count

    @cython.cfunc
    def _push(self, pair: Pair) -> Status:
        if self.lengths[pair.left] + self.lengths[pair.right] > self.longest:
            return 0
        self.heap = cython.cast(
            PairPtr,
            room(cython.address(self.heap_memory.buffer), (self.heap_size + 1) * cython.sizeof(Pair)),
        )
        hole = self.heap_size
        self.heap_size += 1
        while hole and _outranks(cython.address(pair), self.heap + (hole - 1) // 2):
            self.heap[hole] = self.heap[(hole - 1) // 2]
            hole = (hole - 1) // 2
        self.heap[hole] = pair
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _replace_top(self, pair: Pair) -> Status:
        hole: Size = 0
        while 2 * hole + 1 < self.heap_size:
            child = 2 * hole + 1
            if child + 1 < self.heap_size:
                child += _outranks(self.heap + child + 1, self.heap + child)
            if not _outranks(self.heap + child, cython.address(pair)):
                break
            self.heap[hole] = self.heap[child]
            hole = child
        self.heap[hole] = pair
