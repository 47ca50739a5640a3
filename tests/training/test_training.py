"""`tokmill.train`, `train_new_from_iterator` and `tokmill train`, as users call them."""

import functools
import json
import random
import re

import pyarrow
import pytest
import reference_folders
import tokenizers
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import tokmill
from tokmill import AddedToken, AutoTokenizer, Tokenizer, cli
from tokmill.engine.matchers.scanners import scanner_for
from tokmill.spec import Pipeline, Settings, pre_tokenizers
from tokmill.spec.models import WordLevel
from tokmill.training import defaults, measure, report, unigram

LINES = reference_folders.training_lines()
SEEN, UNSEEN = [line for at, line in enumerate(LINES) if at % 10], LINES[::10]
AWKWARD = ["", " lead  trail ", "tab\tline\r\n\n", "▁ 🦙 \x00 हिन्दी", "a <extra_id_0> b</s>"]
DESIGNS = {
    "bpe": {"model": "bpe"},
    "character-bpe": {"model": "bpe", "byte_level": False},
    "unigram": {"model": "unigram", "sentinels": 3, "add_eos_token": True},
    "byte-unigram": {"model": "unigram", "byte_level": True},
    "wordpiece": {"model": "wordpiece"},
}


@functools.cache
def trained(design):
    return tokmill.train(SEEN, vocab_size=900, **DESIGNS[design])


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folders = reference_folders.write_all(tmp_path_factory.mktemp("folders"))
    return {name: AutoTokenizer.from_pretrained(folder) for name, folder in folders.items()}


def assert_loads_everywhere(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    texts = UNSEEN + AWKWARD
    for library in (transformers, tokmill):
        loaded = library.AutoTokenizer.from_pretrained(folder)
        assert loaded.get_vocab() == tokenizer.get_vocab()
        assert loaded(texts)["input_ids"] == tokenizer(texts)["input_ids"]
        assert dict(loaded("one", "two")) == dict(tokenizer("one", "two"))


def learned_tokens(tokenizer):
    return [token for token in tokenizer.get_vocab() if token not in tokenizer.all_special_tokens]


@pytest.mark.parametrize("design", DESIGNS)
def test_has_the_size_asked_for_and_loads_in_transformers(design, tmp_path):
    assert sorted(trained(design).get_vocab().values()) == list(range(900))
    assert_loads_everywhere(trained(design), tmp_path)


@pytest.mark.parametrize("design", sorted(DESIGNS.keys() - {"wordpiece"}))
@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text() | st.sampled_from([*AWKWARD, "<0x41>", " self", "<unk>"])).map("".join))
def test_defaults_lose_no_text(design, text):
    tokenizer = trained(design)
    assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)) == text


def test_takes_batches_and_arrow_arrays():
    for texts in (iter([SEEN[:9], SEEN[9:]]), pyarrow.array(SEEN), pyarrow.chunked_array([SEEN]).chunks):
        assert tokmill.train(texts, "bpe", 900).get_vocab() == trained("bpe").get_vocab()


def test_the_default_split_is_compiled():
    assert scanner_for(defaults.WORDS) is not None


def test_byte_level_merges_equal_those_of_tokenizers():
    reference = json.loads(reference_folders.train_byte_level([], 900).to_str())["model"]
    model = tokmill.train(LINES, "bpe", 900, special_tokens=[]).pipeline.model
    assert model.vocab == reference["vocab"]
    assert list(map(list, model.merges)) == reference["merges"]


@pytest.mark.parametrize("design", ["unigram", "wordpiece"])
def test_compresses_as_well_as_tokenizers(design, tmp_path):
    ours = tokmill.train(SEEN, design, 900, **({"byte_fallback": False} if design == "unigram" else {}))
    ours.save_pretrained(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    options = {"vocab_size": 900, "special_tokens": ours.all_special_tokens, "show_progress": False}
    if design == "unigram":
        trainer = tokenizers.trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        trainer = tokenizers.trainers.WordPieceTrainer(**options)
    reference.train_from_iterator(SEEN, trainer)
    tokens = sum(len(reference.encode(line, add_special_tokens=False)) for line in UNSEEN)
    assert measure(ours, UNSEEN).tokens <= tokens / 0.995


@pytest.mark.parametrize("model", defaults.MODELS)
def test_files_depend_on_neither_threads_nor_order(model, tmp_path, monkeypatch):
    monkeypatch.setattr(unigram, "PLACES_PER_THREAD", 1000)
    files = []
    for threads in (1, 2, 5):
        monkeypatch.setenv("TOKMILL_NUM_THREADS", str(threads))
        texts = random.Random(threads).sample(LINES * 8, 8 * len(LINES))
        tokmill.train(texts, model, 900).save_pretrained(tmp_path / str(threads))
        files.append({file.name: file.read_bytes() for file in (tmp_path / str(threads)).iterdir()})
    assert files[0] == files[1] == files[2]


def test_special_tokens_come_first_and_sentinels_last():
    special = ["[PAD]", AddedToken("<mask>", lstrip=True), "<|tool|>", "<|endoftext|>"]
    tokenizer = tokmill.train(SEEN, "unigram", 600, special_tokens=special, sentinels=2, add_eos_token=True)
    assert tokenizer.convert_ids_to_tokens(list(range(6))) == [*map(str, special), "<unk>", "<0x00>"]
    assert (tokenizer.pad_token_id, tokenizer.mask_token_id, tokenizer.eos_token_id) == (0, 1, 3)
    assert list(tokenizer.sentinel_ids) == [599, 598]
    assert tokenizer.encode("<|tool|> <mask><extra_id_0>") == [2, 1, 599, 3]


def test_special_tokens_by_role():
    tokenizer = tokmill.train(SEEN, "bpe", 300, special_tokens={"bos_token": "§go"}, add_bos_token=True)
    assert (tokenizer.all_special_tokens, tokenizer.encode("")) == (["§go"], [0])


@pytest.mark.parametrize("model", defaults.MODELS)
def test_longest_piece_and_minimum_frequency(model):
    options = {"allow_smaller": True} | ({} if model == "wordpiece" else {"byte_fallback": False})
    with pytest.warns(UserWarning, match="too small for 500"):
        tokenizer = tokmill.train(
            ["abcdef"] * 3 + ["uvwxyz"] * 2, model, 500, min_frequency=3, max_piece_length=3, **options
        )
    pieces = [token.removeprefix("##") for token in learned_tokens(tokenizer)]
    assert max(map(len, pieces)) in (2, 3)
    assert all(piece in "abcdef" for piece in pieces if len(piece) > 1)


@pytest.mark.parametrize("model", ["bpe", "unigram"])
@pytest.mark.parametrize(("fallback", "rare"), [(True, ["<0xC3>", "<0xA9>"]), (False, ["<unk>"])])
def test_character_coverage(model, fallback, rare):
    size = 4 + 256 * fallback + 4
    options = {"byte_fallback": fallback, "character_coverage": 0.99, "initial_alphabet": "z"}
    tokenizer = tokmill.train(["ab"] * 100 + ["aéb"], model, size, **options)
    assert tokenizer.convert_ids_to_tokens(tokenizer.encode("abéz")) == ["ab", *rare, "z"]


@pytest.mark.parametrize("model", defaults.MODELS)
def test_one_enormous_word(model):
    word = "".join(random.Random(0).choices("abcdefgh", k=200_000)) + "a" * 200_000
    assert len(tokmill.train([word], model, 600)) == 600


@pytest.mark.parametrize("model", defaults.MODELS)
@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        ([], {}, ValueError, "corpus is empty"),
        (["", ""], {}, ValueError, "corpus is empty"),
        (SEEN, {"vocab_size": 50}, ValueError, r"50 is too small: the alphabet has \d+ .* at least \d+"),
        (["a b"], {}, ValueError, r"too small for 32000 tokens: it yields only \d+"),
        ("one text", {}, TypeError, "not one str"),
        (["a", {"text": "b"}], {}, TypeError, "item 1 .* not dict"),
        ([["a", None]], {}, TypeError, "item 0 .* not NoneType"),
        (["a\ud800"], {}, ValueError, "surrogate"),
        (SEEN, {"vocab_size": 1 << 25}, ValueError, "vocab_size must be from 1 to 16,777,216"),
        (SEEN, {"vocab_size": 900.5}, TypeError, "whole number"),
        (SEEN, {"character_coverage": 99.5}, ValueError, "at most 1"),
        (SEEN, {"min_frequncy": 2}, TypeError, "min_frequncy"),
        (SEEN, {"special_tokens": "<s>"}, TypeError, "must be a list"),
        (SEEN, {"special_tokens": [], "add_eos_token": True}, ValueError, "eos_token is not set"),
    ],
)
def test_bad_input_gets_a_clear_message(model, texts, options, error, message):
    with pytest.raises(error, match=message):
        tokmill.train(texts, model, **options)


@pytest.mark.parametrize("name", ["codet5", "generic", "mt5", "t5"])
def test_like_keeps_all_but_the_learned_tokens(originals, name, tmp_path):
    old = originals[name]
    new = old.train_new_from_iterator((SEEN[at : at + 100] for at in range(0, len(SEEN), 100)), 1000)
    assert len(new) == 1000
    assert (new.pipeline.normalizers, new.pipeline.pre_tokenizers) == (
        old.pipeline.normalizers,
        old.pipeline.pre_tokenizers,
    )
    assert (new.special_tokens_map, new.model_max_length) == (old.special_tokens_map, old.model_max_length)
    shift = {id: id + len(new) - len(old) for id in old.sentinel_ids}
    assert new.added_tokens_decoder == {
        shift.get(id, id): token for id, token in old.added_tokens_decoder.items()
    }
    assert list(new.sentinel_ids) == list(shift.values())
    assert new.encode("", "") == old.encode("", "")
    assert new.decode(new.encode("if self.x", add_special_tokens=False)) == "if self.x"
    assert_loads_everywhere(new, tmp_path)


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_like_renames_and_adds_special_tokens(name, tmp_path):
    old = AutoTokenizer.from_pretrained(name)
    renamed = {old.cls_token: "<start>", old.unk_token: "<what>"}
    new = old.train_new_from_iterator(
        SEEN, 700, len(SEEN), ["<new>"], renamed, min_frequency=0, max_token_length=9
    )
    assert (new.cls_token, new.cls_token_id, new.unk_token) == ("<start>", old.cls_token_id, "<what>")
    assert new.tokenize("<new>", add_special_tokens=True) == ["<start>", "<new>", old.sep_token]
    assert "<new>" in new.all_special_tokens
    assert old.cls_token not in new.get_vocab()
    assert_loads_everywhere(new, tmp_path)


def test_like_keeps_sentinels_that_are_plain_pieces(originals):
    pipeline = originals["mt5"].pipeline
    controls = {id: token for id, token in pipeline.added_tokens.items() if id < 3}
    old = Tokenizer(replace(pipeline, added_tokens=controls), Settings())
    new = old.train_new_from_iterator(SEEN, 700)
    assert list(new.sentinel_ids) == list(range(699, 599, -1))
    assert new.encode("<extra_id_1>") == [698, 1]


def test_like_can_add_byte_fallback(originals, tmp_path):
    new = originals["mt5"].train_new_from_iterator([*SEEN, *["<0x41> <0x4a>"] * 500], 900, byte_fallback=True)
    assert new.decode(new.encode("a🦙 <0x41> <0x4a>"), skip_special_tokens=True) == "a🦙 <0x41> <0x4a>"
    assert_loads_everywhere(new, tmp_path)


def test_like_gives_a_smaller_vocabulary_for_a_small_corpus(originals):
    with pytest.warns(UserWarning, match="too small for 5000 tokens: it yields only 274"):
        assert len(originals["generic"].train_new_from_iterator(["abc"], 5000)) == 274


def test_like_a_word_level_model():
    old = Tokenizer(
        Pipeline(WordLevel({"<unk>": 0}), pre_tokenizers=(pre_tokenizers.Whitespace(),)), Settings()
    )
    assert old.train_new_from_iterator(["c b b d a"], 4).get_vocab() == {"<unk>": 0, "b": 1, "a": 2, "c": 3}


def test_like_refuses_what_cannot_work(originals):
    with pytest.raises(ValueError, match="ByT5 has nothing to train"):
        originals["byt5"].train_new_from_iterator(SEEN, 500)
    with pytest.raises(ValueError, match="a spelling of its own"):
        originals["t5"].train_new_from_iterator(SEEN, 500, special_tokens_map={"</s>": "<pad>"})
    with pytest.raises(ValueError, match="end_of_word_suffix does not apply to a Unigram"):
        originals["t5"].train_new_from_iterator(SEEN, 500, end_of_word_suffix="</w>")


@pytest.mark.parametrize("texts", [LINES, ["\n".join(LINES)], ["語" * 50_000]])
def test_held_back_text_is_taken_out_of_training(texts):
    held_back = report.HeldBack(0.1)
    rest, held = "".join(held_back.sift(texts)), "".join(held_back.texts)
    assert sorted(rest + held) == sorted("".join(texts))
    assert len(held) / len(rest + held) == pytest.approx(0.1, abs=0.005)


def test_measure():
    tokenizer = tokmill.train(["ab"], "wordpiece", 9)
    assert (
        str(measure(tokenizer, ["ab é", "ab ab"]))
        == "10 bytes, 2.500 bytes per token, 25.000% unknown tokens"
    )


@pytest.fixture
def command(tmp_path, capsys):
    (tmp_path / "corpus.txt").write_text("\n".join(LINES), encoding="utf-8")

    def run(*options):
        status = cli.run(["train", str(tmp_path / "corpus.txt"), "-o", str(tmp_path / "out"), *options])
        return status, *capsys.readouterr()

    return run


def test_command_trains_reports_and_keeps_existing_output(command, tmp_path):
    status, out, err = command("--vocab-size", "700", "--model", "unigram", "--sentinels", "5")
    assert (status, out) == (0, f"700 tokens in {tmp_path / 'out'}\n")
    assert re.fullmatch(r"Held-back text: [\d,]+ bytes, [\d.]+ bytes per token, 0.000% unknown tokens\n", err)

    again = ["--vocab-size", "600", "--like", str(tmp_path / "out")]
    status, _, err = command(*again)
    assert (status, "--overwrite" in err, len(AutoTokenizer.from_pretrained(tmp_path / "out"))) == (
        1,
        True,
        700,
    )
    assert command(*again, "--overwrite")[0] == 0
    assert list(AutoTokenizer.from_pretrained(tmp_path / "out").sentinel_ids) == [599, 598, 597, 596, 595]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vocab-size", "700"], "either --model"),
        (["--vocab-size", "700", "--model", "bpe", "--like", "byt5"], "either --model"),
        (["--vocab-size", "700", "--like", "byt5"], "nothing to train"),
        (["--vocab-size", "700", "--like", "byt5", "--sentinels", "3"], "takes the place of"),
        (["--vocab-size", "100", "--model", "bpe"], "at least 260"),
        (["--vocab-size", "90000", "--model", "wordpiece"], "corpus is too small"),
    ],
)
def test_command_refuses(command, options, message, tmp_path):
    status, out, err = command(*options)
    assert (status, out, message in err, (tmp_path / "out").exists()) == (1, "", True, False)
