"""Cuts a corpus into units of work and encodes them. The cuts depend on the inputs alone."""

from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from tokmill.data.background import shared_out
from tokmill.data.documents import read_groups, size_of, texts_of
from tokmill.data.flat import frame
from tokmill.data.manifest import IdType, Options
from tokmill.data.rows import Batch
from tokmill.data.sources import BLOCK_BYTES, Reading, Source, open_source

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

UNIT_BYTES = 64 << 20
# Opening a file costs about as much as encoding this much of it.
FILE_COST = 16 << 10

Unit = list[Source]


class Place(Struct, frozen=True):
    """A block's number within its unit, and the unit's within the job."""

    unit: int = 0
    block: int = 0


class Block(Struct):
    """Some encoded documents with their start and end ids. Its batches have counts, but no texts."""

    place: Place
    ids: np.ndarray
    starts: np.ndarray
    batches: list[Batch]


def plan_units(sources: Iterable[Source], reading: Reading) -> Iterator[Unit]:
    """Gathers small files, and cuts large ones where a reader can start in the middle."""
    unit: Unit = []
    size = 0
    for source in sources:
        for part in _parts(source, reading):
            unit.append(part)
            size += (part.stop or part.size or 0) - part.start + FILE_COST
            if size >= UNIT_BYTES:
                yield unit
                unit, size = [], 0
    if unit:
        yield unit


def _parts(source: Source, reading: Reading) -> Iterator[Source]:
    if source.size is None or source.size <= UNIT_BYTES:
        yield source
        return
    with open_source(source, reading) as opened:
        # A line end may be part of a CSV cell, or of a character in another encoding.
        has_rows = opened.format == "jsonl" or (opened.format == "text" and reading.lines)
        if not (opened.is_plain and has_rows):
            yield source
            return
        start = 0
        while start < source.size:
            opened.file.seek(min(start + UNIT_BYTES, source.size))
            while (rest := opened.file.readline(BLOCK_BYTES)) and not rest.endswith(b"\n"):
                pass
            yield Source(source.path, source.size, start, opened.file.tell())
            start = opened.file.tell()


def remaining(units: Iterable[Unit], start: Place) -> Iterator[tuple[Place, Unit]]:
    """Pairs each unit from `start` on with its first block that is still to do."""
    for number, unit in islice(enumerate(units), start.unit, None):
        yield start if number == start.unit else Place(number), unit


class Encoder(Struct, frozen=True):
    tokenizer: "Tokenizer"
    options: Options
    dtype: IdType

    def blocks(self, work: Iterable[tuple[Place, Unit]]) -> Generator[Block, None, None]:
        return shared_out(self._encode, self._read(work), lambda placed: size_of(placed[1]))

    def _read(self, work: Iterable[tuple[Place, Unit]]) -> Iterator[tuple[Place, list[Batch]]]:
        for first, unit in work:
            for number, group in islice(enumerate(read_groups(unit, self.options)), first.block, None):
                yield Place(first.unit, number), group

    def _encode(self, placed: tuple[Place, list[Batch]]) -> Block:
        place, group = placed
        ids, starts = self.tokenizer.encode_flat(
            texts_of(group),
            add_special_tokens=False,
            split_special_tokens=not self.options.honour_special_tokens,
            dtype=self.dtype,
        )
        for batch in group:
            batch.texts = []
        before = np.array([] if self.options.bos_id is None else [self.options.bos_id], self.dtype)
        after = np.array([self.options.eos_id], self.dtype)
        framed = frame(ids.view(np.uint8), starts * ids.itemsize, before.tobytes(), after.tobytes())
        starts = starts + np.arange(len(starts)) * (len(before) + 1)
        return Block(place, np.frombuffer(framed, self.dtype), starts, group)
