# cython: infer_types=True
"""BPE's `ignore_merges`: a word that is a token goes no further."""

import cython
from cython.cimports.tokmill.engine.layout import PiecePtr, Status, WorkPtr
from cython.cimports.tokmill.engine.stage import Stage, emit
from cython.cimports.tokmill.engine.token_set import TokenSet


@cython.final
@cython.cclass
class WholeWords(Stage):
    tokens: TokenSet

    def __init__(self, tokens: TokenSet) -> None:
        self.tokens = tokens

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        key = self.tokens.find(piece.data, piece.size)
        if not key:
            return self.next.run(work, piece)
        emit(work, piece, key.id, 0, piece.size)
        work.word += 1

    def char_tables(self) -> list | None:
        """It allows no cut of its own, but the breaks of earlier stages hold."""
        return []
