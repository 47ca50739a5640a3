"""tokenizer.json in its old, current and new forms."""

import json

import pytest
import tokenizers
from class_folders import write_class_folder
from reference_folders import train_byte_level, train_sentencepiece

from tokmill import LoadError, formats
from tokmill.formats.templates import layouts
from tokmill.formats.tokenizer_json import component_json, parse, serialize
from tokmill.spec import decoders, models, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern

GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}


def parsed(**document):
    return parse(json.dumps({"model": BPE} | document).encode())


def split(pattern, syntax="fancy_regex"):
    return {"type": "Split", "pattern": {"Regex": {"pattern": pattern, "syntax": syntax}}}


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"vocab": {"a": 0}, "merges": [], "continuing_subword_prefix": None}, models.BPE),
        ({"vocab": {"a": 0}, "unk_token": "a", "continuing_subword_prefix": "##"}, models.WordPiece),
        ({"vocab": {"a": 0}, "unk_token": "a"}, models.WordLevel),
        ({"vocab": [["a", -1]], "unk_id": 0}, models.Unigram),
    ],
)
def test_a_model_without_a_type(fields, kind):
    assert type(parsed(model=fields).model) is kind


def test_old_and_nested_components():
    inner = {"type": "Sequence", "normalizers": [{"strip_left": False, "strip_right": True}, {"type": "NFC"}]}
    pipeline = parsed(
        normalizer={
            "type": "Sequence",
            "normalizers": [{"type": "Precompiled", "precompiled_charsmap": None}, inner],
        },
        pre_tokenizer={"type": "Metaspace", "replacement": "_", "str_rep": "_", "add_prefix_space": False},
        decoder={"type": "Sequence", "decoders": []},
    )
    assert pipeline.normalizers == (normalizers.Strip(strip_left=False), normalizers.NFC())
    assert pipeline.pre_tokenizers == (pre_tokenizers.Metaspace("_", "never"),)
    assert (pipeline.decoders, parsed().decoders) == ((), None)


def test_written_as_tokenizers_writes_it():
    written = train_byte_level(["<s>"]).to_str()
    assert json.loads(serialize(parse(written.encode()))) == json.loads(written)


def test_both_spellings_of_merges_in_one_file():
    pipeline = parsed(model=BPE | {"vocab": BPE["vocab"] | {"abb": 3}, "merges": ["a b", ["ab", "b"]]})
    assert tokenizers.Tokenizer.from_str(serialize(pipeline).decode()).encode("abb").ids == [3]


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_own_fields_survive_and_tokenizers_still_loads_them(model_type, tmp_path):
    path = tmp_path / "spiece.model"
    path.write_bytes(
        train_sentencepiece(model_type=model_type, user_defined_symbols="<u>,①x", control_symbols="<c>")
    )
    pipeline = formats.load(path, sp_model_kwargs={"enable_sampling": model_type == "unigram"})[0]
    assert parse(serialize(pipeline)) == pipeline
    assert "<u>" in tokenizers.Tokenizer.from_str(serialize(pipeline).decode()).encode("the<u>s").tokens


def test_component_json(tmp_path):
    steps = formats.load(write_class_folder(tmp_path, "Llama"))[0].decoders
    assert parsed(decoder=json.loads(component_json(steps))).decoders == steps
    assert (component_json(None), component_json([decoders.Fuse()])) == (b"null", b'{"type":"Fuse"}')


def test_version_2_byte_level():
    model = BPE | {"byte_level": True}
    prefixed = parsed(
        version="2.0", model=model, piece_normalizer={"type": "PrefixSpace"}, pre_tokenizer=split(GPT2_WORDS)
    )
    assert prefixed.pre_tokenizers == (pre_tokenizers.ByteLevel(),)
    assert parsed(version="2.0", model=model, pre_tokenizer=split("a{2}+$", "oniguruma")).pre_tokenizers == (
        pre_tokenizers.Split(Pattern(regex="a{2}+$")),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    )


def test_version_2_metaspace():
    metaspace = {
        "type": "Metaspace",
        "replacement": "▁",
        "prepend": "always",
        "whitespace_match": "any_unicode",
    }
    marks = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext", "invert": False}
    pipeline = parsed(version="2.0", piece_normalizer=metaspace, pre_tokenizer=marks)
    assert pipeline.pre_tokenizers == (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace())
    pipeline = parsed(
        version="2.0", piece_normalizer=metaspace | {"prepend": "first", "whitespace_match": "only_space"}
    )
    assert pipeline.pre_tokenizers == (pre_tokenizers.Metaspace("▁", "first", split=False),)


def test_version_2_template_and_roles(tmp_path):
    single = [{"ids": [3, 0]}, {"seq": "A"}]
    document = {
        "version": "2.0",
        "model": BPE,
        "added_tokens": [{"id": 3, "content": "<s>", "special": True, "control": False}],
        "role_to_token": {"bos_token": "<s>"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"seq": "B", "type_id": 1}],
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    pipeline, settings = formats.load(tmp_path)
    assert layouts(pipeline.post_processors) == ([3, 0, "A"], [3, 0, "A", "B"])
    assert pipeline.post_processors[0].pair[-1].sequence.type_id == 1
    assert settings.named_tokens == {"bos_token": "<s>"}


@pytest.mark.parametrize(
    ("fancy", "oniguruma"),
    [
        (r"\p{N}{1,3}+|\s++$", r"(?>\p{N}{1,3})|\s++\z"),
        (r"^[^$\]]{2}?\$(?i:a){1,2}?", r"\A[^$\]]{2}\$(?i:a){1,2}?"),
    ],
)
def test_version_2_fancy_regex(fancy, oniguruma):
    assert parsed(version="2.0", pre_tokenizer=split(fancy)).pre_tokenizers[0].pattern.regex == oniguruma


@pytest.mark.parametrize("fancy", [r"(?m)^a", r"\w+", r"(ab){2}+", r"[a-z--m]"])
def test_version_2_patterns_that_mean_something_else(fancy):
    with pytest.raises(LoadError, match="fancy_regex"):
        parsed(version="2.0", pre_tokenizer=split(fancy))
