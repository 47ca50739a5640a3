"""What calls and engines keep for each other never shows in a result."""

import gc
import pickle
import random

import pytest
from awkward_text import SCALE, awkward_texts
from random_pipelines import ADDED, random_tokenizers
from side_by_side import ROBERTA, T5

import tokmill
from tokmill.engine.encoded import Encoded
from tokmill.engine.engine import Engine
from tokmill.spec import Pipeline
from tokmill.spec.models import Unigram


@pytest.mark.parametrize("seed", range(40 * SCALE))
def test_tokens_added_one_by_one_work_as_in_a_new_engine(seed):
    rng = random.Random(seed)
    _, tokenizer, _ = random_tokenizers(seed)
    words = ["of the", "the", "f t", "<new>", "É"]
    texts = awkward_texts(seed, 20, extra=[*ADDED, *words])
    texts.append(" of the ".join(texts * 3))
    for _ in range(8):
        flags = {name: rng.random() < 0.4 for name in ("single_word", "rstrip", "normalized", "special")}
        tokenizer.add_tokens(tokmill.AddedToken(rng.choice(words), **flags))
        split = rng.random() < 0.3
        plain = Engine(tokenizer.pipeline, memoized=False).encoder(split).encode_into(Encoded(), texts)
        options = {"add_special_tokens": False, "split_special_tokens": split}
        rows = tokenizer(texts, **options)["input_ids"]
        assert [id for row in rows for id in row] == memoryview(plain.tokens).cast("I").tolist()
        # Truncation stops reading at a seam.
        assert tokenizer(texts, max_length=9, **options)["input_ids"] == [row[:9] for row in rows]


def test_an_added_piece_of_a_unigram_keeps_its_id():
    pieces = ["<unk>", *map(str, range(1000)), "é", "7"]
    tokenizer = tokmill.Tokenizer(Pipeline(Unigram([(piece, -1.0) for piece in pieces], 0)))
    tokenizer.add_tokens(["é", "new", "7"])
    tokenizer.add_tokens([*pieces, "newer"])
    expected = {piece: id for id, piece in enumerate([*pieces, "new", "newer"])}
    assert tokenizer.get_added_vocab() == expected


@pytest.fixture(params=[True, False])
def collects(request):
    (gc.enable if request.param else gc.disable)()
    yield request.param
    gc.enable()


def test_results_are_ordinary_lists_and_the_collector_stays_as_it_was(collects, locate):
    tokenizer = pickle.loads(pickle.dumps(tokmill.AutoTokenizer.from_pretrained(locate(ROBERTA))))
    result = tokenizer(["a few words " * 2000, ""], return_offsets_mapping=True)
    rows = [row for column in result.values() for row in column]
    assert all(map(gc.is_tracked, [*result.values(), *rows, result.word_ids(), result[0].offsets]))
    assert gc.isenabled() == collects


def test_a_stream_skips_special_tokens_that_another_stream_showed(locate):
    tokenizer = tokmill.AutoTokenizer.from_pretrained(locate(T5))
    ids = tokenizer.encode("one two") * 2
    for skip in False, True, False:
        stream = tokenizer.stream(skip_special_tokens=skip)
        assert "".join([*map(stream.step, ids), stream.finish()]) == tokenizer.decode(ids, skip)
