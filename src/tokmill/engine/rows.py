# cython: infer_types=True
"""Truncates encoded texts, lays them out in a template, and writes the columns that a model takes."""

from collections.abc import Callable

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.encoded import Encoded
from cython.cimports.tokmill.engine.intrinsics import untrack
from cython.cimports.tokmill.engine.layout import Flag, Size, Status, TokenPtr, U32Ptr, u32
from cython.cimports.tokmill.engine.lists import (
    number_list,
    pair_list,
    pause_collector,
    resume_collector,
    track,
)
from cython.cimports.tokmill.engine.rows import Numbers, Row, RowPtr, Window
from cython.cimports.tokmill.engine.speller import Speller
from cython.cimports.tokmill.engine.template import SPECIAL, ItemPtr, Template

from tokmill.engine.engine import Engine
from tokmill.engine.truncation import Truncation

# "place" is twice a token's place in its Encoded, plus 1 in the second text.
COLUMNS = (
    "input_ids",
    "token_type_ids",
    "attention_mask",
    "special_tokens_mask",
    "offset_mapping",
    "word_ids",
    "sequence_ids",
    "place",
)
IDS = cython.declare(Size, 0)
TYPES = cython.declare(Size, 1)
ATTENTION = cython.declare(Size, 2)
SPECIAL_MASK = cython.declare(Size, 3)
OFFSETS = cython.declare(Size, 4)
WORDS = cython.declare(Size, 5)
SEQUENCES = cython.declare(Size, 6)
# By column, what special tokens and padding get, where that is fixed. -1 becomes None.
OF_SPECIALS = cython.declare(int64_t[8], [0, 0, 1, 1, 0, -1, -1, -1])
OF_PADDING = cython.declare(int64_t[8], [0, 0, 0, 1, 0, -1, -1, -1])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _repeat(out: Numbers, value: int64_t, count: Size) -> Numbers:
    index: Size
    for index in range(count):
        out[index] = value
    return out + count


@cython.final
@cython.cclass
class Rows:
    """One row for each sample or, where the truncation asks for windows, for each combination of them.

    Aligned rows need a call of `align`.
    """

    template: Template
    first: Encoded
    second: Encoded
    memory: Memory
    count = cython.declare(Size, visibility="readonly")
    longest = cython.declare(Size, visibility="readonly")
    width = cython.declare(Size, visibility="readonly")
    pad_id: int64_t
    pad_left: Flag
    speller: Speller
    text_count = cython.declare(Size, visibility="readonly")

    def __init__(
        self,
        template: Template,
        first: Encoded,
        second: Encoded | None,
        truncation: Truncation | None,
        whole_lengths: Callable[[int], tuple[int, int] | None],
        first_sample: Size,
    ) -> None:
        self.template, self.first, self.second, self.memory = template, first, second, Memory()
        self.text_count = 1 if second is None else 2
        budget: Size = -1 if truncation is None else truncation.budget
        from_end: Flag = truncation is not None and truncation.from_end
        plain: Flag = truncation is not None and truncation.cuts_single_plainly and second is None
        whole = cython.declare(Window[2])
        whole[1] = Window(0, 0, False)
        text: Size
        for text in range(first.text_count()):
            sample = first_sample + text
            whole[0] = Window(first.start(text), first.start(text + 1), False)
            if second is not None:
                whole[1] = Window(second.start(text), second.start(text + 1), False)
            lengths = (whole[0].end - whole[0].start, whole[1].end - whole[1].start)
            if truncation is None or lengths[0] + lengths[1] <= budget:
                self.add_row(sample, whole[0], whole[1])
            elif plain:
                self.add_row(sample, _window(whole[0], budget, 0, from_end), whole[1])
            else:
                kept = truncation.kept(
                    lengths[0], None if second is None else lengths[1], sample, whole_lengths
                )
                self.add_cut_rows(sample, whole, kept, truncation)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_cut_rows(
        self, sample: Size, whole: cython.pointer[Window], kept: tuple, truncation: Truncation
    ) -> Status:
        from_end: Flag = truncation.from_end
        skips = [truncation.skips(whole[text].end - whole[text].start, kept[text]) for text in range(2)]
        leading: Size = self.template.items[self.template.first_text].source == 1
        outer, inner = skips[leading], skips[1 - leading]
        # The order of tokenizers: the leading text's first window meets the other's later ones last.
        order = [
            (0, 0),
            *[(one, other) for one in outer[1:] for other in inner],
            *[(0, other) for other in inner[1:]],
        ]
        for pair in order:
            first = _window(whole[0], kept[0], pair[leading], from_end)
            self.add_row(sample, first, _window(whole[1], kept[1], pair[1 - leading], from_end))

    @cython.cfunc
    @cython.exceptval(-1)
    def add_row(self, sample: Size, first: Window, second: Window) -> Status:
        row = cython.cast(RowPtr, room(cython.address(self.memory.buffer), cython.sizeof(Row)))
        row.sample, row.length, row.windows[0], row.windows[1] = sample, 0, first, second
        for item in self.template.items[: self.template.count]:
            if item.source == SPECIAL:
                row.length += 1
                continue
            window = cython.address(row.windows[item.source])
            if self.template.absorbed_id >= 0 and window.start < window.end:
                window.end -= self.id_at(item.source, window.end - 1) == self.template.absorbed_id
            row.length += window.end - window.start
        self.memory.buffer.size += cython.sizeof(Row)
        self.count += 1
        self.longest = max(self.longest, row.length)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def id_at(self, text: u32, index: Size) -> Size:
        data = self.second.tokens.buffer.data if text else self.first.tokens.buffer.data
        return (
            cython.cast(TokenPtr, data)[index].id if self.first.aligned else cython.cast(U32Ptr, data)[index]
        )

    @cython.cfunc
    @cython.inline
    def row(self, index: Size) -> RowPtr:
        if not 0 <= index < self.count:
            raise IndexError(f"there is no row {index} among {self.count}")
        return cython.cast(RowPtr, self.memory.buffer.data) + index

    def pad(self, width: Size, pad_id: int64_t, left: Flag) -> None:
        """Pads the rows that are shorter than `width`."""
        if width > 1 << 32:
            raise ValueError(f"cannot pad to a length of {width}")
        self.width, self.pad_id, self.pad_left = width, pad_id, left

    def align(self, engine: Engine) -> None:
        edges = engine.edge_spaces if self.template.trims else None
        self.speller = Speller(engine.vocabulary, edges, self.first, self.second)

    def samples(self) -> list[int]:
        index: Size
        return [self.row(index).sample for index in range(self.count)]

    def lengths(self) -> list[int]:
        index: Size
        return [max(self.row(index).length, self.width) for index in range(self.count)]

    def add_to(self, columns: dict) -> None:
        """Adds a list for each row to each named column. Bare ids are used up by the first.

        The collector does not know of these lists until `release_columns`.
        """
        # The new lists and tuples would start the collector many times, and it could free none of them.
        # No Python code runs during the pause, so no thread can see it.
        was_on = pause_collector()
        try:
            for name, lists in columns.items():
                lists += self.untracked_lists(name, 0, self.count)
                self.forget_ids()
        finally:
            if was_on:
                resume_collector()

    def cells(self, name: str, index: Size) -> list:
        """One row of a column."""
        return _tracked(self.untracked_lists(name, index, index + 1))[0]

    @cython.cfunc
    def untracked_lists(self, name: str, start: Size, stop: Size) -> list:
        """Until they are `_tracked`, a collection does not walk them."""
        column: Size = COLUMNS.index(name)
        memory: Memory = Memory(2 * max(self.longest, self.width) * cython.sizeof(int64_t))
        out = cython.cast(Numbers, memory.buffer.data)
        result = []
        index: Size
        for index in range(start, stop):
            row = self.row(index)
            length: Size = max(row.length, self.width)
            if column == ATTENTION and row.length == length:
                cells = [1] * length
            else:
                self.fill(row, column, out)
                cells = pair_list(out, length) if column == OFFSETS else number_list[int64_t](out, length)
            untrack(cells)
            result.append(cells)
        return result

    def tokens(self, index: Size, pad_token: str | None) -> list:
        """The tokens of a row, as text."""
        ids, places, attended = [self.cells(name, index) for name in ("input_ids", "place", "attention_mask")]
        return [
            self.speller.spell(place, id) if seen else pad_token
            for id, place, seen in zip(ids, places, attended, strict=True)
        ]

    @cython.ccall
    def forget_ids(self) -> Status:
        """Frees the bare ids once their column is built, so that the next column can have the memory."""
        for encoded in (self.first, self.second):
            if encoded is not None and not self.first.aligned:
                cython.cast(Encoded, encoded).tokens = None

    def array(self, name: str) -> Memory:
        """A column of rows that are equally long, as 64-bit numbers."""
        column: Size = COLUMNS.index(name)
        size: Size = max(self.longest, self.width) * (2 if column == OFFSETS else 1)
        memory: Memory = Memory()
        memory.expect(self.count * size * cython.sizeof(int64_t))
        memory.prepare(self.count * size * cython.sizeof(int64_t))
        out = cython.cast(Numbers, memory.buffer.data)
        index: Size
        for index in range(self.count):
            if max(self.row(index).length, self.width) < self.longest:
                raise ValueError(
                    "the rows differ in length, so they cannot form a tensor; "
                    "pass padding=True, and truncation=True if some exceed max_length"
                )
            self.fill(self.row(index), column, out + index * size)
        memory.buffer.size = self.count * size * cython.sizeof(int64_t)
        return memory

    @cython.cfunc
    @cython.exceptval(-1)
    def fill(self, row: RowPtr, column: Size, out: Numbers) -> Status:
        each: Size = 2 if column == OFFSETS else 1
        padding: Size = max(self.width - row.length, 0) * each
        filler = self.pad_id if column == IDS else OF_PADDING[column]
        if self.pad_left:
            out = _repeat(out, filler, padding)
        item: ItemPtr = self.template.items
        while item < self.template.items + self.template.count:
            if item.source != SPECIAL:
                out = self.fill_text(item, row.windows[item.source], column, out)
            elif column in (IDS, TYPES):
                out = _repeat(out, item.id if column == IDS else item.type_id, 1)
            else:
                out = _repeat(out, OF_SPECIALS[column], each)
            item += 1
        if not self.pad_left:
            _repeat(out, filler, padding)

    @cython.cfunc
    def fill_text(self, item: ItemPtr, window: Window, column: Size, out: Numbers) -> Numbers:
        count = window.end - window.start
        index: Size
        if column == TYPES:
            return _repeat(out, item.window_type_id if window.later else item.type_id, count)
        if column in (ATTENTION, SPECIAL_MASK, SEQUENCES):
            return _repeat(out, item.source if column == SEQUENCES else column == ATTENTION, count)
        data = self.second.tokens.buffer.data if item.source else self.first.tokens.buffer.data
        ids, tokens = cython.cast(U32Ptr, data) + window.start, cython.cast(TokenPtr, data) + window.start
        if column == IDS and not self.first.aligned:
            for index in range(count):
                out[index] = ids[index]
            return out + count
        if not self.first.aligned:
            raise ValueError(f"{COLUMNS[column]} needs aligned tokens")
        place: Size = 2 * window.start + item.source
        if column == OFFSETS:
            for index in range(count):
                out[2 * index], out[2 * index + 1] = tokens[index].start, tokens[index].end
            for spares_prefix in self.template.trims:
                self.speller.trim(out, tokens, count, place, spares_prefix)
            return out + 2 * count
        for index in range(count):
            out[index] = (
                tokens[index].id
                if column == IDS
                else tokens[index].word
                if column == WORDS
                else place + 2 * index
            )
        return out + count


def release_columns(columns: dict) -> None:
    """Lets an overdue collection pass first, so that it does not walk them."""
    # Any new container asks for it. Python 3.12 and later put it off until this check.
    _ = set()
    PyErr_CheckSignals()
    for lists in columns.values():
        _tracked(lists)


@cython.cfunc
def _tracked(lists: list) -> list:
    for cells in lists:
        track(cells)
    return lists


@cython.cfunc
@cython.exceptval(check=False)
def _window(whole: Window, size: Size, skip: Size, from_end: Flag) -> Window:
    if from_end:
        return Window(max(whole.end - skip - size, whole.start), whole.end - skip, skip > 0)
    return Window(whole.start + skip, min(whole.start + skip + size, whole.end), skip > 0)
