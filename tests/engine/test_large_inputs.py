"""Long words, full tables and malformed bytes."""

import random
import string
import subprocess
import sys

import pytest
import transformers
from awkward_text import SCALE
from reference_folders import train_sentencepiece
from sentencepiece import sentencepiece_model_pb2

import tokmill
from tokmill.engine.encoded import Encoded
from tokmill.engine.engine import Engine
from tokmill.spec import Pipeline
from tokmill.spec.component import Pattern
from tokmill.spec.models import Bytes
from tokmill.spec.normalizers import ByteLevel, Precompiled, Replace


@pytest.mark.parametrize("name", ["t5", "codet5", "byt5", "google-bert/bert-base-uncased"])
def test_long_runs_equal_transformers(name, locate):
    mine = tokmill.AutoTokenizer.from_pretrained(locate(name))
    theirs = transformers.AutoTokenizer.from_pretrained(locate(name))
    rng = random.Random(0)
    alphabets = ["a", " ", "etaoins", "ab ", "中文字", "🦙👍", ["<pad>"], "-=", "\n\t "]
    texts = [
        "".join(rng.choices(letters, k=size))
        for letters in alphabets
        for size in (15, 16, 17, 255, 256, 257, 5000, 70_000)
    ]
    assert mine(texts, verbose=False)["input_ids"] == theirs(texts, verbose=False)["input_ids"]


def random_words(seed, count, size):
    rng = random.Random(seed)
    letters = rng.randbytes(count * size).translate((string.ascii_lowercase * 10).encode()[:256]).decode()
    return " ".join(letters[start : start + size] for start in range(0, len(letters), size))


@pytest.mark.parametrize(("count", "size"), [(900_000, 5), (300_000, 90)])
def test_a_memo_that_fills_up_changes_no_id(count, size):
    tokenizer = tokmill.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    text = random_words(0, count, size)
    expected = Engine(tokenizer.pipeline, memoized=False).encoder(False).encode_into(Encoded(), [text])
    assert tokenizer.encode_flat([text, text], add_special_tokens=False).ids.tobytes() == 2 * bytes(
        expected.tokens
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_working_memory_stays_bounded_on_text_that_never_repeats():
    program = """
import random, tokmill
def peak(): return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
tokenizer, rng = tokmill.AutoTokenizer.from_pretrained("FacebookAI/roberta-base"), random.Random(0)
letters, before = (b"etaoinshr " * 26)[:256], peak()
tokenizer.count(rng.randbytes(2000).translate(letters).decode() for _ in range(30_000))
print((peak() - before) // 1000)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 200


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="1 GiB"):
        tokmill.AutoTokenizer.from_pretrained("byt5").count([bytes((1 << 30) + 1)])


def test_steps_that_multiply_a_text_are_refused():
    doubling = Replace(Pattern(string="a"), "aa")
    assert tokmill.Tokenizer(Pipeline(Bytes(0), normalizers=(doubling,) * 12)).count("a") == 4096
    with pytest.raises(ValueError, match="1,000 times"):
        tokmill.Tokenizer(Pipeline(Bytes(0), normalizers=(doubling,) * 60)).count("a")
    with pytest.raises(tokmill.LoadError, match="more than 8 ByteLevel"):
        tokmill.Tokenizer(Pipeline(Bytes(0), normalizers=(ByteLevel(),) * 60)).count("é")


def test_bytes_are_checked_as_python_checks_them():
    tokenizer, rng = tokmill.AutoTokenizer.from_pretrained("byt5"), random.Random(0)
    edges = bytes.fromhex("00 41 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 ed ef f0 f4 f5 ff")
    for _ in range(20_000 * SCALE):
        data = b"x" * rng.randrange(10) + bytes(rng.choices(edges, k=rng.randrange(1, 5)))
        try:
            data.decode()
        except UnicodeDecodeError as error:
            with pytest.raises(ValueError, match=f"not valid UTF-8 at byte {error.start}$"):
                tokenizer.count([data])
        else:
            assert tokenizer.count([data]) == [len(data) + 1]


def test_a_damaged_charsmap_is_refused_or_gives_valid_text():
    charsmap = sentencepiece_model_pb2.ModelProto.FromString(
        train_sentencepiece()
    ).normalizer_spec.precompiled_charsmap
    array_end, rng, loaded = 4 + int.from_bytes(charsmap[:4], "little"), random.Random(0), 0
    text = "".join(map(chr, [*range(0x400), *range(0x2000, 0x2200), *range(0xFF00, 0xFFF0)])) + "e\u0301"
    for _ in range(150 * SCALE):
        damaged = bytearray(charsmap[: rng.choice([len(charsmap)] * 4 + [rng.randrange(1, len(charsmap))])])
        for _ in range(rng.choice([1, 50, 5000])):
            damaged[rng.randrange(min(len(damaged), rng.choice([2000, array_end])))] = rng.randrange(256)
        tokenizer = tokmill.Tokenizer(Pipeline(Bytes(0), normalizers=(Precompiled(bytes(damaged)),)))
        try:
            result = tokenizer(text, return_offsets_mapping=True)
        except tokmill.LoadError:
            continue
        bytes(result["input_ids"]).decode()
        assert all(0 <= start < end <= len(text) for start, end in result["offset_mapping"])
        loaded += 1
    assert loaded > 50
