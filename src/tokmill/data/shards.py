"""Reads a folder of shards."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from tokmill.data.manifest import MANIFEST, Shard, read_manifest
from tokmill.data.output import WORK
from tokmill.data.shard_files import open_stretch, stretches_of
from tokmill.data.sources import PathLike
from tokmill.errors import DataError

# Each holds up to two file descriptors, or a megabyte or two of unpacked Parquet.
OPEN_STRETCHES = 64


class Shards:
    """The shards in a folder as one memory-mapped dataset, for a PyTorch `DataLoader` or a `Trainer`.

    An item is `{"input_ids": int64 array}`: a document, or a row if the shards are packed. With `length`,
    it is instead the next that many ids, across documents and shards; a shorter end is left out.
    """

    def __init__(self, folder: PathLike, length: int | None = None) -> None:
        if length is not None and operator.index(length) < 1:
            raise ValueError(f"length must be positive, not {length}")
        self.folder, self.length = os.path.abspath(folder), length
        if {WORK, MANIFEST} & set(os.listdir(folder)) == {WORK}:
            raise DataError(f"{folder}: these shards are unfinished; run the same job again to resume it")
        self.manifest = read_manifest(folder)
        self._stretches = [
            stretch
            for shard in self.manifest.shards
            for stretch in stretches_of(self.folder, self._checked(shard), self.manifest)
        ]
        self._first_sequences = [0, *accumulate(stretch.sequences for stretch in self._stretches)]
        self._first_tokens = [0, *accumulate(stretch.tokens for stretch in self._stretches)]
        self._opened = lru_cache(OPEN_STRETCHES)(self._open)

    def __len__(self) -> int:
        return self._first_tokens[-1] // self.length if self.length else self._first_sequences[-1]

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        # PyTorch wants int64, and an array that it may write to.
        return {"input_ids": self.ids(index).astype(np.int64)}

    def ids(self, index: int) -> np.ndarray:
        """Gives an item's ids in their stored type, without a copy unless they span shards."""
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} items")
        index %= len(self)
        if self.length:
            return self._window(index * self.length, (index + 1) * self.length)
        number = bisect_right(self._first_sequences, index) - 1
        ids, start_of = self._opened(number)
        index -= self._first_sequences[number]
        return ids[start_of(index) : start_of(index + 1)]

    def _window(self, start: int, stop: int) -> np.ndarray:
        pieces = []
        while start < stop:
            number = bisect_right(self._first_tokens, start) - 1
            first = self._first_tokens[number]
            pieces.append(self._opened(number)[0][start - first : stop - first])
            start = self._first_tokens[number + 1]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _open(self, number: int) -> tuple[np.ndarray, Callable[[int], int]]:
        self._checked(self._stretches[number].shard)
        return open_stretch(self.folder, self._stretches[number], self.manifest)

    def _checked(self, shard: Shard) -> Shard:
        if not shard.is_whole(self.folder):
            raise DataError(f"{self.folder}: a file of {shard.name} is missing or has the wrong size")
        return shard

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files itself; pickling a map would copy its content."""
        return type(self), (self.folder, self.length)
