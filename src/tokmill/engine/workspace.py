# cython: infer_types=True
"""The memory that a thread encodes in, and the way a text enters the first stage."""

import cython
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.cpython.ref import Py_CLEAR
from cython.cimports.tokmill.engine.buffer import release, room
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    MAX_STAGES,
    TEXT_LIMIT,
    BufferPtr,
    Flag,
    Piece,
    ScratchPtr,
    Size,
    SourcePtr,
    Span,
    SpanPtr,
    Status,
    WorkPtr,
    u32,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import Stage
from cython.cimports.tokmill.engine.utf8 import append_source, unit_at

STAGE_LIMIT = MAX_STAGES
# An idle workspace keeps no buffer larger than this.
KEPT_SIZE = cython.declare(Size, 1 << 20)


@cython.cfunc
@cython.inline
def _shrink(buffer: BufferPtr) -> Status:
    if buffer.capacity > KEPT_SIZE:
        release(buffer)


@cython.cfunc
@cython.inline
def _shrink_all(scratch: ScratchPtr) -> Status:
    _shrink(cython.address(scratch.text))
    _shrink(cython.address(scratch.origins))
    _shrink(cython.address(scratch.extra))
    _shrink(cython.address(scratch.copy))


@cython.final
@cython.cclass
class Workspace:
    """Workspaces are never freed: there are only as many as threads ever encoded at one time."""

    @cython.cfunc
    @cython.exceptval(-1)
    def give_back(self, depth: Size) -> Status:
        """`depth` is that of the first stage that ran."""
        index: Size
        for index in range(depth + 1):
            _shrink_all(cython.address(self.work.scratch[index]))
        _shrink_all(cython.address(self.work.input))
        _shrink(cython.address(self.work.out))
        _shrink(cython.address(self.work.spellings))
        _shrink(cython.address(self.work.queue.text))
        _shrink(cython.address(self.work.queue.origins))
        Py_CLEAR(self.work.table)
        self.put_back()

    @cython.cfunc
    @cython.exceptval(check=False)
    def put_back(self) -> cython.void:
        """The quick way after a short text. It keeps hold of its memo's table, for the next one."""
        global _idle
        self.next_idle, _idle = _idle, self


_idle = cython.declare(Workspace, None)


@cython.cfunc
def borrow(aligned: Flag) -> Workspace:
    global _idle
    space: Workspace = Workspace() if _idle is None else _idle
    if space is _idle:
        _idle, space.next_idle = space.next_idle, None
    space.work.out.size = space.work.spellings.size = 0
    space.work.queue.words.size = space.work.queue.text.size = space.work.queue.origins.size = 0
    space.work.aligned, space.work.enough, space.work.defers = aligned, PY_SSIZE_T_MAX, False
    return space


@cython.cfunc
@cython.exceptval(check=False)
def let_go_of_tables() -> cython.void:
    """Lets the tables go that only idle workspaces still hold."""
    space: Workspace = _idle
    while space is not None:
        Py_CLEAR(space.work.table)
        space = space.next_idle


@cython.cfunc
@cython.with_gil
def _refuse(source: SourcePtr, position: Size, number: Size) -> Status:
    name = "the text" if number < 0 else f"text {number}"
    if source.width == 0:
        raise ValueError(f"{name} is not valid UTF-8 at byte {position}")
    raise ValueError(
        f"{name} has the lone surrogate U+{unit_at(source, position):04X} at position {position}; "
        "decode its source properly, or remove the character"
    )


@cython.cfunc
@cython.nogil
def feed(stage: Stage, work: WorkPtr, source: SourcePtr, start: Size, end: Size, number: Size) -> Status:
    """Encodes a slice of the text with this number, or -1. A slice ends at a seam or at the text's end."""
    if start == end:
        return 0
    text = cython.address(work.input.text)
    text.size = 0
    reached = append_source(text, source, start, end)
    if reached < end:
        _refuse(source, reached, number)
    if text.size > TEXT_LIMIT:
        raise ValueError("a text is longer than the limit of 1 GiB; encode it in parts")
    head = char_size(text.data[0]) if start == 0 else 0
    piece = Piece(
        text.data, text.size, cython.NULL, head, start > 0, source.width and text.size == end - start
    )
    if work.aligned:
        piece.origins = cython.cast(
            SpanPtr, room(cython.address(work.input.origins), text.size * cython.sizeof(Span))
        )
        after: u32 = start
        index: Size
        for index in range(piece.size):
            after += piece.data[index] & 0xC0 != 0x80
            piece.origins[index] = Span(after - 1, after)
    # A batch looks at Ctrl-C after some units, which is too seldom where they are long.
    heed_signals_between(0, 4 * piece.size)
    stage.run(work, cython.address(piece))
