# cython: infer_types=True
"""The normalizers that add, remove or replace stretches of text."""

import cython
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_at, char_before, char_size
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, Match, PiecePtr, Size, Status, WorkPtr
from cython.cimports.tokmill.engine.matchers.basic import Matcher
from cython.cimports.tokmill.engine.stage import Rewriter, Stage

from tokmill.engine.char_table import members


@cython.final
@cython.cclass
class Strip(Stage):
    spaces: CharTable
    left: Flag
    right: Flag

    def __init__(self, left: Flag, right: Flag) -> None:
        self.spaces, self.left, self.right = members("space"), left, right

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        start: Size = 0
        end, data, is_space = piece.size, piece.data, self.spaces.kinds
        while self.left and not piece.continues and start < end and is_space[char_at(data + start)]:
            start += char_size(data[start])
        while self.right and start < end and is_space[char_at(data + char_before(data, end))]:
            end = char_before(data, end)
        self.forward(work, piece, start, end)

    def is_local(self) -> bool:
        return True


@cython.cclass
class Inserter(Rewriter):
    content: bytes
    data: BytePtr
    size: Size

    def __init__(self, content: str) -> None:
        self.content = content.encode()
        self.data, self.size = self.content, len(self.content)


@cython.final
@cython.cclass
class Prepend(Inserter):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        if piece.continues:
            return self.next.run(work, piece)
        self.begin(work, piece)
        self.put(work, piece, 0, 1, self.data, self.size)
        self.keep(work, piece, 0, piece.size)
        self.finish(work, piece)

    def is_local(self) -> bool:
        return True


@cython.final
@cython.cclass
class Replace(Inserter):
    matcher: Matcher

    def __init__(self, matcher: Matcher, content: str) -> None:
        super().__init__(content)
        self.matcher = matcher

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        match = Match(0, 0, 0)
        done: Size = 0
        self.begin(work, piece)
        while self.matcher.find(cython.address(work.scratch[self.depth]), piece, cython.address(match)):
            self.keep(work, piece, done, match.start)
            # As in tokenizers, the replacement points at the last character of the match.
            self.put(work, piece, max(match.end - 1, 0), match.end, self.data, self.size)
            done = match.end
            match.count += 1
        if match.count == 0:
            return self.next.run(work, piece)
        self.keep(work, piece, done, piece.size)
        self.finish(work, piece)

    def is_local(self) -> bool:
        return self.matcher.is_local()
