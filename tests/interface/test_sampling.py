"""with_sampling draws what sentencepiece and tokenizers draw."""

import pickle
import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from reference_folders import read_json

import tokmill

DRAWS = 6000


@pytest.fixture(scope="module", params=[("t5", {"alpha": 0.2}), ("generic", {"dropout": 0.3})])
def sampler(request, locate):
    name, options = request.param
    tok = tokmill.AutoTokenizer.from_pretrained(locate(name))
    return lambda seed=None: tok.with_sampling(seed=seed, **options)


def assert_same_distribution(rows, other_rows):
    """A chi-squared test, with a bound that chance exceeds less than once in a million runs."""
    one, other = Counter(map(tuple, rows)), Counter(map(tuple, other_rows))
    common = [row for row, count in (one + other).items() if count >= 20]
    assert len(common) > 3
    statistic = sum((one[row] - other[row]) ** 2 / (one[row] + other[row]) for row in common)
    assert statistic < len(common) + 8 * len(common) ** 0.5 + 30


@pytest.mark.parametrize("alpha", [0.1, 0.4])
def test_unigram_draws_as_sentencepiece(alpha, locate):
    tok = tokmill.AutoTokenizer.from_pretrained(locate("t5")).with_sampling(alpha=alpha, seed=0)
    reference = sentencepiece.SentencePieceProcessor(f"{locate('t5')}/spiece.model")
    texts = ["the options"] * DRAWS
    expected = reference.encode(texts, enable_sampling=True, alpha=alpha, nbest_size=-1, num_threads=1)
    assert_same_distribution(tok(texts, add_special_tokens=False).input_ids, expected)
    assert_same_distribution([tok.encode(text, add_special_tokens=False) for text in texts], expected)


def drop_merges(word, ranks, dropout, rng):
    """BPE-dropout as published: each round drops every possible merge anew, and makes the best one left."""
    parts = list(word)
    while kept := [
        (ranks[pair], at)
        for at, pair in enumerate(pairwise(parts))
        if pair in ranks and rng.random() >= dropout
    ]:
        at = min(kept)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_bpe_drops_merges(dropout, locate):
    path = Path(locate("generic"), "tokenizer.json")
    tok = tokmill.AutoTokenizer.from_pretrained(path).with_sampling(dropout=dropout, seed=0)
    ranks = {tuple(pair): rank for rank, pair in enumerate(read_json(path)["model"]["merges"])}
    rng = random.Random(0)
    expected = [drop_merges("Ġarguments", ranks, dropout, rng) for _ in range(DRAWS)]
    assert_same_distribution(map(tok.convert_ids_to_tokens, tok([" arguments"] * DRAWS).input_ids), expected)
    # tokenizers gives a dropped merge further chances in longer words, through stale entries of its queue.
    reference = tokenizers.Tokenizer.from_file(str(path))
    reference.model.dropout = dropout
    texts = ["in,or,er"] * DRAWS
    assert_same_distribution(tok(texts).input_ids, [row.ids for row in reference.encode_batch(texts)])


def test_a_seed_fixes_the_sequence_of_calls(sampler, monkeypatch):
    texts = ["the optional arguments of the parser " * 40] * 200

    def calls(tok):
        return [tok.encode(texts[0]), tok.encode(texts[0]), tok(texts).input_ids]

    monkeypatch.setenv("TOKMILL_NUM_THREADS", "1")
    first, second, rows = expected = calls(sampler(1))
    assert len({tuple(row) for row in (first, second, *rows)}) == len(texts) + 2
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "3")
    assert calls(sampler(1)) == calls(pickle.loads(pickle.dumps(sampler(1)))) == expected
    assert calls(sampler(2)) != expected
    assert calls(sampler()) != calls(sampler())
    assert sampler().decode(first, skip_special_tokens=True).strip() == texts[0].strip()


@pytest.mark.parametrize("repeats", [3, 6000])
@pytest.mark.parametrize("options", [{}, {"max_length": 9}, {"max_length": 9, "truncation_side": "left"}])
def test_late_alignment_shows_the_same_draw(sampler, repeats, options):
    tok, text = sampler(), "the optional arguments " * repeats
    for texts in [text], [text, text], [[text, text]]:
        result = tok(*texts, verbose=False, **options)
        rows = result.input_ids if isinstance(texts[0], list) else [result.input_ids]
        assert [row.ids for row in result.encodings] == rows


def test_sampling_must_fit_the_model(locate):
    for name, options in [
        ("t5", {"dropout": 0.1}),
        ("t5", {"alpha": float("nan")}),
        ("generic", {"dropout": 2}),
        ("generic", {}),
        ("byt5", {"alpha": 0.1}),
    ]:
        with pytest.raises(ValueError, match="sampling needs"):
            tokmill.AutoTokenizer.from_pretrained(locate(name)).with_sampling(**options)
    with pytest.raises(TypeError):
        tokmill.AutoTokenizer.from_pretrained(locate("t5")).with_sampling(alpha=0.1, seed="1")
