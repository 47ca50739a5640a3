# cython: infer_types=True
"""Divides a piece at a matcher's matches."""

import cython
from cython.cimports.tokmill.engine.layout import Flag, Match, PiecePtr, Size, Status, WorkPtr
from cython.cimports.tokmill.engine.matchers.basic import Matcher
from cython.cimports.tokmill.engine.stage import Stage

from tokmill.engine.verdicts import BREAK, DROP, INSIDE, UNSAFE
from tokmill.spec.component import Behavior

# Which neighbours become one word, as (the first is a delimiter, the second is).
JOINED = {
    "MergedWithPrevious": [(False, True)],
    "MergedWithNext": [(True, False)],
    "Contiguous": [(False, False), (True, True)],
}


@cython.final
@cython.cclass
class Split(Stage):
    """The matches are the delimiters or, with `invert`, the gaps between them are."""

    matcher: Matcher
    invert: Flag
    isolates: Flag
    removes: Flag
    joins: Flag[4]

    def __init__(self, matcher: Matcher, behavior: Behavior = "Isolated", invert: Flag = False) -> None:
        self.matcher, self.invert, self.removes = matcher, invert, behavior == "Removed"
        self.isolates = behavior == "Isolated" or (self.removes and invert and matcher.covers_all())
        for first, second in JOINED.get(behavior, ()):
            self.joins[2 * first + second] = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        scratch = cython.address(work.scratch[self.depth])
        match = Match(0, 0, 0)
        word: Size = 0
        done: Size = 0
        previous: Flag = False
        found: Flag = True
        while found:
            found = self.matcher.find(scratch, piece, cython.address(match))
            gap_end: Size = match.start if found else piece.size
            if done < gap_end:
                word = self.meet(work, piece, word, done, previous, self.invert)
                previous = self.invert
            if found:
                word = self.meet(work, piece, word, match.start, previous, not self.invert)
                previous, done = not self.invert, match.end
                match.count += 1
        if not (self.removes and previous):
            self.forward(work, piece, word, piece.size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def meet(
        self, work: WorkPtr, piece: PiecePtr, word: Size, position: Size, first: Flag, second: Flag
    ) -> Size:
        """Ends the open word at `position`, unless the parts there join. Returns the open word's start."""
        if self.joins[2 * first + second]:
            return word
        if word < position and not (self.removes and first):
            self.forward(work, piece, word, position)
        return position

    def char_tables(self) -> list | None:
        has_verdicts = self.matcher.table is not None and (self.isolates or self.matcher.is_by_char())
        return [self.matcher.table] if has_verdicts else None

    def landmarks(self) -> str:
        return self.matcher.landmarks()

    def binds(self, left: int, right: int) -> bool:
        return self.verdict(left, right) == INSIDE or (self.isolates and self.matcher.binds(left, right))

    def drops_delimiters(self) -> bool:
        return self.removes and not self.isolates

    def verdict(self, left: int, right: int) -> int:
        verdict = self.matcher.verdict(left, right)
        if self.isolates or verdict == UNSAFE:
            return verdict
        first: Flag = (self.matcher.table[left] != 0) != self.invert
        second: Flag = (self.matcher.table[right] != 0) != self.invert
        if self.removes and (first or second):
            return DROP if second else BREAK
        return INSIDE if self.joins[2 * first + second] else verdict
