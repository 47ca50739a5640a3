"""The document reader that every command uses."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from tokmill.data.background import Result, ahead, shared_out
from tokmill.data.rows import MAX_EXAMPLES, OBJECT_BYTES, Batch, read_batches
from tokmill.data.sources import InputFormat, PathLike, Reading, Source, find_sources
from tokmill.errors import DataError

GROUP_BYTES = 2 << 20


class Tally(Struct):
    """What has been read so far. It sees the batches in order, so it knows a bad row's line in its file."""

    documents: int = 0
    stored_bytes: int = 0
    skipped_rows: int = 0
    skipped_examples: tuple[str, ...] = ()
    line: int = 0

    def add(self, batch: Batch, skip_bad_rows: bool) -> None:
        if batch.starts_file:
            self.line = 0
        for row in batch.bad_rows[: MAX_EXAMPLES - len(self.skipped_examples)]:
            fault = f"{batch.source.name}, {row.unit} {self.line + row.number}: {row.cause}"
            if not skip_bad_rows:
                raise DataError(f"{fault} (--skip-bad-rows goes on without such rows)")
            self.skipped_examples += (fault,)
        self.documents += batch.documents
        self.stored_bytes += batch.stored_bytes
        self.skipped_rows += batch.bad_count
        self.line += batch.lines


class Documents:
    """The documents in files and folders, in order. Iterating gives each as a `str`.

    A text file is one document, or with `lines` one for each line that is not blank. JSON Lines, CSV and
    Parquet give one for each row, from `field`. A file's name tells its format, unless `input_format` does.
    "-" is standard input. A bad row raises `DataError`, or with `skip_bad_rows` is counted in `tally`.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        field: str = "text",
        lines: bool = False,
        encoding: str = "utf-8",
        input_format: InputFormat | None = None,
        skip_bad_rows: bool = False,
    ) -> None:
        self.reading = Reading(
            field=field,
            lines=lines,
            encoding=encoding,
            input_format=input_format,
            skip_bad_rows=skip_bad_rows,
        )
        self.sources = find_sources(paths)
        self.tally = Tally()

    def __iter__(self) -> Iterator[str]:
        for texts in self.batches():
            yield from map(bytes.decode, texts)

    def batches(self) -> Iterator[list[bytes]]:
        """Yields a few megabytes of UTF-8 documents at a time, ready for `encode_flat`."""
        return map(texts_of, self.groups())

    def groups(self) -> Iterator[list[Batch]]:
        """As `batches`, but keeps apart what came from different files."""
        self.tally = Tally()
        for group in ahead(read_groups(self.sources, self.reading), size_of):
            self._add(group)
            yield group

    def results(self, job: Callable[[list[bytes]], Result]) -> Iterator[tuple[list[Batch], Result]]:
        """Yields groups of batches, each with the job's result for its texts. The job runs on all cores."""
        self.tally = Tally()
        # With small groups, no core waits long for another at the end.
        groups = read_groups(self.sources, self.reading, GROUP_BYTES // 4)
        for group, result in shared_out(lambda group: (group, job(texts_of(group))), groups, size_of):
            self._add(group)
            yield group, result

    def _add(self, group: list[Batch]) -> None:
        for batch in group:
            self.tally.add(batch, self.reading.skip_bad_rows)


def read_groups(sources: Iterable[Source], reading: Reading, least_size: int = 0) -> Iterator[list[Batch]]:
    """Gathers the batches of small files, so that every call of the engine has work for all its threads."""
    group: list[Batch] = []
    size = 0
    for source in sources:
        for batch in read_batches(source, reading):
            group.append(batch)
            if batch.bad_count and not reading.skip_bad_rows:
                yield group
                return
            size += size_of([batch])
            if size >= (least_size or GROUP_BYTES):
                yield group
                group, size = [], 0
    if group:
        yield group


def size_of(group: list[Batch]) -> int:
    """About the memory that it takes, or the input that it covers if that is more."""
    return sum(
        max(batch.text_bytes + OBJECT_BYTES * (batch.documents + 4), batch.stored_bytes) for batch in group
    )


def texts_of(group: list[Batch]) -> list[bytes]:
    return [text for batch in group for text in batch.texts]
