# cython: infer_types=True
"""BPE's merges, checked against the vocabulary and hashed by their two ids."""

from collections.abc import Set
from typing import Any

import cython
from cython.cimports.libc.string import memchr, memmove
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import prefetch
from cython.cimports.tokmill.engine.layout import BufferPtr, BytePtr, Size, Status, U64Ptr, u32, u64
from cython.cimports.tokmill.engine.models.merge_table import (
    NO_RANK,
    OFFERED,
    Merge,
    MergePtr,
    Pairs,
    find_merge,
    pair_key,
)
from cython.cimports.tokmill.engine.token_set import TokenSet
from cython.cimports.tokmill.engine.trie import KeyPtr, Keys
from cython.cimports.tokmill.engine.utf8 import append_text

from tokmill.errors import LoadError
from tokmill.spec import models as spec

ID_LIMIT = cython.declare(u32, spec.ID_LIMIT)


@cython.cfunc
def _refuse(number: Size, merge: object, cause: str) -> None:
    raise LoadError(
        f"merge {number}, {merge!r}, {cause}; the merges and the vocabulary do not belong together"
    )


@cython.cfunc
def _spell(text: BufferPtr, merge: Any) -> Size:
    """Writes a merge's two tokens with a space between. Returns the size of the first, or 0 if malformed."""
    text.size = 0
    if isinstance(merge, str):
        append_text(text, merge)
        space = cython.cast(BytePtr, memchr(text.data, 0x20, text.size))
        if not space or memchr(space + 1, 0x20, text.data + text.size - space - 1):
            return 0
        size: Size = space - text.data
    else:
        left, right = merge
        append_text(text, left)
        size = text.size
        append_text(text, " ")
        append_text(text, right)
    return size if size + 1 < text.size else 0


@cython.cfunc
def _find(tokens: TokenSet, text: BytePtr, size: Size, number: Size, merge: object) -> u32:
    key = tokens.find(text, size)
    if not key:
        lacking = cython.cast(cython.p_char, text)[:size].decode("utf-8", "replace")
        _refuse(number, merge, f"needs the token {lacking!r}, which is missing")
    return key.id


@cython.cfunc
def _id_bound(keys: Keys) -> Size:
    """One more than the largest id, or 0 if two tokens share one."""
    seen: Memory = Memory(ID_LIMIT // 8)
    bound: Size = 1
    for key in cython.cast(KeyPtr, keys.entries.buffer.data)[: keys.count]:
        if key.id >= ID_LIMIT or seen.buffer.data[key.id >> 3] >> (key.id & 7) & 1:
            return 0
        seen.buffer.data[key.id >> 3] |= 1 << (key.id & 7)
        bound = max(bound, key.id + 1)
    return bound


@cython.final
@cython.cclass
class MergeTable:
    def __init__(self, model: spec.BPE, hidden_ids: Set[int]) -> None:
        vocab: dict = model.vocab
        count: Size = len(model.merges)
        ranks: tuple = model.ranks
        if count >= NO_RANK:
            raise LoadError(f"a BPE model may have at most {NO_RANK - 1:,} merges")
        if ranks and (len(ranks) != count or min(ranks) < 0 or max(ranks) >= NO_RANK):
            raise LoadError("the ranks do not fit the merges")
        slot_bits: u32 = (2 * len(model.merges) + 64).bit_length()
        homes: Size = cython.cast(Size, 1) << slot_bits
        # Probing does not wrap round, so in the worst case it runs past the end by all the merges.
        self.memory = Memory(homes + (homes + count) * cython.sizeof(Merge))
        self.memory.prepare(homes + homes * cython.sizeof(Merge))
        start = self.memory.buffer.data
        self.pairs = Pairs(
            cython.cast(U64Ptr, start), cython.cast(MergePtr, start + homes), 64 - slot_bits - 3
        )
        self.end = self.pairs.slots + homes
        keys: Keys = Keys(vocab.items())
        tokens: TokenSet = TokenSet(keys)
        self.id_bound = _id_bound(keys)
        prefix_size: Size = len((model.continuing_subword_prefix or "").encode())
        hidden: set = set(hidden_ids)
        spelling: Memory = Memory()
        text = cython.address(spelling.buffer)
        waiting = cython.declare(Merge[64])
        waiting_count: Size = 0
        number: Size
        for number, merge in enumerate(model.merges, 1):
            left_size = _spell(text, merge)
            if left_size == 0:
                _refuse(number, merge, "is not two tokens")
            right, right_size = text.data + left_size + 1, text.size - left_size - 1
            first = _find(tokens, text.data, left_size, number, merge)
            second = _find(tokens, right, right_size, number, merge)
            dropped: Size = min(prefix_size, right_size)
            memmove(text.data + left_size, right + dropped, right_size - dropped)
            result = _find(tokens, text.data, left_size + right_size - dropped, number, merge)
            if result not in hidden:
                rank: u32 = ranks[number - 1] if ranks else number
                waiting[waiting_count] = Merge(
                    pair_key(first, second), OFFERED | (NO_RANK - rank) << 5, result
                )
                waiting_count += 1
            if waiting_count == 64 or number == count:
                self.insert(waiting, waiting_count)
                waiting_count = 0

    @cython.cfunc
    @cython.exceptval(-1)
    def insert(self, merges: MergePtr, count: Size) -> Status:
        """A pair that is listed twice takes its last rank, as in tokenizers."""
        for merge in merges[:count]:
            prefetch(self.pairs.slots + (merge.pair >> self.pairs.shift >> 3))
        for merge in merges[:count]:
            bit, slot = merge.pair >> self.pairs.shift, find_merge(self.pairs, merge.pair)
            self.pairs.filter[bit >> 6] |= cython.cast(u64, 1) << (bit & 63)
            slot[0], self.end = merge, max(self.end, slot + 1)
