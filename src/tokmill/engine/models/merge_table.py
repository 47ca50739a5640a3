# cython: infer_types=True
"""BPE's merges, checked against the vocabulary and hashed by their two ids."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Flag, Size, U64Ptr, u32, u64
from cython.cimports.tokmill.engine.models.merge_table import NO_RANK, Merge, MergePtr

from tokmill.errors import LoadError
from tokmill.spec import models as spec

MIX = cython.declare(u64, 0x9E3779B97F4A7C15)
SECOND_MIX = cython.declare(u64, 0xC2B2AE3D27D4EB4F)


@cython.cfunc
def _refuse(number: Size, merge: object, cause: str) -> None:
    raise LoadError(
        f"merge {number}, {merge!r}, {cause}; the merges and the vocabulary do not belong together"
    )


@cython.final
@cython.cclass
class MergeTable:
    def __init__(self, model: spec.BPE, hidden_ids: Set[int]) -> None:
        vocab: dict = model.vocab
        count: Size = len(model.merges)
        ranks: tuple = model.ranks
        if ranks and (len(ranks) != count or min(ranks) < 0 or max(ranks) >= NO_RANK):
            raise LoadError("the ranks do not fit the merges")
        self.stranger = max(vocab.values(), default=0) + 1
        self.pairs.id_bits = int(self.stranger).bit_length()
        self.pairs.number_bits = max(len(model.merges).bit_length(), 1)
        if 2 * self.pairs.id_bits + self.pairs.number_bits > 64 or count >= NO_RANK:
            raise LoadError("a BPE model may have ids up to 2 million and 4 million merges")
        self.merge_memory = Memory((count + 1) * cython.sizeof(Merge))
        self.merges = cython.cast(MergePtr, self.merge_memory.buffer.data)
        self.merges[0].rank = NO_RANK
        listed: Memory = Memory(count * cython.sizeof(u64))
        entries = cython.cast(U64Ptr, listed.buffer.data)
        prefix_length: Size = len(model.continuing_subword_prefix or "")
        left: str
        right: str
        number: Size
        for number, merge in enumerate(model.merges, 1):
            parts = cython.cast(str, merge).split(" ") if isinstance(merge, str) else merge
            if len(parts) != 2:
                _refuse(number, merge, "is not two tokens")
            left, right = parts
            left_id, right_id = vocab.get(left), vocab.get(right)
            result = vocab.get(left + right[prefix_length:])
            if left_id is None or right_id is None or result is None:
                lacking = (
                    left if left_id is None else right if right_id is None else left + right[prefix_length:]
                )
                _refuse(number, merge, f"needs the token {lacking!r}, which is missing")
            if result not in hidden_ids:
                self.merges[number] = Merge(ranks[number - 1] if ranks else number, result)
                key = cython.cast(u64, left_id) << self.pairs.id_bits | cython.cast(u64, right_id)
                entries[number - 1] = key << self.pairs.number_bits | number
        # Two slots a pair work up to half full. Where the pairs still do not settle, others are tried.
        slot_bits: u32 = (len(model.merges) * 9 // 4 + 8).bit_length()
        self.pairs.first_mix, self.pairs.second_mix = MIX, SECOND_MIX
        attempts: u32 = 0
        while True:
            bits = slot_bits + attempts // 4
            self.slot_memory = Memory(cython.cast(Size, cython.sizeof(u64)) << bits)
            self.pairs.slots, self.pairs.shift = cython.cast(U64Ptr, self.slot_memory.buffer.data), 64 - bits
            placed: Size = 0
            while placed < count and (entries[placed] == 0 or self.insert(entries[placed])):
                placed += 1
            if placed == count:
                break
            attempts += 1
            self.pairs.first_mix *= SECOND_MIX
            self.pairs.second_mix *= MIX * MIX

    @cython.cfunc
    @cython.exceptval(-1)
    def insert(self, entry: u64) -> Flag:
        """A pair that is listed twice takes its last rank, as in tokenizers."""
        pairs = cython.address(self.pairs)
        left_behind: U64Ptr = cython.NULL
        for _ in range(500):
            key = entry >> pairs.number_bits
            first = pairs.slots + (key * pairs.first_mix >> pairs.shift)
            second = pairs.slots + (key * pairs.second_mix >> pairs.shift)
            holds_key: Flag = second[0] != 0 and second[0] >> pairs.number_bits == key
            taken: Flag = first[0] != 0 and first[0] >> pairs.number_bits != key
            slot = second if holds_key or first == left_behind or (taken and second[0] == 0) else first
            entry, slot[0], left_behind = slot[0], entry, slot
            if entry == 0 or entry >> pairs.number_bits == key:
                return True
        return False
