"""A file as people really save it loads as a clean one does, and a broken one is refused by name."""

import os
from codecs import BOM_UTF8

import pytest
from class_folders import write_class_folder
from reference_folders import read_json, train_byte_level, write_json

from tokmill import AutoTokenizer, LoadError, formats
from tokmill.formats.files import SIZE_LIMIT

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 791656\n"
# Each kind of file, and a class whose folder reads it.
FILES = {
    "added_tokens.json": "Bert",
    "config.json": "Bert",
    "merges.txt": "Roberta",
    "special_tokens_map.json": "Bert",
    "spiece.model": "T5",
    "tokenizer.json": "GPT2",
    "tokenizer_config.json": "Bert",
    "vocab.json": "Roberta",
    "vocab.txt": "Bert",
}


def folder_with(name, folder):
    write_class_folder(folder, FILES[name])
    if name == "tokenizer.json":
        train_byte_level(["<|endoftext|>"]).save(str(folder / name))
    if FILES[name] == "Bert":
        size = (folder / "vocab.txt").read_bytes().count(b"\n")
        write_json(folder / "config.json", {"model_type": "bert", "vocab_size": size + 1})
        write_json(folder / "added_tokens.json", {"<new>": size})
        write_json(folder / "special_tokens_map.json", {"mask_token": "<new>"})
    return folder / name


@pytest.mark.parametrize("name", [name for name in FILES if name != "spiece.model"])
def test_saved_on_windows(name, tmp_path):
    path = folder_with(name, tmp_path)
    clean, data = formats.load(tmp_path), path.read_bytes()
    crlf = data.replace(b"\n", b"\r\n")
    for variant in (
        BOM_UTF8 + data,
        crlf,
        data.replace(b"\n", b"\r"),
        data + b"\n\n",
        data.rstrip(),
        BOM_UTF8 + crlf + b"\r\n\r\n",
    ):
        path.write_bytes(variant)
        assert formats.load(tmp_path) == clean


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LFS_POINTER, "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "HTML page"),
        (b"", "empty"),
        (b"\r\n", "empty"),
    ],
)
def test_not_the_file_at_all(name, content, cause, tmp_path):
    folder_with(name, tmp_path).write_bytes(content)
    with pytest.raises(LoadError, match=f"{name}: .*{cause}"):
        formats.load(tmp_path)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_cut_short(name, share, tmp_path):
    path = folder_with(name, tmp_path)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)].rstrip(b"\n"))
    with pytest.raises(LoadError, match=f"{name}: .*cut short"):
        formats.load(tmp_path)


def test_merges_cut_between_any_two_lines(tmp_path):
    path = folder_with("merges.txt", tmp_path)
    lines = path.read_bytes().splitlines(keepends=True)
    for kept in (1, 2, len(lines) // 2, len(lines) - 1):
        path.write_bytes(b"".join(lines[:kept]))
        with pytest.raises(LoadError, match=r"merges\.txt: it is cut short"):
            formats.load(tmp_path)


def test_a_word_list_may_be_smaller_than_its_model(tmp_path):
    path = folder_with("vocab.txt", tmp_path)
    write_json(tmp_path / "config.json", {"vocab_size": 800})
    size = len(formats.load(tmp_path)[0].model.vocab)
    write_json(tmp_path / "config.json", {"vocab_size": 2 * size})
    with pytest.raises(LoadError, match=f"pass vocab_size={size + 1}"):
        formats.load(tmp_path)
    assert formats.load(tmp_path, vocab_size=size + 1)[1].source == str(path)


def test_merges_that_do_not_fit_name_their_file(tmp_path):
    with folder_with("merges.txt", tmp_path).open("a", encoding="utf-8") as file:
        file.write("no such\n")
    with pytest.raises(LoadError, match=r"merges\.txt"):
        AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize(("name", "needs"), [("merges.txt", "merges.txt"), ("spiece.model", "SentencePiece")])
def test_missing_vocabulary(name, needs, tmp_path):
    folder_with(name, tmp_path).unlink()
    with pytest.raises(LoadError, match=f"the vocabulary is missing.*{needs}"):
        formats.load(tmp_path)


def test_a_misspelt_class_is_not_taken_for_a_missing_vocabulary(tmp_path):
    folder_with("vocab.txt", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "berttokenizer"}')
    with pytest.raises(LoadError, match=r"no tokenizer_class that reads.*BertTokenizer"):
        formats.load(tmp_path)


def test_a_dangling_link_is_not_passed_over(tmp_path):
    folder_with("vocab.txt", tmp_path)
    (tmp_path / "tokenizer.json").symlink_to(tmp_path / "gone")
    with pytest.raises(LoadError, match=r"tokenizer\.json: it cannot be read"):
        formats.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tekken.json", b"{}", "tekken"),
        ("tiktoken.model", b"IQ== 0\nIg== 1\n", "tiktoken"),
        ("tokenizer.model", b"IQ== 0\nIg== 1\n", "tiktoken"),
    ],
)
def test_other_formats_are_refused_by_name(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(LoadError, match=f"{name}.* {cause}"):
            formats.load(path)


def test_broken_json_gives_its_line(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{\n"a": 1,\n}')
    with pytest.raises(LoadError, match=r"tokenizer_config\.json: it is not valid JSON at line [23]"):
        formats.load(tmp_path)


def test_utf16_is_refused(tmp_path):
    path = folder_with("vocab.txt", tmp_path)
    path.write_bytes(path.read_text(encoding="utf-8").encode("utf-16"))
    with pytest.raises(LoadError, match=r"vocab\.txt: line 1 is not UTF-8"):
        formats.load(tmp_path)


def test_size_limit(tmp_path):
    os.truncate(folder_with("tokenizer.json", tmp_path), SIZE_LIMIT + 1)
    with pytest.raises(LoadError, match="the limit is 512 MiB"):
        formats.load(tmp_path)


@pytest.mark.parametrize("depth", [70, 100_000])
@pytest.mark.parametrize(
    ("name", "key"), [("tokenizer.json", "piece_normalizer"), ("tokenizer_config.json", "own")]
)
def test_depth_limit(name, key, depth, tmp_path):
    path = folder_with(name, tmp_path)
    path.write_bytes(b'{"%s": %s,' % (key.encode(), b"[" * depth + b"]" * depth) + path.read_bytes()[1:])
    with pytest.raises(LoadError, match=f"{name}: it is nested more than 64"):
        formats.load(tmp_path)


def template(*single, **special_tokens):
    return {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": special_tokens}


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("version", "3.0", "version"),
        ("model", {"type": "BPE", "vocab": {"a": 1 << 24}, "merges": []}, "16777215"),
        ("model", {"type": "BPE", "vocab": {"a": -1}, "merges": []}, "vocab"),
        ("model", {"type": "BPE", "vocab": {}, "merges": []}, "has 0 tokens"),
        ("model", {"type": "BPE", "vocab": {"a": 0}}, "no merges"),
        ("model", {"type": "BPE", "vocab": {"a": 0}, "merges": [], "dropout": 2}, "dropout"),
        ("model", {"type": "Unigram", "vocab": [["a", 0]], "unk_id": 1}, "unk_id"),
        ("model", {"type": "Unigram", "vocab": [["a", float("nan")]]}, "finite"),
        ("model", {"type": "Novel", "vocab": {"a": 0}}, "'Novel' is unknown"),
        ("added_tokens", [{"id": 1 << 24, "content": "a"}], "added_tokens"),
        ("normalizer", {"type": "Novel"}, "'Novel' is unknown"),
        ("normalizer", {"type": "Replace", "pattern": {}, "content": ""}, "String"),
        ("pre_tokenizer", {"type": "Metaspace", "replacement": "ab"}, "one character"),
        ("pre_tokenizer", {"type": "CharDelimiterSplit", "delimiter": ""}, "one character"),
        ("pre_tokenizer", {"type": "FixedLength", "length": 0}, "length"),
        ("decoder", {"type": "Strip", "content": " ", "start": -1, "stop": 0}, "start"),
        (
            "post_processor",
            {"type": "BertProcessing", "sep": ["a", 1 << 40], "cls": ["a", 0]},
            "must be from 0",
        ),
        ("post_processor", template({"SpecialToken": {"id": "x"}}), "'x' is missing"),
        ("post_processor", template({"Sequence": {"id": "B"}}), "must use A"),
    ],
)
def test_impossible_components(key, value, cause, tmp_path):
    path = folder_with("tokenizer.json", tmp_path)
    write_json(path, read_json(path) | {key: value})
    with pytest.raises(LoadError, match=f"tokenizer.json: .*{cause}"):
        formats.load(tmp_path)


@pytest.mark.parametrize(
    "config",
    [{"padding_side": "up"}, {"eos_token": 5}, {"do_lower_case": "no"}, {"added_tokens_decoder": {"x": {}}}],
    ids=str,
)
def test_impossible_config_values(config, tmp_path):
    with pytest.raises(LoadError, match=f"tokenizer_config.json: {next(iter(config))}"):
        formats.load(write_class_folder(tmp_path, "Bert", **config))
