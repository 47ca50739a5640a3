"""Finds the input files, and opens one as blocks of whole lines, whatever its compression and encoding."""

import codecs
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import IO, Any, Literal

from msgspec import Struct

from tokmill.errors import DataError

# Small enough that the allocator reuses a block's memory, instead of asking the system for more.
BLOCK_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 1 << 30

PathLike = str | os.PathLike[str]
InputFormat = Literal["text", "jsonl", "csv", "parquet"]

# Text cannot begin like one of these, so they are recognized on a pipe too.
COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": (
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    ),
    rb"\xfd7zXZ": "lzma",
    rb"BZh[1-9]1AY&SY": "bz2",
}
COMPRESSED_SUFFIXES = (".gz", ".zst", ".zstd", ".xz", ".bz2")
FORMATS: dict[str, InputFormat] = {
    ".txt": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}


class Reading(Struct, frozen=True, kw_only=True):
    """How files become documents. `Documents` describes the options."""

    field: str = "text"
    lines: bool = False
    encoding: str = "utf-8"
    input_format: InputFormat | None = None
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        if self.input_format not in (None, *FORMATS.values()):
            raise ValueError(f"input_format must be text, jsonl, csv or parquet, not {self.input_format!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not the name of a text encoding") from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


class Source(Struct, frozen=True):
    """A file, or the whole lines between two of its byte offsets. A pipe has no size."""

    path: str
    size: int | None
    start: int = 0
    stop: int | None = None

    @property
    def name(self) -> str:
        if self.path == "-":
            return "standard input"
        return os.fsencode(self.path).decode(errors="backslashreplace")

    @property
    def suffix(self) -> str:
        stem, suffix = os.path.splitext(self.path.lower())
        return os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix


def find_sources(paths: PathLike | Iterable[PathLike], leave_out: PathLike | None = None) -> list[Source]:
    """Keeps the order of `paths`. A folder gives its files at every depth by name, without hidden ones."""
    closed = {os.path.realpath(leave_out)} if leave_out else set()
    sources = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        found = [Source("-", None)] if os.fspath(path) == "-" else list(_walk(os.fspath(path), closed))
        if not found and os.path.realpath(path) not in closed:
            raise DataError(f"{path}: the folder holds no input files")
        sources += found
    if not sources:
        raise DataError("no input files were given" + (" outside the output folder" if leave_out else ""))
    return sources


def total_size(sources: list[Source]) -> int | None:
    sizes = [source.size for source in sources if source.size is not None]
    return sum(sizes) if len(sizes) == len(sources) else None


def _walk(path: str, closed: set[str]) -> Iterator[Source]:
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield Source(path, status.st_size if stat.S_ISREG(status.st_mode) else None)
    elif (real := os.path.realpath(path)) not in closed:  # A link may lead back to a folder above.
        for name in sorted(os.listdir(path)):
            if not name.startswith("."):
                # Nobody may ever write to a pipe that just lies in a folder.
                inside = _walk(os.path.join(path, name), closed | {real})
                yield from (source for source in inside if source.size is not None)


class Opened:
    """A source that is being read."""

    def __init__(self, source: Source, reading: Reading, file: io.BufferedReader, stack: ExitStack) -> None:
        self.source, self.reading, self.file = source, reading, file
        self._stream: IO[Any] = file
        self._reported = source.start
        head = file.peek(16)
        for magic, module in COMPRESSIONS.items():
            if re.match(magic, head):
                self._stream = stack.enter_context(import_module(module).open(file))
        if not reading.is_utf8:
            self._stream = stack.enter_context(io.TextIOWrapper(self._stream, reading.encoding))
        self.is_plain = self._stream is file and source.size is not None
        self.format = reading.input_format or FORMATS.get(source.suffix)
        if self.format == "parquet" or (not self.format and head.startswith(b"PAR1\x15")):
            self.format = "parquet"
            return
        if not (source.start and self.format):
            self._first = self._read_block().removeprefix(codecs.BOM_UTF8)
            self.format = self.format or self._format_by_content()
        if source.start:
            file.seek(source.start)
            self._first = self._read_block()

    def _format_by_content(self) -> InputFormat:
        """For a pipe or a name such as part-0001. Rows must not be taken for one long text."""
        field = self.reading.field
        start = re.match(rb"\s*(\{.*)\s*(\{)?", self._first)
        if start:
            import json

            with suppress(ValueError, RecursionError):
                if field in json.loads(start[1]) or (start[2] and not self.reading.lines):
                    return "jsonl"
        return "csv" if self.source.size is None and field != "text" else "text"

    def blocks(self) -> Iterator[bytes]:
        """Yields UTF-8 that is yet to be checked, with line feeds for all kinds of line end."""
        block, self._first = self._first, b""
        while block:
            yield block
            block = self._read_block()

    def _read_block(self) -> bytes:
        size, stop = BLOCK_BYTES, self.source.stop
        if stop is not None:
            size = min(size, stop - self.file.tell())
        try:
            block = self._stream.read(size)
            begun = len(block) - 1 - block.rfind("\n" if isinstance(block, str) else b"\n")
            if begun and len(block) == size:
                rest = self._stream.readline(MAX_DOCUMENT_BYTES + 1)
                if begun + len(rest) > MAX_DOCUMENT_BYTES:
                    raise ValueError("a line is longer than the limit of 1 GiB for one document")
                block += rest
            if isinstance(block, str):
                return block.encode()
        except UnicodeError as error:
            raise DataError(f"{self.source.name}: the text is not {self.reading.encoding}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor has an exception class of its own.
            raise DataError(f"{self.source.name}: cannot be read to its end: {error}") from error
        return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block

    def advance(self, otherwise: int) -> int:
        """Counts the stored bytes that were read since the last call. A pipe cannot tell."""
        if self.source.size is None:
            return otherwise
        before, self._reported = self._reported, self.file.tell()
        return self._reported - before


@contextmanager
def open_source(source: Source, reading: Reading) -> Iterator[Opened]:
    # Not sys.stdin, whose lock Python needs at exit, when a reading thread may still hold it.
    is_stdin = source.path == "-"
    with open(0 if is_stdin else source.path, "rb", closefd=not is_stdin) as file, ExitStack() as stack:
        yield Opened(source, reading, file, stack)
