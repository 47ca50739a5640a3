# cython: infer_types=True
"""Encodes many texts, or one long one, on all cores."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.pyport import PY_SSIZE_T_MAX
from cython.cimports.libc.stdlib import free
from cython.cimports.tokmill.engine.batch import UNIT_SIZE, Part, PartPtr
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.crew import Crew
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.intrinsics import prefetch
from cython.cimports.tokmill.engine.layout import (
    TEXT_LIMIT,
    Buffer,
    BufferPtr,
    Flag,
    Size,
    SizePtr,
    SourcePtr,
    Status,
    Token,
    U32Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.stage import Stage
from cython.cimports.tokmill.engine.template import Template
from cython.cimports.tokmill.engine.utf8 import unit_at
from cython.cimports.tokmill.engine.workspace import feed

from tokmill.engine.threads import thread_count

# What a text costs besides its characters, in characters.
TEXT_WEIGHT = cython.declare(Size, 16)
# A first guess, for how much of a text to read when only some tokens are wanted.
CHARS_PER_TOKEN = cython.declare(Size, 3)
# Bounds on one batch, and so on the memory that describes it.
MOST_TEXTS = cython.declare(Size, 1 << 17)
MOST_WEIGHT = cython.declare(Size, 1 << 27)
SEED_STEP = cython.declare(u64, 0xD1342543DE82EF95)


@cython.cfunc
@cython.inline
@cython.nogil
def _add_specials(work: WorkPtr, template: Template, start: Size, end: Size) -> Status:
    out = cython.cast(U32Ptr, room(cython.address(work.out), (end - start) * cython.sizeof(u32)))
    index: Size
    for index in range(start, end):
        out[index - start] = template.items[index].id
    work.out.size += (end - start) * cython.sizeof(u32)


@cython.cfunc
@cython.nogil
def open_text(work: WorkPtr, template: Template) -> Status:
    """Outputs the special ids that go before a single text."""
    _add_specials(work, template, 0, template.first_text)


@cython.cfunc
@cython.nogil
def close_text(work: WorkPtr, template: Template, before: Size) -> Status:
    """Outputs those that go after the text whose ids begin at `before`."""
    if (
        work.out.size > before
        and cython.cast(U32Ptr, work.out.data + work.out.size - 4)[0] == template.absorbed_id
    ):
        work.out.size -= cython.sizeof(u32)
    _add_specials(work, template, template.first_text + 1, template.count)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_small_letter(source: SourcePtr, position: Size) -> cython.bint:
    return ord("a") <= unit_at(source, position) <= ord("z")


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch_ahead(part: PartPtr) -> cython.void:
    """Texts lie scattered in memory, so the processor cannot guess the next one."""
    offset: Size
    for offset in range(0, min(part.end - part.start, 4096), 64):
        prefetch(part.source.data + part.start * max(part.source.width, 1) + offset)


@cython.final
@cython.cclass
class Task:
    """How each text of a call is encoded, and where its tokens go.

    With a `limit`, only so many tokens at the start of a text, or `from_end`, are sure to be there and right.
    `on_progress` may take texts out of the result, while other threads go on.
    """

    def __init__(
        self,
        stage: Stage,
        has_seams: Flag,
        template: Template | None,
        result: Encoded,
        limit: Size,
        from_end: Flag,
        seed: u64,
        on_progress: Callable[[], object] | None,
    ) -> None:
        self.stage, self.has_seams, self.template, self.result = stage, has_seams, template, result
        self.limit, self.from_end, self.seed, self.on_progress = limit, from_end, seed, on_progress

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def seam_from(self, source: SourcePtr, position: Size) -> Size:
        """The first seam from a position above 0 on, or the end of the text. chain.py says what a seam is."""
        while self.has_seams and position + 2 < source.length:
            if (
                unit_at(source, position) == 0x20
                and _is_small_letter(source, position - 1)
                and _is_small_letter(source, position + 1)
                and _is_small_letter(source, position + 2)
            ):
                return position
            position += 1
        return source.length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode(self, work: WorkPtr, part: PartPtr) -> Status:
        work.word, work.random = 0, self.seed + part.number * SEED_STEP
        if self.template is not None and part.start == 0:
            open_text(work, self.template)
        before = work.out.size
        if not self.limit:
            feed(self.stage, work, cython.address(part.source), part.start, part.end, part.number)
        elif self.from_end:
            self.feed_end(work, part)
        else:
            self.feed_start(work, part)
        if self.template is not None and part.end == part.source.length:
            close_text(work, self.template, before)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def feed_start(self, work: WorkPtr, part: PartPtr) -> Status:
        width: Size = cython.sizeof(Token) if work.aligned else cython.sizeof(u32)
        work.enough = work.out.size + self.limit * width
        start: Size = 0
        while start < part.end and work.out.size < work.enough:
            wanted = (work.enough - work.out.size) // width * CHARS_PER_TOKEN + TEXT_WEIGHT
            end = self.seam_from(cython.address(part.source), start + wanted)
            feed(self.stage, work, cython.address(part.source), start, end, part.number)
            start = end
        work.enough = PY_SSIZE_T_MAX

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def feed_end(self, work: WorkPtr, part: PartPtr) -> Status:
        before = work.out.size
        wanted = 2 * self.limit * CHARS_PER_TOKEN + TEXT_WEIGHT
        while True:
            start = self.seam_from(cython.address(part.source), part.end - wanted) if wanted < part.end else 0
            work.out.size = before
            feed(self.stage, work, cython.address(part.source), start, part.end, part.number)
            if start == 0 or work.out.size - before >= self.limit * cython.cast(Size, cython.sizeof(u32)):
                return 0
            wanted *= 4


@cython.final
@cython.no_gc_clear
@cython.cclass
class Batch(Crew):
    """Texts that wait to be encoded, divided into units of about equal weight."""

    def __init__(self, task: Task, number: Size) -> None:
        self.task, self.number, self.on_progress = task, number, task.on_progress
        self.owners = list[object]()
        self.depth, self.aligned = task.stage.depth, task.result.aligned
        self.parts, self.unit_ends = Memory(), Memory(cython.sizeof(Size))

    def __dealloc__(self) -> None:
        if self.places is not None:
            for place in cython.cast(BufferPtr, self.places.buffer.data)[: 2 * self.window]:
                free(place.data)

    @cython.cfunc
    def add(self, source: SourcePtr, owner: object) -> Batch:
        """Takes a text that `owner` keeps alive. Returns the batch for the next one, new if this is full."""
        if source.length > TEXT_LIMIT:
            raise ValueError(f"text {self.number} is longer than the limit of 1 GiB; encode it in parts")
        self.owners.append(owner)
        parts, limit = cython.address(self.parts.buffer), self.task.limit
        start: Size = 0
        while True:
            end = source.length if limit or self.aligned else self.task.seam_from(source, start + UNIT_SIZE)
            part = cython.cast(PartPtr, room(parts, cython.sizeof(Part)))
            part.source, part.start, part.end, part.number = source[0], start, end, self.number
            parts.size += cython.sizeof(Part)
            self.open_weight += TEXT_WEIGHT + (
                min(end, 2 * CHARS_PER_TOKEN * limit) if limit else end - start
            )
            if self.open_weight >= UNIT_SIZE:
                self.close_unit()
            if end == source.length:
                break
            start = end
        self.number += 1
        if len(self.owners) < MOST_TEXTS and self.weight < MOST_WEIGHT:
            return self
        self.finish()
        return Batch(self.task, self.number)

    @cython.cfunc
    @cython.exceptval(-1)
    def close_unit(self) -> Status:
        ends = cython.address(self.unit_ends.buffer)
        cython.cast(SizePtr, room(ends, cython.sizeof(Size)))[0] = self.parts.buffer.size // cython.sizeof(
            Part
        )
        ends.size += cython.sizeof(Size)
        self.unit_count += 1
        self.weight += self.open_weight
        self.open_weight = 0
        PyErr_CheckSignals()

    @cython.cfunc
    def finish(self) -> Encoded:
        if self.open_weight:
            self.close_unit()
        helpers: Size = min(thread_count(), (self.unit_count + 1) // 2) - 1 if self.unit_count > 2 else 0
        self.window = 8 * helpers + 1
        self.places = Memory(2 * self.window * cython.sizeof(Buffer))
        result = self.task.result
        if self.task.on_progress is None:
            result.tokens.expect(min(self.weight, MOST_WEIGHT) * min(result.width, 8))
        self.run(helpers)
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def perform(self, work: WorkPtr, unit: Size) -> Status:
        parts, ends = (
            cython.cast(PartPtr, self.parts.buffer.data),
            cython.cast(SizePtr, self.unit_ends.buffer.data),
        )
        work.out.size = work.spellings.size = 0
        index: Size
        for index in range(ends[unit], ends[unit + 1]):
            if index + 1 < ends[unit + 1] and not self.task.limit:
                _fetch_ahead(parts + index + 1)
            self.task.encode(work, parts + index)
            parts[index].reach = work.out.size // (
                cython.sizeof(Token) if self.aligned else cython.sizeof(u32)
            )
        if self.task.on_progress is None:
            self.task.result.tokens.prepare(parts[ends[unit + 1] - 1].reach * self.task.result.width)
        place = cython.cast(BufferPtr, self.places.buffer.data) + 2 * (unit % self.window)
        place[0], work.out = work.out, place[0]
        place[1], work.spellings = work.spellings, place[1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collect(self, unit: Size) -> Status:
        parts, ends = (
            cython.cast(PartPtr, self.parts.buffer.data),
            cython.cast(SizePtr, self.unit_ends.buffer.data),
        )
        index: Size
        for index in range(ends[unit], ends[unit + 1]):
            if parts[index].end == parts[index].source.length:
                self.task.result.add_start(self.task.result.total + parts[index].reach)
        place = cython.cast(BufferPtr, self.places.buffer.data) + 2 * (unit % self.window)
        self.task.result.add_tokens(place, place + 1)
