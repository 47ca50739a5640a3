# cython: infer_types=True
"""Finds a Unigram's pieces by their text."""

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u32


@cython.final
@cython.cclass
class PieceIndex:
    """A chained hash table of bare ids, far quicker to build than a dict. A link is an id plus one, or 0."""

    pieces: list
    memory: Memory
    mask: Size
    last_by_hash: U32Ptr
    earlier_by_id: U32Ptr

    def __init__(self, pieces: list) -> None:
        self.pieces, self.mask = pieces, (1 << (len(pieces) // 4).bit_length()) - 1
        self.memory = Memory((self.mask + 1 + len(pieces)) * cython.sizeof(u32))
        self.last_by_hash = cython.cast(U32Ptr, self.memory.buffer.data)
        self.earlier_by_id = self.last_by_hash + self.mask + 1
        id: Size
        for id in range(len(pieces)):
            last = self.last_by_hash + (hash(pieces[id][0]) & self.mask)
            self.earlier_by_id[id], last[0] = last[0], id + 1

    def get(self, token: str) -> int | None:
        """Of equal pieces, the last."""
        link = self.last_by_hash[hash(token) & self.mask]
        while link and self.pieces[link - 1][0] != token:
            link = self.earlier_by_id[link - 1]
        return link - 1 if link else None
