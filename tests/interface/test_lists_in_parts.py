"""Lists that are built while threads still encode, and engines that change or go while others run."""

import gc
import random
import signal
import subprocess
import sys
import threading

import pytest
from awkward_text import SCALE
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, processors

import tokmill
from tokmill.engine.chain import Chain
from tokmill.engine.models import stage_for
from tokmill.formats.tokenizer_json import parse

WORDS = ["ab", "a", "bab", "<mask>", " <mask>", "ß", "ßß", "é", "aab"]


@pytest.fixture
def tokenizer(monkeypatch):
    """Its unknown and added tokens are spelled as the text, which trimming offsets reads."""
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "3")
    pieces = ["<unk>", "<s>", "</s>", " ", "a", "b", "ab", " a", "é"]
    source = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, False))
    source.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_next")
    source.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    source.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    made = tokmill.Tokenizer(parse(source.to_str().encode()))
    made.pad_token = "</s>"
    return made


def texts_of(rng, count, most):
    return [" ".join(rng.choices(WORDS, k=rng.randrange(most))) for _ in range(count)]


def one_by_one(tokenizer, sides, **options):
    """A call with one text has no parts."""
    columns = {}
    for number, sample in enumerate(zip(*sides, strict=True)):
        result = tokenizer(*[[text] for text in sample], **options)
        if "overflow_to_sample_mapping" in result:
            result["overflow_to_sample_mapping"] = [number] * len(result["input_ids"])
        for name, rows in result.items():
            columns.setdefault(name, []).extend(rows)
    return columns


@pytest.mark.parametrize("seed", range(16 * SCALE))
def test_a_batch_equals_its_texts_one_by_one(tokenizer, seed):
    rng = random.Random(seed)
    sides = [texts_of(rng, 400, most) for most in [(200,), (200, 20), (20, 200), (150, 150)][seed % 4]]
    options = {"return_length": True, "return_special_tokens_mask": True, "return_token_type_ids": True}
    options["return_offsets_mapping"] = rng.random() < 0.6
    shape = seed // 4 % 4
    if shape == 0:
        # A text that spans units.
        rng.choice(sides)[rng.randrange(400)] = " ".join(rng.choices(WORDS, k=30_000))
    elif shape == 1:
        options |= {"truncation": True, "max_length": 120, "return_overflowing_tokens": True, "stride": 3}
    elif shape == 2:
        options |= {"truncation": True, "max_length": 90, "padding": "max_length"}
        options["truncation_side"] = rng.choice(["left", "right"])
    else:
        options |= {"max_length": 99, "truncation": False, "padding": "max_length", "padding_side": "left"}
    assert dict(tokenizer(*sides, **options)) == one_by_one(tokenizer, sides, **options)


def test_more_texts_than_one_batch_holds(tokenizer):
    texts = texts_of(random.Random(0), 7, 4)
    rows = tokenizer(texts, texts[::-1], return_offsets_mapping=True)
    many = tokenizer(texts * 19_000, texts[::-1] * 19_000, return_offsets_mapping=True)
    assert all(many[name] == rows[name] * 19_000 for name in rows)
    with pytest.raises(ValueError, match="text 133000 has the lone surrogate"):
        tokenizer([*texts * 19_000, "\ud800"])


def test_a_busy_thread_changes_no_row(tokenizer):
    texts = texts_of(random.Random(0), 1500, 200)
    expected, done = tokenizer(texts), threading.Event()
    busy = threading.Thread(target=lambda: sum(0 for _ in iter(done.is_set, True)))
    busy.start()
    try:
        assert tokenizer(texts) == expected
    finally:
        done.set()
        busy.join()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_an_interruption_leaves_nothing_behind(tokenizer):
    texts = texts_of(random.Random(0), 500, 200)
    expected = tokenizer(texts, return_offsets_mapping=True)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for milliseconds in range(1, 20, 3):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, milliseconds / 1000)
                while True:
                    tokenizer(texts * 8, return_offsets_mapping=True)
            assert gc.isenabled()
            assert tokenizer(texts, return_offsets_mapping=True) == expected
    finally:
        signal.signal(signal.SIGVTALRM, earlier)


ADDING_WHILE_ENCODING = """
import threading, tokmill
from tokmill.spec import Pipeline, models, pre_tokenizers

model = models.Unigram([(piece, -1.1) for piece in ["<unk>", *"0123456789"]], 0)
tokenizer = tokmill.Tokenizer(Pipeline(model, pre_tokenizers=(pre_tokenizers.WhitespaceSplit(),)))
text = " ".join(map(str, range(400_000)))
results = []
worker = threading.Thread(target=lambda: results.append(tokenizer.encode(text)))
worker.start()
while worker.is_alive():
    tokenizer.add_tokens([f"<{len(tokenizer)}>"])
    tokenizer.encode("1")
assert results == [[int(digit) + 1 for digit in text.replace(" ", "")]]
"""


def test_tokens_may_be_added_while_a_thread_encodes():
    # In a process of its own, since freeing what the thread uses would end this one.
    subprocess.run([sys.executable, "-c", ADDING_WHILE_ENCODING], check=True, timeout=120)


def test_a_new_chain_replaces_nothing_in_a_shared_tail(tokenizer):
    """The race above needs two free cores to show."""
    model, shared = stage_for(tokenizer.pipeline.model, frozenset(), False), {}
    stages = Chain(tokenizer.pipeline, model, False, True, shared).stages
    held = gc.get_referents(*stages)
    assert Chain(tokenizer.pipeline, model, True, True, shared).stages[1:] == stages[1:]
    assert list(map(id, gc.get_referents(*stages))) == list(map(id, held))


def test_a_deleted_tokenizer_takes_its_table_along():
    def tables():
        return sum(type(item).__name__ == "MemoTable" for item in gc.get_objects())

    gc.collect()
    before = tables()
    made = tokmill.Tokenizer(parse(Tokenizer(models.WordLevel({"a": 0}, "a")).to_str().encode()))
    made.encode("a")
    assert tables() == before + 1
    del made
    gc.collect()
    assert tables() == before
