"""Generated combinations of a call's options give what transformers gives."""

import copy
import random

import numpy as np
import pytest
import tokenizers
import transformers
from awkward_text import SCALE
from side_by_side import BERT, FAST, load, plain

import tokmill

# None of these touches one of the documented differences.
TEXT = "the quick Brown fox jumps over lazy dogs, unbelievably! déjà vu (really) isn't 中文 x=y; </s> <mask>"
WORDS = TEXT.split()


def random_call(rng, vocabulary=WORDS, sizes=(1, 2, 5, 12, 30)):
    split = rng.random() < 0.25

    def text():
        words = rng.choices(vocabulary, k=rng.choice(sizes))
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


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("name", FAST)
def test_options_equal_transformers(name, locate, monkeypatch):
    mine, theirs = load(locate(name))
    if mine.pad_token is None:
        mine, theirs = copy.copy(mine), copy.deepcopy(theirs)
        mine.pad_token = theirs.pad_token = mine.eos_token
    for tokenizer in mine, theirs:
        monkeypatch.setattr(tokenizer, "truncation_side", "right")
    rng, compared = random.Random(name), 0
    for _ in range(150 * SCALE):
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
    assert compared > 70 * SCALE


@pytest.mark.parametrize("name", FAST)
def test_alignment_methods_equal_transformers(name, locate):
    texts = ["Brown fox, unbelievably lazy", "x=y"], ["isn't it?", "déjà vu 中文"]
    got, expected = (tok(*texts, padding=bool(tok.pad_token)) for tok in load(locate(name)))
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
@pytest.mark.parametrize("name", ["t5", BERT])
def test_pad_equals_transformers(name, locate):
    mine, theirs = load(locate(name))
    rng = random.Random(0)
    for _ in range(200 * SCALE):
        texts = [" ".join(rng.choices(WORDS[:8], k=rng.randrange(1, 4))) for _ in range(3)]
        masks = {
            "return_attention_mask": rng.random() < 0.7,
            "return_special_tokens_mask": rng.random() < 0.3,
        }
        rows = [dict(mine(text, **masks), label=[rng.random()]) for text in texts]
        shapes = [list, lambda rows: {key: [row[key] for row in rows] for key in rows[0]}]
        if rng.random() > 0.3:
            shapes.append(lambda rows: rows[0])
        else:
            rows = [row | {"input_ids": np.array(row["input_ids"], np.int32)} for row in rows]
        shape = rng.choice(shapes)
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


@pytest.mark.filterwarnings("ignore:`max_length` is ignored", "ignore:This sequence already has")
def test_byt5_options_equal_transformers(locate, monkeypatch):
    """Leaves out windows, offsets, lengths and the truncation of pairs, which follow the fast tokenizers."""
    mine, theirs = load(locate("byt5"))
    rng, compared = random.Random(0), 0
    for _ in range(400 * SCALE):
        texts, options = random_call(rng)
        for name in "return_overflowing_tokens", "stride", "return_offsets_mapping", "return_length":
            options.pop(name, None)
        is_pair = len(texts) == 2 or isinstance(texts[0][0], tuple)
        if is_pair or options.get("truncation") == "only_second":
            options["truncation"] = False
        if "</s>" in repr(texts):
            options |= {"return_special_tokens_mask": False, "return_token_type_ids": False}
        side = rng.choice(["right", "left"])
        for tokenizer in mine, theirs:
            monkeypatch.setattr(tokenizer, "truncation_side", side)
        got, expected = outcome(mine, texts, options), outcome(theirs, texts, options)
        if isinstance(expected, BaseException):
            assert isinstance(got, ValueError), (texts, options, expected)
        else:
            assert plain(got) == plain(expected), (texts, options)
            compared += 1
    assert compared > 200 * SCALE


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
def test_byt5_options_equal_a_fast_tokenizer_of_bytes():
    vocab = {"<pad>": 0, "</s>": 1, "<unk>": 2} | {f"<0x{byte:02X}>": byte + 3 for byte in range(256)}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [], byte_fallback=True))
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", "$A </s> $B:0 </s>", [("</s>", 1)]
    )
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>")
    mine = tokmill.AutoTokenizer.from_pretrained("byt5")
    rng, compared = random.Random(0), 0
    for _ in range(300 * SCALE):
        texts, options = random_call(rng, WORDS[:14], [1, 2, 5])
        mine.truncation_side = theirs.truncation_side = rng.choice(["right", "left"])
        got, expected = outcome(mine, texts, options), outcome(theirs, texts, options)
        if isinstance(expected, BaseException):
            assert isinstance(got, ValueError), (texts, options)
        else:
            assert plain(got) == plain(expected), (texts, options)
            compared += 1
    assert compared > 120 * SCALE
