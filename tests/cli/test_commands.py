"""encode, decode, count and shard as a user runs them, and how the command fails."""

import gzip
import json
import os
import pty
import random
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import tokmill
from tokmill import cli
from tokmill.cli import terminal
from tokmill.data.flat import ids_of_line, json_lines

COMMAND = [sys.executable, "-m", "tokmill"]
ROWS = b'{"text": "Hi"}\n{"text": ""}\n{"text": "\\u00e9"}\n'
IDS = "[75, 108, 1]\n[1]\n[198, 172, 1]\n"


@pytest.fixture(autouse=True)
def in_a_folder_with_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_bytes(ROWS)
    (tmp_path / "b.txt").write_bytes(b"one\ntwo\n")
    (tmp_path / "bad.jsonl").write_bytes(ROWS + b"\x1b[2J\n")


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert cli.run(arguments) == status
        return capsys.readouterr()

    return run


def piped(content, *arguments, **variables):
    done = subprocess.run(
        [*COMMAND, *arguments], input=content, capture_output=True, env=os.environ | variables
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_encode(run):
    assert run("encode", "byt5", "Hi", "", "é").out == IDS
    assert run("encode", "byt5", "-i", "a.jsonl", "--input", "a.jsonl").out == IDS * 2
    assert run("encode", "byt5", "--no-special-tokens", "--", "-h", "[1]").out == "[48, 107]\n[94, 52, 96]\n"
    assert run("encode", "byt5", "-i", "b.txt", "--lines").out == "[114, 113, 104, 1]\n[119, 122, 114, 1]\n"
    assert run("encode", "google-t5/t5-small", "Hello world").out == "[8774, 296, 1]\n"
    assert run("encode", "byt5", "<pad>", "--split-special-tokens").out == "[63, 115, 100, 103, 65, 1]\n"


@pytest.mark.parametrize("options", [[], ["--no-special-tokens"], ["--split-special-tokens"]])
def test_encode_gives_the_same_for_much_input(run, tmp_path, options):
    (tmp_path / "many.txt").write_text("A mill </s> grinds\n" * 10_000)
    one = run("encode", "google-t5/t5-small", "A mill </s> grinds", *options).out
    assert run("encode", "google-t5/t5-small", "-i", "many.txt", "--lines", *options).out == one * 10_000


def test_ids_are_written_as_json_writes_them():
    rows = [[], [0], [10**power + step for power in range(1, 8) for step in (-1, 0)], [], [2**24 - 1], []]
    ids, starts = np.array([id for row in rows for id in row], np.uint32), np.cumsum([0, *map(len, rows)])
    assert json_lines(ids, starts).decode() == "".join(json.dumps(row) + "\n" for row in rows)


def test_decode(run):
    assert run("decode", "byt5", "75", "108", "1").out == "Hi</s>\n"
    assert run("decode", "byt5", "[75,", "-100,", "108, 1]", "--skip-special-tokens").out == "Hi\n"
    assert run("decode", "byt5", "-100", "75", "13", "--json").out == '"H\\n"\n'


def test_standard_input():
    assert piped(gzip.compress(ROWS), "encode", "byt5") == (0, IDS, "")
    assert piped(IDS.encode(), "decode", "byt5", "--skip-special-tokens") == (0, "Hi\n\né\n", "")
    assert json.loads(piped(b"Hi", "count", "byt5", "-", "--json")[1])["tokens"] == 3
    assert piped(b"n,body\n1,Hi\n", "encode", "byt5", "--field", "body")[1] == "[75, 108, 1]\n"
    status, out, error = piped(b"[75]\n[7.5]\n", "decode", "byt5")
    assert (status, out) == (1, "H\n") and "standard input, line 2: expected ids" in error
    assert piped(ROWS, "shard", "byt5", "-", "-o", "out")[0] == 0
    assert "a pipe cannot be compared" in piped(ROWS, "shard", "byt5", "-", "-o", "out")[2]


def test_an_ascii_locale():
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert piped(b"", "encode", "byt5", "é", **locale)[1] == "[198, 172, 1]\n"
    assert piped(b"", "decode", "byt5", "198", "172", **locale)[1] == "é\n"


def test_count(run):
    assert json.loads(run("count", "byt5", "a.jsonl", "b.txt", "--json").out) == {
        "tokens": 16,
        "documents": 4,
        "skipped_rows": 0,
        "files": [
            {"path": "a.jsonl", "tokens": 7, "documents": 3},
            {"path": "b.txt", "tokens": 9, "documents": 1},
        ],
    }
    out, error = run("count", "byt5", ".", "--lines", "--no-special-tokens", "--skip-bad-rows")
    assert [line.split()[:2] for line in out.splitlines()[1:]] == [
        ["4", "3"],
        ["6", "2"],
        ["4", "3"],
        ["14", "8"],
    ]
    assert error.startswith("Skipped 1 bad row:") and "bad.jsonl, line 4" in error


def test_shard(run):
    options = ["-o", "out", "--format", "npy", "--eos", "2", "--bos", "<pad>", "--pack", "4"]
    out, error = run("shard", "byt5", "a.jsonl", *options, "--shard-size", "1k")
    assert np.load("out/shard-00000.npy").tolist() == [[0, 75, 108, 2], [0, 2, 0, 198]]
    assert out == "3 documents, 8 tokens, 1 shard in out\n" and "The last 2 ids" in error
    assert "shard_size was 1000" in run("shard", "byt5", "a.jsonl", *options, status=1).err
    run("shard", "byt5", "b.txt", "-o", "out", "--lines", "--overwrite")
    assert len(tokmill.Shards("out")) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["encode", "./nowhere", "Hi"], 1, "nowhere"),
        (["count", "byt5", "missing.txt"], 1, "tokmill: missing.txt: No such file"),
        (["count", "byt5", "bad.jsonl"], 1, "tokmill: bad.jsonl, line 4: not a whole JSON object"),
        (["count", "byt5", "b.txt", "--encoding", "rot13"], 1, "not the name of a text encoding"),
        (["count", "byt5", "\x1b[2J"], 1, "\\x1b[2J: No such file"),
        (["decode", "byt5", "9" * 30], 1, "expected ids"),
        (["decode", "byt5", "seven"], 1, "expected ids"),
        (["shard", "byt5", "b.txt", "-o", "out", "--shard-size", "1GB"], 1, "a number of ids"),
        (["shard", "byt5", "b.txt", "-o", "b.txt"], 1, "b.txt"),
        (["count", "byt5", "b.txt", "--jsno"], 2, "--jsno"),
        (["cuont"], 2, "count"),
    ],
)
def test_errors_are_messages(run, arguments, status, message):
    out, error = run(*arguments, status=status)
    assert not out and message in error and "\x1b" not in error


def test_version_help_and_completion(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("--version").out == f"tokmill {tokmill.__version__}\n"
    assert all(name in run("--help").out for name in cli.COMMANDS)
    assert "tokmill shard google-t5/t5-small" in run("shard", "--help").out
    run("--install-completion", "--shell", "fish", "--output", "tokmill.fish")
    with open("tokmill.fish", encoding="utf-8") as script:
        assert "skip-bad-rows" in script.read()


def start(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell's background job would otherwise ignore Ctrl-C.
    return subprocess.Popen(
        [*COMMAND, *arguments], **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "big.txt").write_bytes(b"a line\n" * 100_000)
    with start("encode", "byt5", "-i", "big.txt", "--lines") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_to_a_full_disk_is_one_error(unbuffered):
    with open("/dev/full", "wb") as full:
        variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run(
            [*COMMAND, "encode", "byt5", "Hi"], stdout=full, stderr=subprocess.PIPE, env=variables
        )
    assert (done.returncode, done.stderr) == (1, b"tokmill: No space left on device\n")


def test_ctrl_c_is_quiet():
    with start("count", "byt5", "-", "--lines") as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(b"a line\n" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    screen, device = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_BAR", 0)
    with open(device, "w", encoding="utf-8") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        with terminal.progress_bar() as progress:
            for done in range(1, 4):
                progress(done * 10**7, 10**8)
                time.sleep(0.1)
        shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "MB/s" in shown and "30%" in shown and "left" in shown


def test_a_log_gets_lines_of_progress(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=iter([0, 10, 60]).__next__))
    with terminal.progress_bar() as progress:
        for done in (0, 10**9, 6 * 10**9):
            progress(done, 24 * 10**9)
    assert capsys.readouterr().err == "6,000 MB read, 100 MB/s, 25%, 3.0 minutes left\n"


def test_the_quick_reader_of_ids_takes_only_what_json_does():
    rng = random.Random(0)
    numbers = ["0", "7", "10", "99999999"] * 5 + [
        "",
        "07",
        "-1",
        "1.0",
        "1e2",
        "100000000",
        "4294967297",
        "\0",
    ]
    accepted = 0
    for _ in range(3000):
        inside = rng.choice([",", ", ", " ", ",  "]).join(rng.choices(numbers, k=rng.randint(0, 4)))
        line = (
            rng.choice(["[", "[", "", "[["]) + inside + rng.choice(["]", "]", "", ",]", "]]", "]\0"])
        ).encode()
        if ids := ids_of_line(line):
            assert ids.tolist() == json.loads(line)
            accepted += 1
    assert accepted > 100


@pytest.mark.parametrize("number", [2**32 - 100, 2**32 + 10**9])
def test_a_huge_id_does_not_wrap_round(number):
    assert ids_of_line(b"[%d]" % number) is None


def test_encoding_a_text_imports_nothing_heavy():
    imports = piped(b"Hi", "encode", "byt5", PYTHONPROFILEIMPORTTIME="1")[2]
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "cyclopts" in modules and not modules & {"numpy", "rich", "huggingface_hub", "pyarrow"}
