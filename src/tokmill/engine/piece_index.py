# cython: infer_types=True
"""Finds a Unigram's pieces by their text."""

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u32


@cython.final
@cython.cclass
class PieceIndex:
    """A hash table of bare ids. It takes no longer to build than one search of the pieces, unlike a dict."""

    pieces: list
    memory: Memory
    mask: Size

    def __init__(self, pieces: list) -> None:
        self.pieces, self.mask = pieces, (2 << len(pieces).bit_length()) - 1
        self.memory = Memory((self.mask + 1) * cython.sizeof(u32))
        id: Size
        for id in range(len(pieces)):
            self.slot(pieces[id][0])[0] = id + 1

    @cython.cfunc
    def slot(self, token: object) -> U32Ptr:
        """Where the token's id plus one is, or else a zero."""
        slots = cython.cast(U32Ptr, self.memory.buffer.data)
        place: Size = hash(token) & self.mask
        while slots[place] and self.pieces[slots[place] - 1][0] != token:
            place = (place + 1) & self.mask
        return slots + place

    def get(self, token: str) -> int | None:
        """Of equal pieces, the last."""
        found = self.slot(token)[0]
        return found - 1 if found else None
