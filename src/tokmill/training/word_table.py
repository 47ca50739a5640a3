# cython: infer_types=True
"""A last stage that numbers the words it is handed, in place of a model.

To the engine a word's number is an id like any other, so its memo answers for every repeated word, and
counting words is counting ids.
"""

import cython
import numpy as np
from cython.cimports.cpython.pythread import (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.tokmill.engine.buffer import append, release, room
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.intrinsics import load64
from cython.cimports.tokmill.engine.layout import (
    Buffer,
    BytePtr,
    PiecePtr,
    Size,
    SizePtr,
    Status,
    U32Ptr,
    U64Ptr,
    WordPtr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.stage import emit
from cython.cimports.tokmill.training.word_table import SHARDS, Shard, ShardPtr

from tokmill.training.corpus import Words

MIX = cython.declare(u64, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash(data: BytePtr, size: Size) -> u64:
    state: u64 = size
    for at in range(0, size, 8):
        spare: Size = max(0, at + 8 - size)
        state = (state ^ load64(data + at) << 8 * spare) * MIX
        state ^= state >> 29
    return state * MIX >> 24


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _number_of(shard: ShardPtr, data: BytePtr, size: Size, tag: u32) -> Size:
    """Adds the word if it is new."""
    if 2 * shard.size * cython.cast(Size, cython.sizeof(u64)) >= shard.slots.size:
        _double_slots(shard)
    slots, bounds = cython.cast(U64Ptr, shard.slots.data), cython.cast(SizePtr, shard.bounds.data)
    mask: Size = shard.slots.size // cython.sizeof(u64) - 1
    index: Size = tag & mask
    while slots[index]:
        if slots[index] >> 32 == tag:
            number: Size = cython.cast(u32, slots[index]) - 1
            start = bounds[number]
            if bounds[number + 1] - start == size and not memcmp(shard.text.data + start, data, size):
                return number
        index = (index + 1) & mask
    append(cython.address(shard.text), data, size)
    _close_word(shard)
    shard.size += 1
    slots[index] = cython.cast(u64, tag) << 32 | shard.size
    return shard.size - 1


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _close_word(shard: ShardPtr) -> Status:
    cython.cast(SizePtr, room(cython.address(shard.bounds), cython.sizeof(Size)))[0] = shard.text.size
    shard.bounds.size += cython.sizeof(Size)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _double_slots(shard: ShardPtr) -> Status:
    count: Size = shard.slots.size // cython.sizeof(u64)
    mask: Size = max(2 * count, 16) - 1
    grown = Buffer(cython.NULL, 0, 0)
    slots = cython.cast(U64Ptr, room(cython.address(grown), (mask + 1) * cython.sizeof(u64)))
    grown.size = (mask + 1) * cython.sizeof(u64)
    memset(slots, 0, grown.size)
    for slot in cython.cast(U64Ptr, shard.slots.data)[:count]:
        if slot:
            index: Size = slot >> 32 & mask
            while slots[index]:
                index = (index + 1) & mask
            slots[index] = slot
    release(cython.address(shard.slots))
    shard.slots = grown


@cython.final
@cython.cclass
class WordTable(Model):
    """There can be more words than ids, so words are numbered in pages of `page_size`.

    Below `page_size`, an id is a word on a page. The page is 0 unless the id before, less `page_size`, names
    another. The ids from `ignored` on are not counted.
    """

    shards = cython.declare(Shard[SHARDS])
    page_size: Size
    ignored: u32
    counts: u64[::1]

    def __init__(self, ignored: u32, page_size: Size) -> None:
        self.page_size, self.ignored = page_size, ignored
        self.counts = np.zeros(0, np.uint64)
        for index in range(SHARDS):
            _close_word(self.shards + index)
            self.shards[index].lock = PyThread_allocate_lock()
            if not self.shards[index].lock:
                raise MemoryError

    def __dealloc__(self) -> None:
        for index in range(SHARDS):
            shard = self.shards + index
            release(cython.address(shard.text))
            release(cython.address(shard.bounds))
            release(cython.address(shard.slots))
            if shard.lock:
                PyThread_free_lock(shard.lock)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        while word < end:
            number = self.number_of(text.data + word.start, word.end - word.start)
            if number >= self.page_size:
                emit(work, text, self.page_size + number // self.page_size, word.start, word.end)
                number %= self.page_size
            emit(work, text, number, word.start, word.end)
            word.reach = work.out.size
            word += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def number_of(self, data: BytePtr, size: Size) -> Size:
        bits = _hash(data, size)
        home: Size = bits % SHARDS
        shard = self.shards + home
        PyThread_acquire_lock(shard.lock, WAIT_LOCK)
        try:
            return _number_of(shard, data, size, bits // SHARDS) * SHARDS + home
        finally:
            PyThread_release_lock(shard.lock)

    def count(self, encoded: Encoded) -> None:
        """Adds the words of texts that were encoded with this stage."""
        needed = SHARDS * max([self.shards[index].size for index in range(SHARDS)])
        if needed > self.counts.shape[0]:
            self.counts = np.concatenate([self.counts, np.zeros(needed, np.uint64)])
        page_start: Size = 0
        for id in cython.cast(U32Ptr, encoded.tokens.buffer.data)[: encoded.total]:
            if id < self.page_size:
                self.counts[page_start + id] += 1
                page_start = 0
            elif id < self.ignored:
                page_start = (id - self.page_size) * self.page_size

    def words(self) -> Words:
        text = bytearray()
        sizes: list[np.ndarray] = [np.zeros(1, np.intp)]
        counts = []
        for index in range(SHARDS):
            shard = self.shards + index
            text += shard.text.data[: shard.text.size]
            sizes.append(np.ediff1d(np.frombuffer(shard.bounds.data[: shard.bounds.size], np.intp)))
            counts.append(np.asarray(self.counts)[index::SHARDS][: shard.size])
        return Words(np.frombuffer(text, np.uint8), np.cumsum(np.concatenate(sizes)), np.concatenate(counts))
