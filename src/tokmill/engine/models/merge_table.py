# cython: infer_types=True
"""BPE's merges, checked against the vocabulary and hashed by their two ids."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Size, Status, U64Ptr, u32, u64
from cython.cimports.tokmill.engine.models.merge_table import NO_RANK, Merge, MergePtr, filter_bits, pair_key

from tokmill.errors import LoadError
from tokmill.spec import models as spec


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
        if count >= NO_RANK:
            raise LoadError(f"a BPE model may have at most {NO_RANK - 1:,} merges")
        if ranks and (len(ranks) != count or min(ranks) < 0 or max(ranks) >= NO_RANK):
            raise LoadError("the ranks do not fit the merges")
        # The table is at most half full, and the filter has at least 8 bits for each merge.
        slot_bits: u32 = (2 * len(model.merges) + 64).bit_length()
        self.filter_memory = Memory(1 << (slot_bits - 1))
        # Probing does not wrap round, so in the worst case it runs past the end by all the merges.
        self.slot_memory = Memory(((cython.cast(Size, 1) << slot_bits) + count) * cython.sizeof(Merge))
        self.pairs.filter = cython.cast(U64Ptr, self.filter_memory.buffer.data)
        self.pairs.slots = cython.cast(MergePtr, self.slot_memory.buffer.data)
        self.pairs.filter_shift, self.pairs.slot_shift = 64 - (slot_bits - 4), 64 - slot_bits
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
                self.insert(pair_key(left_id, right_id), ranks[number - 1] if ranks else number, result)

    @cython.cfunc
    @cython.exceptval(-1)
    def insert(self, pair: u64, rank: u32, result: u32) -> Status:
        """A pair that is listed twice takes its last rank, as in tokenizers."""
        self.pairs.filter[pair >> self.pairs.filter_shift] |= filter_bits(pair)
        slot = self.pairs.slots + (pair >> self.pairs.slot_shift)
        while slot.pair and slot.pair != pair:
            slot += 1
        slot[0] = Merge(pair, rank, result)
