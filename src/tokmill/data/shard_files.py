"""The four shard formats: a writer for each, and how to open what it wrote."""

import os
import struct
from collections.abc import Callable
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple

import numpy as np

from tokmill.data.manifest import IdType, Job, Shard, ShardFormat
from tokmill.data.rows import import_parquet
from tokmill.errors import DataError

# Magic, version, dtype code, sequences, documents + 1.
MEGATRON_HEADER = struct.Struct("<9sQBQQ")
MEGATRON_DTYPES = {"int32": 4, "uint16": 8}
# The index is built this many sequences at a time, so memory does not grow with the shard.
INDEX_STEP = 1 << 18


def id_type(shard_format: ShardFormat, id_bound: int) -> IdType:
    """The type that each format's usual readers expect for a vocabulary of this size."""
    if shard_format == "megatron":
        return "uint16" if id_bound < 65_500 else "int32"
    if shard_format == "parquet":
        return "int32"
    return "uint16" if id_bound <= 65_536 else "uint32"


class Writer:
    """Writes one shard. In `write`, sequence i is `ids[starts[i]:starts[i + 1]]`."""

    def __init__(self, folder: str, name: str, job: Job) -> None:
        self.folder, self.name, self.dtype, self.pack = folder, name, job.dtype, job.options.pack
        self.sequences = self.tokens = 0
        self.names: list[str] = []
        self.files = ExitStack()

    def write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        self.sequences += len(starts) - 1
        self.tokens += len(ids)

    def finish(self) -> Shard:
        self.files.close()
        sizes = {name: os.path.getsize(os.path.join(self.folder, name)) for name in self.names}
        return Shard(self.name, self.sequences, self.tokens, sizes)

    def _create(self, suffix: str) -> BinaryIO:
        self.names.append(self.name + suffix)
        return self.files.enter_context(open(os.path.join(self.folder, self.name + suffix), "w+b"))


class BinWriter(Writer):
    """Bare ids. Unless they are packed, a second file has each document's start, and the end, as int64."""

    suffix = ".bin"

    def __init__(self, folder: str, name: str, job: Job) -> None:
        super().__init__(folder, name, job)
        self.ids = self._create(self.suffix)
        self.starts = None if self.pack else self._create(".starts")
        if self.starts:
            self.starts.write(bytes(8))

    def write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        self.ids.write(ids.data)
        if self.starts:
            self.starts.write((starts[1:] + self.tokens).data)
        super().write(ids, starts)


class NpyWriter(BinWriter):
    suffix = ".npy"

    def __init__(self, folder: str, name: str, job: Job) -> None:
        super().__init__(folder, name, job)
        self._write_header()

    def finish(self) -> Shard:
        self._write_header()
        return super().finish()

    def _write_header(self) -> None:
        """NumPy leaves room for the first dimension to grow, so the header keeps its size."""
        shape = (self.sequences, self.pack) if self.pack else (self.tokens,)
        self.ids.seek(0)
        header = {"descr": np.dtype(self.dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self.ids, header)


class MegatronWriter(Writer):
    """Each sequence is one of Megatron's documents."""

    def __init__(self, folder: str, name: str, job: Job) -> None:
        super().__init__(folder, name, job)
        self.ids, self.index = self._create(".bin"), self._create(".idx")
        self.index.seek(MEGATRON_HEADER.size)

    def write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        lengths = np.diff(starts)
        if lengths.max() >= 1 << 31:
            raise DataError("a document has more ids than Megatron's index can count; use --pack")
        self.ids.write(ids.data)
        self.index.write(lengths.astype(np.int32).data)
        super().write(ids, starts)

    def finish(self) -> Shard:
        count, offset = self.sequences, 0
        for first in range(0, count, INDEX_STEP):
            self.index.seek(MEGATRON_HEADER.size + 4 * first)
            lengths = np.frombuffer(self.index.read(4 * min(INDEX_STEP, count - first)), np.int32)
            sizes = lengths.astype(np.int64) * np.dtype(self.dtype).itemsize
            self.index.seek(0, os.SEEK_END)
            self.index.write((offset + sizes.cumsum() - sizes).data)
            offset += sizes.sum()
        for first in range(0, count + 1, INDEX_STEP):
            self.index.write(np.arange(first, min(first + INDEX_STEP, count + 1), dtype=np.int64).data)
        self.index.seek(0)
        self.index.write(MEGATRON_HEADER.pack(b"MMIDIDX", 1, MEGATRON_DTYPES[self.dtype], count, count + 1))
        return super().finish()


class ParquetWriter(Writer):
    def __init__(self, folder: str, name: str, job: Job) -> None:
        super().__init__(folder, name, job)
        self.arrow, parquet = import_parquet()
        self.schema = self.arrow.schema({"input_ids": self.arrow.list_(self.arrow.int32())})
        self.table = self.files.enter_context(parquet.ParquetWriter(self._create(".parquet"), self.schema))

    def write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        column = self.arrow.ListArray.from_arrays(self.arrow.array(starts, self.arrow.int32()), ids)
        self.table.write_table(self.arrow.table([column], self.schema))
        super().write(ids, starts)


WRITERS: dict[str, type[Writer]] = {
    "megatron": MegatronWriter,
    "bin": BinWriter,
    "npy": NpyWriter,
    "parquet": ParquetWriter,
}


class Stretch(NamedTuple):
    """What a reader opens at once: a whole shard, or one row group of a Parquet shard."""

    shard: Shard
    sequences: int
    tokens: int
    row_group: int = 0


def stretches_of(folder: str, shard: Shard, job: Job) -> list[Stretch]:
    if job.options.format != "parquet":
        return [Stretch(shard, shard.sequences, shard.tokens)]
    footer = import_parquet()[1].read_metadata(os.path.join(folder, shard.name + ".parquet"))
    groups = map(footer.row_group, range(footer.num_row_groups))
    return [Stretch(shard, group.num_rows, group.column(0).num_values, n) for n, group in enumerate(groups)]


def open_stretch(folder: str, stretch: Stretch, job: Job) -> tuple[np.ndarray, Callable[[int], int]]:
    """Gives its ids, and a function from a sequence's number to its start. Only Parquet is copied."""
    stem, shard_format, pack = os.path.join(folder, stretch.shard.name), job.options.format, job.options.pack
    if shard_format == "parquet":
        with import_parquet()[1].ParquetFile(stem + ".parquet", memory_map=True, pre_buffer=False) as file:
            rows = file.read_row_group(stretch.row_group, use_threads=False).column(0).combine_chunks()
        return rows.values.to_numpy(), rows.offsets.to_numpy().item
    if shard_format == "npy":
        ids = np.asarray(np.load(stem + ".npy", mmap_mode="r")).reshape(-1)
    else:
        ids = np.asarray(np.memmap(stem + ".bin", job.dtype, "r"))
    if pack:
        return ids, lambda number: number * pack
    if shard_format != "megatron":
        return ids, np.memmap(stem + ".starts", np.int64, "r").item
    count = stretch.sequences
    offsets = np.memmap(stem + ".idx", np.int64, "r", MEGATRON_HEADER.size + 4 * count, count)
    return ids, lambda number: offsets.item(number) // ids.itemsize if number < count else len(ids)
