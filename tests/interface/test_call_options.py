"""Generated combinations of a call's options give what transformers gives."""

import random
from functools import cache

import numpy as np
import pytest
import transformers
from awkward_text import SCALE

import tokmill

MODELS = [
    "t5",
    "mt5",
    "codet5",
    "generic",
    "google-t5/t5-small",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
# None of these touches one of the documented differences.
WORDS = "the quick Brown fox jumps over lazy dogs, unbelievably! déjà vu (really) isn't 中文 x=y; </s> <mask>".split()


@cache
def load(path):
    mine, theirs = (
        tokmill.AutoTokenizer.from_pretrained(path),
        transformers.AutoTokenizer.from_pretrained(path),
    )
    return mine, theirs


def random_call(rng):
    split = rng.random() < 0.25

    def text():
        words = rng.choices(WORDS, k=rng.choice([1, 2, 5, 12, 30]))
        return words if split else " ".join(words)

    size, paired = rng.choice([None, 1, 4]), rng.random() < 0.4
    texts = [text() if size is None else [text() for _ in range(size)] for _ in range(1 + paired)]
    if paired and size and rng.random() < 0.3:
        texts = [list(zip(*texts, strict=True))]
    choices = {
        "add_special_tokens": [True, False],
        "padding": [True, False, "longest", "max_length", transformers.utils.PaddingStrategy.LONGEST],
        "truncation": [
            True,
            True,
            False,
            "only_first",
            transformers.tokenization_utils_base.TruncationStrategy.ONLY_SECOND,
        ],
        "max_length": [12, 13, 16, 24],
        "pad_to_multiple_of": [4],
        "padding_side": ["left", "right"],
        "return_tensors": ["np"],
        "return_token_type_ids": [True, False],
        "return_attention_mask": [True, False],
        "return_overflowing_tokens": [True],
        "return_special_tokens_mask": [True],
        "return_offsets_mapping": [True],
        "return_length": [True],
    }
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.45}
    if options.get("return_overflowing_tokens"):
        options["stride"] = rng.choice([0, 1, 3])
    if size and not split and rng.random() < 0.15:
        options["text_target"] = [text() for _ in range(size)]
    return texts, options | {"is_split_into_words": split}


def outcome(tokenizer, texts, options):
    try:
        result = tokenizer(*texts, **options)
    except BaseException as error:
        return error
    ragged = any(getattr(column, "dtype", None) == "O" for column in result.values())
    return ValueError("ragged") if ragged else result


def plain(result):
    return {
        name: (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value
        for name, value in result.items()
    }


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("name", MODELS)
def test_options_equal_transformers(name, locate):
    mine, theirs = load(locate(name))
    rng, compared = random.Random(name), 0
    for _ in range(250 * SCALE):
        texts, options = random_call(rng)
        mine.truncation_side = theirs.truncation_side = rng.choice(["right", "right", "left"])
        got, expected = outcome(mine, texts, options), outcome(theirs, texts, options)
        case = texts, options, mine.truncation_side
        if isinstance(expected, BaseException):
            assert isinstance(got, ValueError), case
            continue
        assert not isinstance(got, BaseException), case
        assert list(got) == list(expected), case
        assert plain(got) == plain(expected), case
        for row, encoding in enumerate(expected.encodings):
            assert got.tokens(row) == encoding.tokens, case
            assert got.word_ids(row) == encoding.word_ids, case
            assert got[row].offsets == encoding.offsets, case
            assert got.sequence_ids(row) == encoding.sequence_ids, case
        compared += 1
    assert compared > 120 * SCALE


@pytest.mark.parametrize("name", MODELS)
def test_alignment_methods_equal_transformers(name, locate):
    texts = ["Brown fox, unbelievably lazy", "x=y"], ["isn't it?", "déjà vu 中文"]
    got, expected = (tokenizer(*texts, padding=True) for tokenizer in load(locate(name)))
    assert got.n_sequences == expected.n_sequences == 2
    for row in 0, 1:
        for token in range(len(got["input_ids"][row])):
            for method in "token_to_sequence", "token_to_word", "token_to_chars":
                assert getattr(got, method)(row, token) == getattr(expected, method)(row, token)
        for sequence in 0, 1:
            for index in range(32):
                for method in "char_to_token", "char_to_word", "word_to_tokens":
                    assert getattr(got, method)(row, index, sequence) == getattr(expected, method)(
                        row, index, sequence
                    )
            assert got.word_to_chars(row, 0, sequence) == expected.word_to_chars(row, 0, sequence)


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("name", ["t5", "google-bert/bert-base-uncased"])
def test_pad_equals_transformers(name, locate):
    mine, theirs = load(locate(name))
    rng = random.Random(0)
    for _ in range(200 * SCALE):
        texts = [" ".join(rng.choices(WORDS[:8], k=rng.randrange(1, 4))) for _ in range(3)]
        masks = {
            "return_attention_mask": rng.random() < 0.7,
            "return_special_tokens_mask": rng.random() < 0.3,
        }
        rows = [dict(mine(text, **masks), label=rng.random()) for text in texts]
        if rng.random() < 0.3:
            rows = [{name: np.array(value) for name, value in row.items()} for row in rows]
        shape = rng.choice(
            [list, lambda rows: rows[0], lambda rows: {key: [row[key] for row in rows] for key in rows[0]}]
        )
        options = {
            "padding": rng.choice([True, "max_length"]),
            "max_length": 40,
            "pad_to_multiple_of": rng.choice([None, 7]),
            "padding_side": rng.choice([None, "left"]),
            "return_tensors": rng.choice([None, "np"]),
        }
        got = mine.pad(shape([dict(row) for row in rows]), **options)
        expected = theirs.pad(shape([dict(row) for row in rows]), **options)
        assert plain(got) == plain(expected), (rows, options)
