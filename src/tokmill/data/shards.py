"""Reads a folder of shards."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from tokmill.data.manifest import MANIFEST, read_manifest
from tokmill.data.output import WORK
from tokmill.data.shard_files import map_shard
from tokmill.data.sources import PathLike
from tokmill.errors import DataError

# A mapped shard holds up to two file descriptors. A Parquet shard is unpacked into memory.
OPEN_SHARDS, OPEN_PARQUET_SHARDS = 64, 2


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
        shards = self.manifest.shards
        for shard in shards:
            if not shard.is_whole(folder):
                raise DataError(f"{folder}: a file of {shard.name} is missing or has the wrong size")
        self._first_sequences = [0, *accumulate(shard.sequences for shard in shards)]
        self._first_tokens = [0, *accumulate(shard.tokens for shard in shards)]
        limit = OPEN_PARQUET_SHARDS if self.manifest.options.format == "parquet" else OPEN_SHARDS
        self._mapped = lru_cache(limit)(self._map)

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
        ids, start_of = self._mapped(number)
        index -= self._first_sequences[number]
        return ids[start_of(index) : start_of(index + 1)]

    def _window(self, start: int, stop: int) -> np.ndarray:
        pieces = []
        while start < stop:
            number = bisect_right(self._first_tokens, start) - 1
            first = self._first_tokens[number]
            pieces.append(self._mapped(number)[0][start - first : stop - first])
            start = self._first_tokens[number + 1]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _map(self, number: int) -> tuple[np.ndarray, Callable[[int], int]]:
        shard = self.manifest.shards[number]
        if not shard.is_whole(self.folder):
            raise DataError(f"{self.folder}: {shard.name} has changed since the folder was opened")
        return map_shard(self.folder, shard, self.manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files itself; pickling a map would copy its content."""
        return type(self), (self.folder, self.length)
