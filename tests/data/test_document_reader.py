"""The reader gives the same documents however a file was saved, and names the place of a bad row."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import shutil
import sys
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokmill import DataError, Documents
from tokmill.data import documents, rows, sources
from tokmill.data.background import ahead
from tokmill.data.scanning import field_of_lines, is_utf8

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXTS = ["Hello wörld", 'two\nlines, "quoted"', "  indented; 日本語 🙂", "\u2028\x0c\x85 stay"]
JSONL = "".join(
    json.dumps({"id": n, "text": text}, ensure_ascii=False) + "\n" for n, text in enumerate(TEXTS)
)
quick = settings(derandomize=True, deadline=None, max_examples=300)


def as_csv(**dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows([("id", "text"), *enumerate(TEXTS)])
    return out.getvalue()


@pytest.fixture(params=[16, 1 << 20], ids=["tiny blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "GROUP_BYTES", request.param)
    for module in (sources, rows):
        monkeypatch.setattr(module, "BLOCK_BYTES", request.param)

    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Documents(tmp_path / name, **options))

    return read


SAVED = {
    "plain": lambda text: (text.encode(), {}),
    "mark": lambda text: (text.encode("utf-8-sig"), {}),
    "crlf": lambda text: (text.replace("\n", "\r\n").encode(), {}),
    "cr": lambda text: (text.replace("\n", "\r").encode(), {}),
    "utf-16": lambda text: (text.replace("\n", "\r\n").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip in two members": lambda text: (
        gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()),
        {},
    ),
    "zstd in two frames": lambda text: (
        zstd.compress(text[:9].encode()) + zstd.compress(text[9:].encode()),
        {},
    ),
    "xz": lambda text: (lzma.compress(text.encode()), {}),
    "bz2": lambda text: (bz2.compress(text.encode()), {}),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.jsonl", JSONL, {}, TEXTS),
        ("a.JSON.gz", "\n \n" + JSONL.rstrip(), {}, TEXTS),
        ("part-0001", JSONL, {}, TEXTS),
        ("a.txt", JSONL, {}, [JSONL]),
        ("a.csv", as_csv(), {}, TEXTS),
        ("a.dat", as_csv(), {"input_format": "csv", "field": "id"}, ["0", "1", "2", "3"]),
        ("a.md", "one \n\n \n two\x0cü\n", {}, ["one \n\n \n two\x0cü\n"]),
        ("a.md", "one \n\n \n two\x0cü\n", {"lines": True}, ["one ", " two\x0cü"]),
    ],
)
def test_however_a_file_is_saved(read, saved, name, text, options, expected):
    content, more = SAVED[saved](text)
    assert read(name, content, **options, **more) == expected


@pytest.mark.parametrize(
    "content",
    [
        as_csv(delimiter=";"),
        as_csv(delimiter="\t"),
        as_csv(quoting=csv.QUOTE_ALL),
        "sep=|\n" + as_csv(delimiter="|"),
        as_csv().replace("id,text", "ID,Text ") + ",\n\n",
        as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    ],
)
def test_csv_dialects(read, content):
    assert read("a.csv", content) == TEXTS


def test_a_long_csv_cell(read):
    assert read("a.csv", "text\n" + "x" * 200_000) == ["x" * 200_000]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
def test_parquet(tmp_path, kind):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"n": range(5), "text": pa.array([*TEXTS, None], kind)}), path, row_group_size=2)
    assert list(Documents(path, skip_bad_rows=True)) == TEXTS
    with pytest.raises(DataError, match=r"a\.parquet, row 5: the field 'text' is null"):
        list(Documents(path))
    assert list(Documents(shutil.copy(path, tmp_path / "part-0"), skip_bad_rows=True)) == TEXTS
    with pytest.raises(DataError, match="'n' holds int64"):
        list(Documents(path, field="n"))
    with pytest.raises(DataError, match="no field 'body', only 'n', 'text'"):
        list(Documents(path, field="body"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b'{"text": "cut', "not a whole JSON object"),
        (b'{"text": "a"} {"text": "b"}', "Extra data"),
        (b'{"body": "a"}', "no field 'text', only 'body'"),
        (b'{"text": null}', "is null"),
        (b'{"text": 7}', "is a number"),
        (b'"text"', "the row is a string"),
        (b'[{"text": "a"}]', "a JSON array"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (rb'{"text": "ab\ud83d"}', "lone surrogate at character 2"),
        (b'{"text": "a", "deep": ' + b"[" * 100_000, "nested too deeply"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_stops_or_is_skipped(read, row, cause):
    content = JSONL.encode() + b"\n" + row + b"\n" + JSONL.encode()
    with pytest.raises(DataError, match=rf"a\.jsonl, line 6: .*{cause}"):
        read("a.jsonl", content)
    assert read("a.jsonl", content, skip_bad_rows=True) == TEXTS * 2


def test_rare_but_good_rows(read):
    content = (
        '{"score": NaN, "text": "a"}\n\ufeff{"text": "b"}\n{"title": "\\ud83d", "text": "c"}\n{"text": ""}'
    )
    assert read("a.jsonl", content) == ["a", "b", "c", ""]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", {}, "line 2: the text is not UTF-8.*--encoding"),
        ("a.txt", b"fine\n\ncaf\xe9\n", {"lines": True}, "line 3: the text is not UTF-8"),
        ("a.txt", b"\x81", {"encoding": "cp1252"}, "not cp1252"),
        ("a.csv", as_csv() + "4,one,two\n", {}, "line 7: .*3 cells"),
        ("a.csv", b"text\ncaf\xe9\n", {}, "line 2: the text is not UTF-8"),
        ("a.csv", 'text\n"open\nnext\n', {"skip_bad_rows": True}, "line 2: a quote is left open"),
        ("a.csv", "id;body\n", {}, "line 1: .*no field 'text', only 'id', 'body'"),
        ("a.csv", "text,text\n", {}, "2 columns named"),
        ("a.csv", as_csv().encode("utf-16"), {}, "not UTF-8"),
        (
            "a.jsonl.gz",
            gzip.compress(JSONL.encode())[:-12],
            {"skip_bad_rows": True},
            "cannot be read to its end",
        ),
        (
            "a.jsonl.zst",
            zstd.compress(JSONL.encode())[:-3],
            {"skip_bad_rows": True},
            "cannot be read to its end",
        ),
        (
            "part-0001",
            '{"body": "a"}\n{"body": "more than a block"}\n',
            {},
            "line 1: there is no field 'text'",
        ),
        ("a.parquet", b"PAR1 cut", {}, "not a whole Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_and_cause(read, name, content, options, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read(name, content, **options)


def test_documents_past_the_limit_are_refused(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_DOCUMENT_BYTES", 100)
    monkeypatch.setattr(sources, "MAX_DOCUMENT_BYTES", 100)
    for name in ("a.txt.gz", "a.jsonl.gz"):
        with pytest.raises(DataError, match="limit of 1 GiB"):
            read(name, gzip.compress(b"x" * 2_000_000))


def test_a_huge_text_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.txt", "wb") as file:
        file.write(b"line\n" * 1_000_000)
        file.truncate(1 << 36)
    started = time.process_time()
    with pytest.raises(DataError, match="--lines"):
        list(Documents(tmp_path / "a.txt"))
    assert time.process_time() - started < 0.5


def test_folders_are_read_in_order_without_hidden_files(tmp_path):
    for name in ("b.txt", "a/z.txt", "a/b/c.txt", ".git/config", "a/.DS_Store"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    os.mkfifo(tmp_path / "a" / "pipe")
    os.symlink(tmp_path, tmp_path / "a" / "loop")
    assert list(Documents([tmp_path / "b.txt", tmp_path])) == ["b.txt", "a/b/c.txt", "a/z.txt", "b.txt"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match="no input files"):
        Documents(tmp_path / "empty")


def test_skipped_rows_are_counted_by_file(tmp_path):
    (tmp_path / "a.jsonl").write_text(JSONL + "oops\n", encoding="utf-8")
    (tmp_path / "b.jsonl").write_text("oops\n" * 30)
    reader = Documents(tmp_path, skip_bad_rows=True)
    assert list(reader) == TEXTS
    assert (reader.tally.documents, reader.tally.skipped_rows) == (4, 31)
    places = [os.path.basename(example.split(": ")[0]) for example in reader.tally.skipped_examples]
    assert places[:3] == ["a.jsonl, line 5", "b.jsonl, line 1", "b.jsonl, line 2"]


def test_reading_ahead_is_bounded_and_ends_with_its_user(monkeypatch):
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "2")
    threads, sizes = threading.active_count(), iter([10, 10, 1 << 30, 11, 12])
    items = ahead(sizes, lambda size: size)
    assert next(items) == 10
    time.sleep(0.3)
    items.close()
    assert next(sizes) == 11 and threading.active_count() <= threads


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "é", ""]), inner),
    max_leaves=6,
)


@quick
@given(st.text(), json_values, json_values, st.booleans(), st.sampled_from(["text", "tëxt"]))
def test_the_scanner_reads_what_json_writes(text, before, after, escaped, field):
    line = json.dumps({"a": before, field: text, "b": after}, ensure_ascii=escaped).encode() + b"\n"
    assert field_of_lines(line * 2, field.encode()) == [text.encode()] * 2


def test_the_scanner_agrees_with_json_on_every_small_damage():
    row = '{"a":[-1.5e+3,true,{"text":null}],"text":"é\\n\\u00e9\\ud83d\\ude42 日🙂 plain text","b":0}'
    row = row.encode()
    lines = [row[:at] + rest for at in range(len(row)) for rest in (b"", row[at + 1 :])]
    for byte in (bytes([value]) for value in range(256) if value not in b"\r\n"):
        lines += [row[:at] + byte + row[at + gap :] for at in range(len(row)) for gap in (0, 1)]
    for line, text in zip(lines, field_of_lines(b"\n".join(lines) + b"\n", b"text"), strict=True):
        try:
            expected = json.loads(line.decode())["text"].encode()
        except (ValueError, KeyError):
            expected = None
        assert text == expected, line


def test_utf8_check_agrees_with_python():
    edges = [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for start in (bytes([lead, second]) for lead in range(0x7F, 0x100) for second in edges):
        for text in (
            start[:1],
            start,
            start + b"\x80",
            start + b"\x80\xbf",
            b"1234567" + start + b"\x80 and on",
        ):
            assert is_utf8(text) == (text.decode(errors="ignore").encode() == text), text
