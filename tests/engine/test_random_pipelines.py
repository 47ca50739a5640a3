"""Pipelines of random components give what tokenizers gives, whatever is cut or recalled."""

import json

import pytest
from awkward_text import SCALE, awkward_texts
from random_pipelines import ADDED, random_tokenizers

from tokmill.engine.encoded import Encoded
from tokmill.engine.engine import Engine

SEEDS = range(250 * SCALE)


def has_comparable_offsets(document):
    """tokenizers shifts offsets after a character that BPE drops or spells with affixes or out of order."""
    model = document["model"]
    if model["type"] != "BPE":
        return True
    has_all_bytes = "<0xFF>" in model["vocab"]
    if model["byte_fallback"]:
        return has_all_bytes and not (model["continuing_subword_prefix"] or model["end_of_word_suffix"])
    return model["unk_token"] is not None


@pytest.mark.parametrize("seed", SEEDS)
def test_equals_tokenizers(seed):
    reference, tokenizer, document = random_tokenizers(seed)
    composes = any(name in json.dumps(document["normalizer"]) for name in ('"NFC"', '"NFKC"'))
    texts = awkward_texts(seed + 1, 60, extra=ADDED)
    result = tokenizer(texts[:40], return_token_type_ids=True)
    pairs = tokenizer(texts[40:50], texts[50:], return_token_type_ids=True)
    expected = reference.encode_batch([*texts[:40], *zip(texts[40:50], texts[50:], strict=True)])
    assert result["input_ids"] + pairs["input_ids"] == [row.ids for row in expected]
    assert result["token_type_ids"] + pairs["token_type_ids"] == [row.type_ids for row in expected]
    for text, mine, theirs in zip(texts, result.encodings + pairs.encodings, expected, strict=False):
        assert (mine.ids, mine.word_ids) == (theirs.ids, theirs.word_ids), text
        ordinary = [
            place
            for place, id in enumerate(mine.ids)
            if mine.sequence_ids[place] is not None and id not in tokenizer.added_tokens_decoder
        ]
        assert [mine.tokens[place] for place in ordinary] == [theirs.tokens[place] for place in ordinary], (
            text
        )
        if has_comparable_offsets(document) and not composes:
            assert mine.offsets == theirs.offsets, text


@pytest.mark.parametrize("seed", SEEDS)
def test_cuts_memo_seams_and_threads_change_no_id(seed, monkeypatch):
    _, tokenizer, _ = random_tokenizers(seed)
    short = awkward_texts(seed + 2, 400, extra=ADDED)
    texts = [*short, " of the ".join(short * 4)]
    plain = Engine(tokenizer.pipeline, memoized=False).encoder(False).encode_into(Encoded(), texts)
    for threads in "1", "3":
        monkeypatch.setenv("TOKMILL_NUM_THREADS", threads)
        ids, starts = tokenizer.encode_flat(texts, add_special_tokens=False)
        assert starts.tobytes() == bytes(plain.starts)
        assert ids.tobytes() == bytes(plain.tokens)
    rows = [" of the ".join(short[start : start + 20]) for start in range(0, 400, 20)]
    whole = tokenizer(rows, add_special_tokens=False, return_offsets_mapping=True)
    options = {"add_special_tokens": False, "max_length": 50}
    assert tokenizer(rows, **options)["input_ids"] == [row[:50] for row in whole["input_ids"]]
    assert tokenizer(rows, truncation_side="left", **options)["input_ids"] == [
        row[-50:] for row in whole["input_ids"]
    ]
    cut = tokenizer(rows, return_offsets_mapping=True, **options)
    assert cut["offset_mapping"] == [row[:50] for row in whole["offset_mapping"]]
    assert all(cut.word_ids(row) == whole.word_ids(row)[:50] for row in range(len(rows)))
