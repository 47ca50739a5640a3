"""Shards hold exactly the documents' ids, however the job was run, stopped and run again."""

import errno
import itertools
import json
import multiprocessing
import os
import pickle
import random
import resource
import signal
import sys
import time
import tracemalloc

import numpy as np
import pytest
from small_corpus import SMALL_SIZES, contents, json_lines, make_texts, write_corpus

from tokmill import AutoTokenizer, DataError, Shards, write_shards
from tokmill.data import shard_files

FORMATS = ["megatron", "bin", "npy", "parquet"]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    for module, name, size in [*SMALL_SIZES, (shard_files, "INDEX_STEP", 7)]:
        monkeypatch.setattr(module, name, size)


@pytest.fixture(scope="module")
def byt5():
    return AutoTokenizer.from_pretrained("byt5")


@pytest.fixture(scope="module")
def t5():
    return AutoTokenizer.from_pretrained("google-t5/t5-small")


@pytest.fixture
def corpus(tmp_path):
    write_corpus(tmp_path / "corpus")
    return tmp_path / "corpus"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def byte_documents():
    return [[byte + 3 for byte in text.encode()] + [1] for text in make_texts(220)]


def items(shards):
    return [item["input_ids"].tolist() for item in shards]


class Stop(Exception):
    pass


def stop_halfway(tokenizer, corpus, out, **options):
    def progress(done, total):
        if done > total / 2:
            raise Stop

    with pytest.raises(Stop):
        write_shards(tokenizer, corpus, out, progress=progress, **options)


@pytest.mark.parametrize("shard_format", FORMATS)
@pytest.mark.parametrize("shard_size", [300, 5000, 10**6])
def test_shards_hold_the_documents_in_order(byt5, corpus, out, shard_format, shard_size):
    manifest = write_shards(byt5, corpus, out, format=shard_format, shard_size=shard_size)
    expected = byte_documents()
    assert items(Shards(out)) == expected
    assert (manifest.documents, manifest.tokens) == (220, sum(map(len, expected)))
    following = itertools.accumulate(shard.sequences for shard in manifest.shards[:-1])
    assert all(shard.tokens <= shard_size or shard.sequences == 1 for shard in manifest.shards)
    for shard, first in zip(manifest.shards, following, strict=False):
        assert shard.tokens + len(expected[first]) > shard_size
    stream = [*itertools.chain(*expected)]
    assert items(Shards(out, 700)) == [stream[at : at + 700] for at in range(0, len(stream) - 699, 700)]


@pytest.mark.parametrize("shard_format", FORMATS)
@pytest.mark.parametrize(("pack", "shard_size"), [(64, 5000), (1500, 10), (1, 4000), (10**6, 10**7)])
def test_packing_loses_no_id(byt5, corpus, out, shard_format, pack, shard_size):
    manifest = write_shards(byt5, corpus, out, format=shard_format, pack=pack, shard_size=shard_size)
    rows = items(Shards(out))
    assert all(len(row) == pack for row in rows) and len(manifest.leftover) < pack
    assert [*itertools.chain(*rows), *manifest.leftover] == [*itertools.chain(*byte_documents())]


@pytest.mark.parametrize("honour", [False, True])
def test_ids_are_those_of_transformers(corpus, out, honour):
    import transformers

    name = "openai-community/gpt2"
    write_shards(AutoTokenizer.from_pretrained(name), corpus, out, bos=True, honour_special_tokens=honour)
    reference = transformers.AutoTokenizer.from_pretrained(name)
    expected = reference(make_texts(220), add_special_tokens=False, split_special_tokens=not honour)
    assert items(Shards(out)) == [[50256, *ids, 50256] for ids in expected["input_ids"]]
    assert any(50256 in ids for ids in expected["input_ids"]) == honour


def test_start_and_end_ids(tmp_path, out):
    bert = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    (tmp_path / "a.txt").write_text("hello")
    for options, message in [
        ({}, "no eos token.*--eos"),
        ({"eos": "[END]"}, "not in this tokenizer's vocabulary"),
        ({"eos": 70_000}, "not in this tokenizer's vocabulary"),
        ({"eos": 0, "bos": True}, "no bos token"),
        ({"eos": 0, "pack": 0}, "pack must be a positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_shards(bert, tmp_path / "a.txt", out, **options)
    assert not out.exists()
    write_shards(bert, tmp_path / "a.txt", out, bos=0, eos="[SEP]")
    assert items(Shards(out)) == [[0, 7592, 102]]


def test_a_large_vocabulary_gets_wide_ids(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-multilingual-cased")
    (tmp_path / "a.txt").write_text("Tokenizers grind", encoding="utf-8")
    expected = [*tokenizer.encode("Tokenizers grind", add_special_tokens=False), 119_000]
    for shard_format, dtype in zip(FORMATS, ["int32", "uint32", "uint32", "int32"], strict=True):
        write_shards(tokenizer, tmp_path / "a.txt", tmp_path / shard_format, format=shard_format, eos=119_000)
        ids = Shards(tmp_path / shard_format).ids(-1)
        assert (ids.dtype, ids.tolist()) == (dtype, expected)


def test_the_manifest(byt5, corpus, out):
    write_shards(byt5, corpus, out)
    manifest = json.loads((out / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["tokenizer_digest"]) == (1, byt5.digest)
    assert (manifest["dtype"], manifest["documents"], manifest["options"]["eos_id"]) == ("uint16", 220, 1)
    assert [file["path"] for file in manifest["inputs"]] == sorted(map(str, corpus.iterdir()))
    assert sorted(os.listdir(out)) == ["manifest.json", "shard-00000.bin", "shard-00000.idx"]
    (out / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(DataError, match="format version 2"):
        Shards(out)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_megatron_reads_them_and_would_write_the_same(byt5, corpus, out, tmp_path):
    torch = pytest.importorskip("torch")
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    write_shards(byt5, corpus, out)
    dataset = megatron.IndexedDataset(str(out / "shard-00000"))
    assert [dataset[number].tolist() for number in range(len(dataset))] == byte_documents()
    builder = megatron.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), np.uint16)
    for ids in byte_documents():
        builder.add_document(torch.tensor(ids), [len(ids)])
    builder.finalize(str(tmp_path / "theirs.idx"))
    for suffix in ("bin", "idx"):
        assert (out / f"shard-00000.{suffix}").read_bytes() == (tmp_path / f"theirs.{suffix}").read_bytes()


def test_numpy_reads_them(byt5, corpus, tmp_path):
    stream = [*itertools.chain(*byte_documents())]
    write_shards(byt5, corpus, tmp_path / "bin", format="bin")
    write_shards(byt5, corpus, tmp_path / "npy", format="npy")
    write_shards(byt5, corpus, tmp_path / "packed", format="npy", pack=100)
    assert np.fromfile(tmp_path / "bin" / "shard-00000.bin", np.uint16).tolist() == stream
    assert np.load(tmp_path / "npy" / "shard-00000.npy").tolist() == stream
    assert np.load(tmp_path / "packed" / "shard-00000.npy")[3].tolist() == stream[300:400]


def test_datasets_reads_them(byt5, corpus, out, tmp_path):
    datasets = pytest.importorskip("datasets")
    write_shards(byt5, corpus, out, format="parquet", shard_size=5000)
    dataset = datasets.Dataset.from_parquet(str(out / "*.parquet"), cache_dir=str(tmp_path / "cache"))
    assert list(dataset["input_ids"]) == byte_documents()


def test_a_data_loader_reads_them(byt5, corpus, out):
    torch = pytest.importorskip("torch")
    write_shards(byt5, corpus, out, pack=128, shard_size=5000)
    shards = Shards(out)
    batches = [batch["input_ids"] for batch in torch.utils.data.DataLoader(shards, 16, num_workers=2)]
    assert batches[0].dtype == torch.int64 and torch.cat(batches).tolist() == items(shards)
    assert len(pickle.dumps(shards)) < 500 and items(pickle.loads(pickle.dumps(shards))) == items(shards)


@pytest.mark.parametrize("shard_format", FORMATS)
@pytest.mark.parametrize("pack", [None, 90])
def test_threads_and_resuming_change_no_byte(t5, corpus, tmp_path, monkeypatch, shard_format, pack):
    options = {"format": shard_format, "pack": pack, "shard_size": 1000}
    for threads in "12":
        monkeypatch.setenv("TOKMILL_NUM_THREADS", threads)
        write_shards(t5, corpus, tmp_path / threads, **options)
    stop_halfway(t5, corpus, tmp_path / "resumed", **options)
    with pytest.raises(DataError, match="unfinished"):
        Shards(tmp_path / "resumed")
    seen = []
    write_shards(t5, corpus, tmp_path / "resumed", progress=lambda *sizes: seen.append(sizes), **options)
    assert contents(tmp_path / "1") == contents(tmp_path / "2") == contents(tmp_path / "resumed")
    size = sum(path.stat().st_size for path in corpus.iterdir())
    assert seen[0][0] > size / 4 and seen[-1] == (size, size)


def in_a_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    return child


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_kill_before_any_file_operation(byt5, corpus, tmp_path, overwrite):
    options = {"shard_size": 12_000, "overwrite": overwrite}
    write_shards(byt5, corpus, tmp_path / "whole", **options)
    for step in itertools.count():
        out = tmp_path / str(step)
        if overwrite:
            write_shards(byt5, corpus, out, format="npy", shard_size=8000)

        def run(steps=itertools.count(step, -1), out=out):  # noqa: B008
            def die(event, arguments):
                if event.startswith(("open", "os.")) and str(out) in str(arguments) and next(steps) == 0:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(die)
            write_shards(byt5, corpus, out, **options)

        child = in_a_child(run)
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        if (out / "manifest.json").exists():
            assert items(Shards(out)) == byte_documents()
        write_shards(byt5, corpus, out, **options)
        assert contents(out) == contents(tmp_path / "whole"), step
    assert step > 20


@pytest.mark.parametrize(("shard_format", "pack"), [("megatron", None), ("npy", 50)])
def test_kills_at_random_moments(byt5, corpus, out, tmp_path, shard_format, pack):
    options = {"format": shard_format, "pack": pack, "shard_size": 400}
    write_shards(byt5, corpus, tmp_path / "whole", **options)
    generator, kills = random.Random(0), 0
    while not (out / "manifest.json").exists():
        child = in_a_child(
            lambda: write_shards(byt5, corpus, out, progress=lambda *_: time.sleep(0.002), **options)
        )
        child.join(generator.uniform(0, 0.01 + 0.005 * kills))
        child.kill()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        kills += child.exitcode != 0
    write_shards(byt5, corpus, out, **options)
    assert kills > 2 and contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("shard_format", FORMATS)
def test_a_full_disk(byt5, corpus, out, tmp_path, shard_format):
    options = {"format": shard_format, "shard_size": 3000}
    write_shards(byt5, corpus, tmp_path / "whole", **options)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_up(done, total):
        if done > total / 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))

    try:
        with pytest.raises(OSError, match="run again to resume") as caught:
            write_shards(byt5, corpus, out, progress=fill_up, **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    messages = []
    write_shards(byt5, corpus, out, notify=messages.append, **options)
    assert caught.value.errno == errno.EFBIG and messages[0].startswith("Resuming after")
    assert contents(out) == contents(tmp_path / "whole")


def edit_in_place(path):
    """Keeps the size and the date."""
    before = path.stat()
    time.sleep(0.02)
    path.write_bytes(path.read_bytes().replace(b"mill", b"hill"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("start", [stop_halfway, write_shards])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda corpus, t5: edit_in_place(corpus / "a.jsonl"), r"a\.jsonl has changed"),
        (lambda corpus, t5: (corpus / "c3.txt").unlink(), r"c3\.txt is gone"),
        (lambda corpus, t5: (corpus / "d.txt").touch(), r"d\.txt is new"),
        (lambda corpus, t5: {"tokenizer": t5}, "the tokenizer differs"),
        (lambda corpus, t5: {"eos": 2}, "eos_id was 1 and is now 2"),
        (lambda corpus, t5: {"format": "npy"}, "format was 'megatron'"),
        (lambda corpus, t5: {"lines": True}, "lines was False"),
    ],
)
def test_a_change_is_never_mixed_in(byt5, t5, corpus, out, tmp_path, start, change, message):
    start(byt5, corpus, out, shard_size=2000)
    files = sorted(out.rglob("shard-*"))
    job = {"tokenizer": byt5, "paths": corpus, "shard_size": 2000} | (change(corpus, t5) or {})
    with pytest.raises(DataError, match=f"{message}.*--overwrite"):
        write_shards(**job, output=out)
    assert sorted(out.rglob("shard-*")) == files
    write_shards(**job, output=out, overwrite=True)
    write_shards(**job, output=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_an_input_that_changes_during_the_run(byt5, corpus, out):
    def edit(done, total):
        if done == total:
            edit_in_place(corpus / "a.jsonl")

    with pytest.raises(DataError, match=r"a\.jsonl changed during the run"):
        write_shards(byt5, corpus, out, progress=edit)
    assert not (out / "manifest.json").exists()


def test_damaged_shards_are_made_again(byt5, corpus, out, tmp_path):
    write_shards(byt5, corpus, tmp_path / "whole", shard_size=2000)
    stop_halfway(byt5, corpus, out, shard_size=2000)
    os.truncate(out / ".unfinished" / "shard-00001.bin", 10)
    write_shards(byt5, corpus, out, shard_size=2000)
    assert contents(out) == contents(tmp_path / "whole")
    (out / "shard-00002.idx").unlink()
    with pytest.raises(DataError, match="shard-00002 is missing"):
        Shards(out)
    write_shards(byt5, corpus, out, shard_size=2000)
    assert contents(out) == contents(tmp_path / "whole")


def test_other_files_are_kept(byt5, corpus, out):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    (out / "manifest.json").write_text('{"name": "an app"}')
    with pytest.raises(DataError, match="not a manifest that tokmill can read"):
        write_shards(byt5, corpus, out, overwrite=True)
    (out / "manifest.json").rename(out / "shard-00000.bin")
    with pytest.raises(DataError, match="shards with no manifest"):
        write_shards(byt5, corpus, out)
    write_shards(byt5, corpus, out, overwrite=True)
    before = contents(out)
    stop_halfway(byt5, corpus, out, overwrite=True, format="npy", shard_size=2000)
    assert before["notes.txt"] == b"mine" and contents(out) == before | {".unfinished": False}


def test_output_inside_the_input_is_not_read(byt5, corpus):
    messages = []
    for _ in range(2):
        write_shards(byt5, corpus, corpus / "shards", notify=messages.append)
    assert messages == ["These shards are already there."]


def test_an_input_is_never_overwritten(byt5, corpus):
    path = (corpus / "c0.txt").rename(corpus / "shard-00000.bin")
    with pytest.raises(DataError, match="would replace the input"):
        write_shards(byt5, path, corpus, overwrite=True)


def test_two_runs_cannot_share_a_folder(byt5, corpus, out):
    with pytest.raises(DataError, match="another run"):
        write_shards(byt5, corpus, out, progress=lambda *_: write_shards(byt5, corpus, out))


def test_bad_rows_deep_in_a_file(byt5, tmp_path, out):
    texts, path = make_texts(200), tmp_path / "a.jsonl"
    path.write_bytes(json_lines(texts[:150]) + b"\n{oops\n" + json_lines(texts[150:]) + b"{}")
    with pytest.raises(DataError, match=r"a\.jsonl, line 152: not a whole JSON"):
        write_shards(byt5, path, out, shard_size=2000)
    messages = []
    manifest = write_shards(byt5, path, out, shard_size=2000, skip_bad_rows=True, notify=messages.append)
    assert messages and items(Shards(out)) == byte_documents()[:200]
    assert manifest.skipped_rows == 2
    assert [example.split(": ")[0][-8:] for example in manifest.skipped_examples] == ["line 152", "line 203"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_file_of_lines_is_cut_between_them(byt5, tmp_path, out, line_end):
    lines = [b"line %d" % number for number in range(2000)]
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf" + line_end.join(lines))
    write_shards(byt5, tmp_path / "a.txt", out, lines=True)
    assert items(Shards(out)) == [[byte + 3 for byte in line] + [1] for line in lines]


def test_memory_does_not_grow_with_the_input(byt5, tmp_path):
    peaks = []
    for copies in (1, 10, 100):
        (tmp_path / "a.jsonl").write_bytes(json_lines(make_texts(100)) * copies)
        tracemalloc.start()
        write_shards(byt5, tmp_path / "a.jsonl", tmp_path / str(copies))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + (tmp_path / "a.jsonl").stat().st_size / 4


@pytest.mark.parametrize("address", ["local", "", "ray://"])
def test_an_address_that_would_start_ray_is_refused(byt5, corpus, out, address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ValueError, match="HOST:PORT of a running cluster"):
        write_shards(byt5, corpus, out, ray=address)
