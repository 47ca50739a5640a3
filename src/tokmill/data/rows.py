"""Turns an open file into batches of documents, with one function for each input format."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tokmill.data.scanning import field_of_lines, is_utf8
from tokmill.data.sources import BLOCK_BYTES, MAX_DOCUMENT_BYTES, Opened, Reading, Source, open_source
from tokmill.errors import DataError

MAX_EXAMPLES = 10
# What a document takes in memory beyond its text.
OBJECT_BYTES = 64
NOT_UTF8 = "the text is not UTF-8; if it has another encoding, name it with --encoding"
JSON_TYPES = {type(None): "null", bool: "a boolean", list: "an array", dict: "an object", str: "a string"}


class BadRow(Struct, frozen=True):
    # Counted from the batch's first line, since a worker that starts inside a file cannot know more.
    number: int
    cause: str
    unit: str = "line"


class Batch(Struct):
    """Documents that follow each other in one file, as valid UTF-8."""

    source: Source
    texts: list[bytes]
    bad_rows: list[BadRow]
    # How many lines later the next batch starts counting.
    lines: int = 0
    stored_bytes: int = 0
    # The rest is filled in by `read_batches`. The counts outlive the texts, and all bad rows but a few.
    text_bytes: int = 0
    documents: int = 0
    bad_count: int = 0
    starts_file: bool = False


def read_batches(source: Source, reading: Reading) -> Iterator[Batch]:
    with open_source(source, reading) as opened:
        readers = {"jsonl": _json_lines, "csv": _csv, "parquet": _parquet}
        read = readers.get(opened.format or "text", _lines if reading.lines else _whole_text)
        for index, batch in enumerate(read(opened)):
            batch.text_bytes = sum(map(len, batch.texts))
            batch.stored_bytes = batch.stored_bytes or opened.advance(batch.text_bytes)
            batch.documents, batch.bad_count = len(batch.texts), len(batch.bad_rows)
            del batch.bad_rows[MAX_EXAMPLES:]
            batch.starts_file = index == 0 and source.start == 0
            yield batch


def _whole_text(opened: Opened) -> Iterator[Batch]:
    source = opened.source
    text = io.BytesIO()
    for block in opened.blocks():
        text.write(block)
        if max(text.tell(), (source.size or 0) * opened.is_plain) > MAX_DOCUMENT_BYTES:
            cause = "the file is past the limit of 1 GiB for one document; --lines makes each line one"
            yield Batch(source, [], [BadRow(1, cause)])
            return
    document = text.getvalue()
    if is_utf8(document):
        yield Batch(source, [document], [])
    else:
        number = next(number for number, line in enumerate(io.BytesIO(document), 1) if not is_utf8(line))
        yield Batch(source, [], [BadRow(number, NOT_UTF8)])


def _lines(opened: Opened) -> Iterator[Batch]:
    for block in opened.blocks():
        lines = block.splitlines()
        batch = Batch(opened.source, list(filter(bytes.strip, lines)), [], len(lines))
        if not is_utf8(block):
            batch.texts = list(filter(is_utf8, batch.texts))
            batch.bad_rows = [BadRow(n, NOT_UTF8) for n, line in enumerate(lines, 1) if not is_utf8(line)]
        yield batch


def _json_lines(opened: Opened) -> Iterator[Batch]:
    field = opened.reading.field
    for block in opened.blocks():
        texts: list[Any] = field_of_lines(block if block.endswith(b"\n") else block + b"\n", field.encode())
        batch = Batch(opened.source, texts, [], len(texts))
        if None in texts:
            batch.texts = []
            for number, (text, line) in enumerate(zip(texts, block.splitlines(), strict=True), 1):
                try:
                    if line.strip():
                        batch.texts.append(_parse_row(line, field) if text is None else text)
                except ValueError as error:
                    batch.bad_rows.append(BadRow(number, str(error)))
        yield batch


def _parse_row(line: bytes, field: str) -> bytes:
    """Reads a rare but good row, such as one with NaN, and says what is wrong with any other."""
    import json

    if not is_utf8(line):
        raise ValueError(NOT_UTF8)
    if line.lstrip().startswith(b"["):
        raise ValueError("this is a JSON array, not one object a line; convert the file with jq -c '.[]'")
    if line.startswith(b"version https://git-lfs"):
        raise ValueError("this is a Git LFS pointer, not the data; fetch it with git lfs pull")
    try:
        row = json.loads(line.decode("utf-8-sig"), parse_int=float)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        raise ValueError(f"not a whole JSON object: {error.msg}, column {error.colno}, in {near!r}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError(f"the row is {JSON_TYPES.get(type(row), 'a number')}, not a JSON object")
    if field not in row:
        raise ValueError(_no_field(field, list(row)))
    if not isinstance(row[field], str):
        raise ValueError(f"the field {field!r} is {JSON_TYPES.get(type(row[field]), 'a number')}, not text")
    try:
        return row[field].encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"the text has a lone surrogate at character {error.start}") from None


def _no_field(field: str, names: list[str]) -> str:
    found = ", ".join(repr(name[:40]) for name in names[:12]) or "nothing"
    return f"there is no field {field!r}, only {found}; choose one with --field"


def _csv(opened: Opened) -> Iterator[Batch]:
    import csv

    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    source = opened.source
    lines = (line.decode(errors="surrogateescape") for b in opened.blocks() for line in b.splitlines(True))
    # Excel may name the separator above the header.
    headers = ((n, line) for n, line in enumerate(lines, 1) if line.strip() and not line.startswith("sep="))
    above, header = next(headers, (0, ""))
    if not header:
        return
    dialect, column, width = _csv_layout(header, opened, above)
    rows = csv.reader(lines, strict=True, **dialect)
    batch, size = Batch(source, [], []), 0
    while True:
        number = above + rows.line_num + 1
        try:
            if (row := next(rows, None)) is None:
                break
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                raise ValueError(f"the row has {len(row)} cells and the header {width}; is a quote missing?")
            batch.texts.append(row[column].encode())
            size += len(row[column])
        except (ValueError, csv.Error) as error:
            if isinstance(error, DataError):
                raise
            cause = NOT_UTF8 if isinstance(error, UnicodeError) else f"not valid CSV: {error}"
            if isinstance(error, csv.Error) and above + rows.line_num > number:
                # Skipping this would drop an unknown number of good rows with it.
                yield batch
                raise DataError(f"{source.name}, line {number}: a quote is left open; {cause}") from None
            batch.bad_rows.append(BadRow(number, cause))
        size += OBJECT_BYTES
        if size >= BLOCK_BYTES:
            yield batch
            batch, size = Batch(source, [], []), 0
    yield batch


def _csv_layout(header: str, opened: Opened, number: int) -> tuple[dict[str, Any], int, int]:
    """Takes the separator under which the header has the field. Gives the dialect, column and width."""
    import csv

    field, place = opened.reading.field, f"{opened.source.name}, line {number}"
    separators = "\t,;|" if opened.source.suffix == ".tsv" else ",;\t|"
    seen: list[str] = []
    for separator, fold in itertools.product(separators, (str, lambda name: name.strip().casefold())):
        # Spaces that begin a cell are text, unless the header shows that they belong to the separator.
        spaced = 0 < header.count(separator) == header.count(separator + " ")
        dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced}
        names = next(csv.reader([header], **dialect))
        columns = [index for index, name in enumerate(names) if fold(name) == fold(field)]
        if len(columns) > 1:
            raise DataError(f"{place}: the header has {len(columns)} columns named {field!r}; rename some")
        if columns:
            return dialect, columns[0], len(names)
        seen = max(seen, names, key=len)
    if not is_utf8(header.encode(errors="surrogateescape")):
        raise DataError(f"{place}: {NOT_UTF8}")
    raise DataError(f"{place}: the first row must be the header, and {_no_field(field, seen)}")


def _parquet(opened: Opened) -> Iterator[Batch]:
    arrow, parquet = import_parquet()
    source, field = opened.source, opened.reading.field
    if source.size is None:
        raise DataError(f"{source.name}: Parquet is read from its end, so it must be a file, not a pipe")
    try:
        file = parquet.ParquetFile(opened.file, buffer_size=1 << 20, pre_buffer=False)
        if field not in file.schema_arrow.names:
            raise DataError(f"{source.name}: {_no_field(field, file.schema_arrow.names)}")
        kind = file.schema_arrow.field(field).type
        if not any(word in str(kind) for word in ("string", "binary", "null")) or kind.num_fields:
            raise DataError(f"{source.name}: the field {field!r} holds {kind}, not text")
        rows = file.metadata.num_rows
        stored_per_row = source.size / max(rows, 1)
        # Text shrinks to about a quarter on disk.
        step = min(max(int(BLOCK_BYTES / 4 / stored_per_row), 1), 1024)
        for part in file.iter_batches(step, columns=[field], use_threads=False):
            texts = part.column(0).cast(arrow.large_binary()).to_pylist()
            batch = Batch(source, [], [], len(texts), max(round(len(texts) * stored_per_row), 1))
            for number, text in enumerate(texts, 1):
                if text is None:
                    batch.bad_rows.append(BadRow(number, f"the field {field!r} is null, not text", "row"))
                elif len(text) > MAX_DOCUMENT_BYTES:
                    batch.bad_rows.append(BadRow(number, "the text is past the limit of 1 GiB", "row"))
                elif not is_utf8(text):
                    batch.bad_rows.append(BadRow(number, "the text is not UTF-8", "row"))
                else:
                    batch.texts.append(text)
            yield batch
    except (arrow.ArrowException, OSError) as error:
        raise DataError(f"{source.name}: not a whole Parquet file: {error}") from None


def import_parquet() -> tuple[Any, Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ImportError("Parquet needs pyarrow: pip install pyarrow") from None
    return pyarrow, pyarrow.parquet
