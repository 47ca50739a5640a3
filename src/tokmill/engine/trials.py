# cython: infer_types=True
"""Runs stages that are not yet part of a chain on short texts, to see what they do."""

from collections.abc import Sequence

import cython
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.layout import WORD_END, PiecePtr, Source, Status, WorkPtr
from cython.cimports.tokmill.engine.stage import Stage
from cython.cimports.tokmill.engine.utf8 import open_source
from cython.cimports.tokmill.engine.workspace import borrow, feed

from tokmill.engine.stage import check_growth


@cython.final
@cython.cclass
class _Collector(Stage):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        append(cython.address(work.out), piece.data, piece.size)
        room(cython.address(work.out), 1)[0] = WORD_END
        work.out.size += 1


_COLLECTOR = _Collector()
_WORD_END = bytes([WORD_END])


def pieces_of(stages: Sequence[Stage], text: str, continues: bool = False) -> list[str]:
    """What a row of stages hands on. With `continues`, as if the text came after a cut."""
    first: Stage = _COLLECTOR
    for stage in reversed(stages):
        stage.hand_to(first)
        first = stage
    source = cython.declare(Source)
    padded = " " + text if continues else text
    open_source(cython.address(source), padded)
    space = borrow(False)
    out = cython.address(space.work.out)
    try:
        feed(first, cython.address(space.work), cython.address(source), continues, source.length, -1)
        pieces = out.data[: out.size].split(_WORD_END) if out.size else []
    finally:
        space.give_back(first.depth)
    return [piece.decode() for piece in pieces if piece]


def rewrite(normalizers: Sequence[Stage], text: str, continues: bool = False) -> str:
    original = len(text)
    for stage in normalizers:
        text = "".join(pieces_of([stage], text, continues))
        check_growth(original, len(text))
    return text
