"""A folder with only a SentencePiece model gives sentencepiece's ids and text."""

import itertools
import random

import pytest
import sentencepiece
from class_folders import LLAMA, write_class_folder
from reference_folders import train_sentencepiece, training_lines
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tokmill import AutoTokenizer, LoadError, formats

FRAGMENTS = [
    " ",
    " ",
    "  ",
    "\n",
    "\t",
    "▁",
    "\x01",
    "\u3000",
    "🦙",
    "ﬁ",
    "Ａ",
    "é",
    "<u>",
    "ab",
    "①x",
    "<0x41>",
    "-",
]
SYMBOLS = "<u>,ab,abc,①x,▁the▁"
UNUSED = ModelProto.SentencePiece.UNUSED


def texts(seed, count=150):
    generator = random.Random(seed)
    words = " ".join(training_lines()).split()
    for _ in range(count):
        pools = generator.choices([FRAGMENTS, words, [" "]], k=generator.randrange(9))
        yield "".join(generator.choice(pool) for pool in pools)


def assert_equals_sentencepiece(data, tmp_path, **options):
    (tmp_path / "tokenizer.model").write_bytes(data)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path, **options)
    expected = sentencepiece.SentencePieceProcessor(model_proto=data)
    proto = ModelProto.FromString(data)
    trims_before_suffix = (
        proto.trainer_spec.treat_whitespace_as_suffix and proto.normalizer_spec.remove_extra_whitespaces
    )
    for text in ["\x01", *texts(len(data))]:
        ids, expected_ids = tokenizer.encode(text, add_special_tokens=False), expected.encode(text)
        if not ids and trims_before_suffix:
            # The one known difference: a text that the normalizer deletes whole keeps its suffix there.
            assert expected.encode(text, out_type=str) in ([], ["▁"])
            continue
        if ids != expected_ids:
            # The same pieces in another order tie, and sentencepiece breaks ties by its rounding.
            assert sorted(ids) == sorted(expected_ids), repr(text)
            assert tokenizer.decode(ids) == tokenizer.decode(expected_ids)
        if expected.unk_id() not in ids:
            assert tokenizer.decode(ids) == expected.decode(ids), repr(text)
    return tokenizer


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("rules", ["nmt_nfkc", "nfkc_cf", "identity"])
def test_every_normalizer_flag(model_type, rules, tmp_path):
    model = ModelProto.FromString(train_sentencepiece(model_type=model_type, normalization_rule_name=rules))
    flags = model.normalizer_spec
    for values in itertools.product([False, True], repeat=3):
        flags.add_dummy_prefix, flags.remove_extra_whitespaces, flags.escape_whitespaces = values
        assert_equals_sentencepiece(model.SerializeToString(), tmp_path)


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {"byte_fallback": True, "vocab_size": 800},
        {"user_defined_symbols": SYMBOLS, "control_symbols": "<c>"},
        {"user_defined_symbols": SYMBOLS, "normalization_rule_name": "identity"},
        {"split_by_whitespace": False},
        {"treat_whitespace_as_suffix": True},
        {"treat_whitespace_as_suffix": True, "remove_extra_whitespaces": False},
        {"allow_whitespace_only_pieces": True, "remove_extra_whitespaces": False},
    ],
    ids=str,
)
def test_kinds_of_pieces(model_type, options, tmp_path):
    tokenizer = assert_equals_sentencepiece(train_sentencepiece(model_type=model_type, **options), tmp_path)
    tokenizer.save_pretrained(tmp_path / "saved")
    assert formats.load(tmp_path / "saved")[0] == tokenizer.pipeline


def test_unused_unigram_pieces_match_nothing(tmp_path):
    model = ModelProto.FromString(train_sentencepiece())
    for piece in model.pieces[10::3]:
        piece.type = UNUSED
    assert_equals_sentencepiece(model.SerializeToString(), tmp_path)


def test_tied_merges_go_left_to_right(tmp_path):
    model = ModelProto.FromString(train_sentencepiece(model_type="bpe"))
    for piece in model.pieces:
        piece.score //= 100
    model.pieces.add(piece="<never built>", type=UNUSED)
    assert_equals_sentencepiece(model.SerializeToString(), tmp_path)


def test_llama_keeps_leading_spaces_and_gives_no_prefix_after_a_special_token(tmp_path):
    tokenizer = assert_equals_sentencepiece(
        train_sentencepiece(**LLAMA), tmp_path, tokenizer_class="LlamaTokenizer"
    )
    assert tokenizer.tokenize("the<s>a") == ["▁the", "<s>", "a"]
    assert AutoTokenizer.from_pretrained(tmp_path, legacy=True).tokenize("the<s>a") == ["▁the", "<s>", "▁a"]


def test_t5_without_legacy_gives_no_prefix_to_text_that_touches_a_sentinel(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(write_class_folder(tmp_path, "T5", legacy=False))
    tokens = tokenizer.tokenize(" the <extra_id_0>. the<extra_id_1>\n the ")
    assert tokens == ["▁the", "<extra_id_0>", ".", "▁the", "<extra_id_1>", "▁the"]


def test_sampling_is_asked_for_as_in_transformers(tmp_path):
    write_class_folder(tmp_path, "T5")
    options = {"enable_sampling": True, "alpha": 0.25, "nbest_size": -1}
    assert formats.load(tmp_path, sp_model_kwargs=options)[0].model.sampling_alpha == 0.25
    with pytest.raises(LoadError, match="nbest_size=-1"):
        formats.load(tmp_path, sp_model_kwargs=options | {"nbest_size": 5})


def test_what_cannot_be_matched_is_refused(tmp_path):
    path = tmp_path / "spiece.model"
    path.write_bytes(train_sentencepiece(model_type="char"))
    with pytest.raises(LoadError, match="not word or char"):
        formats.load(path)
    model = ModelProto.FromString(train_sentencepiece(model_type="bpe"))
    model.pieces[10].type = UNUSED
    path.write_bytes(model.SerializeToString())
    with pytest.raises(LoadError, match="merges through an unused piece"):
        formats.load(path)
