"""Which file and which key wins."""

import shutil
import subprocess
import sys

import pytest
import transformers
from class_folders import write_class_folder
from reference_folders import SENTINELS, flagged, read_json, write_all, write_json

from tokmill import AddedToken, AutoTokenizer, LoadError, formats
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.spec import UNLIMITED, Pipeline
from tokmill.spec.models import Unigram, WordLevel

NAMES = ["byt5", "codet5", "generic", "mt5", "t5"]
TEXTS = ["Print the  usage.\n", "a <extra_id_0> b<extra_id_1>.", "a <mask> b </s> c<pad>", " <special_3>", ""]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("originals"))


@pytest.fixture
def copy_of(originals, tmp_path):
    return lambda name: shutil.copytree(originals[name], tmp_path / name)


def edit(path, **changes):
    write_json(path, read_json(path) | changes)


def assert_equals_transformers(folder, **options):
    ours, theirs = (
        library.from_pretrained(folder, **options) for library in (AutoTokenizer, transformers.AutoTokenizer)
    )
    assert ours(TEXTS)["input_ids"] == theirs(TEXTS)["input_ids"]
    assert ours.get_added_vocab() == theirs.get_added_vocab()
    assert ours.all_special_ids == theirs.all_special_ids
    assert ours.special_tokens_map == theirs.special_tokens_map
    for name in ("model_max_length", "padding_side", "truncation_side", "chat_template", "vocab_size"):
        assert getattr(ours, name) == getattr(theirs, name)
    for id, token in theirs.added_tokens_decoder.items():
        flags = {name: getattr(token, name) for name in AddedToken.__struct_fields__}
        # transformers' ByT5 leaves this flag off, and skips the token by its role.
        flags["special"] |= id in theirs.all_special_ids
        assert ours.pipeline.added_tokens[id] == AddedToken(**flags)
    return ours


@pytest.mark.parametrize("name", NAMES)
def test_reference_folders(name, originals):
    assert_equals_transformers(originals[name])


def test_byt5_is_built_in_unless_a_folder_has_that_name(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert AutoTokenizer.from_pretrained("byt5").encode("a </s> b<extra_id_124>") == [100, 1, 101, 383, 1]
    shutil.copytree(originals["generic"], "byt5")
    assert formats.load("byt5")[1].tokenizer_class == "PreTrainedTokenizerFast"


def test_single_files(originals, tmp_path):
    for file in ("generic/tokenizer.json", "codet5/vocab.json"):
        path = originals["t5"].parent / file
        assert formats.load(path)[0].model == formats.load(path.parent)[0].model
    assert formats.load(originals["t5"] / "spiece.model")[1].named_tokens == {
        "eos_token": "</s>",
        "unk_token": "<unk>",
    }
    assert formats.load(originals["t5"] / "tokenizer_config.json")[0] == formats.load(originals["t5"])[0]
    assert formats.load(write_class_folder(tmp_path, "Bert") / "vocab.txt")[0] == formats.load(tmp_path)[0]


def test_files_given_as_options_beat_the_folders(originals):
    other = originals["generic"] / "tokenizer.json"
    assert formats.load(originals["codet5"], tokenizer_file=other)[0].model == formats.load(other)[0].model


def test_a_hub_token_left_in_a_config_goes_no_further(copy_of):
    folder = copy_of("generic")
    edit(folder / "tokenizer_config.json", use_auth_token="secret", token="secret", id_to_token={"1": "a"})
    assert "secret" not in repr(formats.load(folder))


def test_subfolder(originals):
    root = originals["t5"].parent
    assert formats.load(root, subfolder="t5")[0] == formats.load(root / "t5")[0]
    with pytest.raises(LoadError, match="t6: there is no such folder"):
        formats.load(root, subfolder="t6")
    with pytest.raises(LoadError, match="t6: there is no such folder"):
        formats.load(root / "t6")


def test_options_beat_files(originals):
    tokenizer = assert_equals_transformers(
        originals["codet5"],
        pad_token="[PAD]",
        image_token="<image>",
        mask_token=transformers.AddedToken("<mask>", rstrip=True, special=True),
        model_max_length=9,
        padding_side="left",
        use_fast=False,
    )
    assert tokenizer.pad_token_id == tokenizer.vocab_size


@pytest.mark.parametrize(
    ("key", "hint"), [("paddingside", "padding_side"), ("pda_token", "pad_token"), ("revison", "revision")]
)
def test_a_misspelt_option(key, hint):
    with pytest.raises(TypeError, match=f"'{key}'. Did you mean '{hint}'"):
        formats.load("byt5", **{key: "left"})


def test_a_bad_option_is_not_blamed_on_a_file():
    with pytest.raises(ValueError, match=r"^padding_side is 'up'"):
        formats.load("byt5", padding_side="up")


def test_declared_ids_only_give_the_order(copy_of):
    folder = copy_of("generic")
    declared = read_json(folder / "tokenizer_config.json")["added_tokens_decoder"]
    declared |= {"9000": flagged("late"), "5000": flagged("early"), "4": flagged("<mask>", lstrip=True)}
    edit(folder / "tokenizer_config.json", added_tokens_decoder=declared)
    write_json(folder / "added_tokens.json", {"ignored": 700})
    write_json(folder / "special_tokens_map.json", {"pad_token": "ignored"})
    assert assert_equals_transformers(folder).convert_tokens_to_ids(["early", "late"]) == [700, 701]


def test_older_companion_files(copy_of):
    folder = copy_of("codet5")
    write_json(folder / "added_tokens.json", {"second": 701, "first": 700, "<blank>": 702})
    write_json(
        folder / "special_tokens_map.json",
        {"pad_token": "<blank>", "unk_token": flagged("<unk>", rstrip=True)},
    )
    assert assert_equals_transformers(folder).pad_token_id == 702


@pytest.mark.parametrize("also_in_config", [True, False])
def test_flags_in_special_tokens_map_count(also_in_config, copy_of):
    folder = copy_of("codet5")
    if not also_in_config:
        edit(folder / "tokenizer_config.json", additional_special_tokens=None)
    sentinels = [flagged(token, lstrip=True) for token in reversed(SENTINELS)]
    write_json(folder / "special_tokens_map.json", {"additional_special_tokens": sentinels})
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert tokenizer.encode("a <extra_id_0> b") == tokenizer.encode("a<extra_id_0> b")
    assert tokenizer.convert_tokens_to_ids("<extra_id_0>") == 799


def test_extra_special_tokens_as_names_and_as_a_list(copy_of):
    path = copy_of("generic") / "tokenizer_config.json"
    edit(path, extra_special_tokens={"image_token": "<image>"}, additional_special_tokens=["<old>"])
    assert assert_equals_transformers(path.parent).image_token_id == 700
    edit(path, extra_special_tokens=["<new>"])
    assert formats.load(path.parent)[1].extra_special_tokens == ("<new>",)


def test_chat_template_files_beat_the_config(copy_of):
    folder = copy_of("generic")
    edit(folder / "tokenizer_config.json", chat_template=[{"name": "default", "template": "config"}])
    assert assert_equals_transformers(folder).chat_template == {"default": "config"}
    (folder / "chat_template.jinja").write_bytes(b"one\r\ntwo")
    assert assert_equals_transformers(folder).chat_template == "one\ntwo"
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tools.jinja").write_text("tools")
    assert assert_equals_transformers(folder).chat_template == {"default": "one\ntwo", "tools": "tools"}


def test_blocks_of_tokenizer_json_give_only_defaults(copy_of):
    folder = copy_of("generic")
    padding = {"strategy": {"Fixed": 50}, "direction": "Left", "pad_to_multiple_of": None}
    edit(folder / "tokenizer.json", padding=padding | {"pad_id": 3, "pad_type_id": 0, "pad_token": "<pad>"})
    assert assert_equals_transformers(folder).padding_side == "left"


def test_add_bos_token_counts_only_as_an_option_beside_tokenizer_json(copy_of):
    folder = copy_of("generic")
    edit(folder / "tokenizer_config.json", add_bos_token=True)
    assert assert_equals_transformers(folder).encode("") == []
    tokenizer = assert_equals_transformers(folder, add_bos_token=True)
    tokenizer.save_pretrained(folder)
    assert AutoTokenizer.from_pretrained(folder, add_eos_token=True).encode("") == [1, 2]


def test_byte_fallback_follows_the_file_or_the_option(originals, copy_of):
    assert AutoTokenizer.from_pretrained(originals["mt5"]).unk_token_id in AutoTokenizer.from_pretrained(
        originals["mt5"]
    ).encode("🦙")
    folder = copy_of("mt5")
    (folder / "tokenizer.json").unlink()
    for tokenizer in (
        AutoTokenizer.from_pretrained(originals["mt5"], byte_fallback=True),
        AutoTokenizer.from_pretrained(folder),
    ):
        assert tokenizer.decode(tokenizer.encode("a🦙b")) == "a🦙b</s>"
    with pytest.raises(LoadError, match="no byte pieces"):
        formats.load(originals["t5"], byte_fallback=True)


def test_infinity_as_python_writes_it(copy_of):
    folder = copy_of("t5")
    edit(folder / "tokenizer_config.json", model_max_length=float("inf"))
    write_json(folder / "config.json", {"time_step_limit": [0.0, float("inf")]})
    assert formats.load(folder)[1].model_max_length == UNLIMITED


@pytest.mark.parametrize("model", [WordLevel({"a": 0, "b": 1}), Unigram([("a", 0.0), ("b", 0.0)])])
def test_ids_of_added_tokens(model):
    pipeline = with_added_tokens(Pipeline(model), map(AddedToken, ["x", "b", "", "y", "x"]))
    assert {id: token.content for id, token in pipeline.added_tokens.items()} == {1: "b", 2: "x", 3: "y"}
    special = AddedToken("x", special=True)
    added = with_added_tokens(pipeline, [AddedToken("z"), special]).added_tokens
    assert (added[2], added[4], list(added)) == (special, AddedToken("z"), [1, 2, 3, 4])


def test_loading_a_folder_imports_nothing_heavy(originals):
    code = "import sys; from tokmill import formats; formats.load(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code, originals["t5"]], capture_output=True, text=True, check=True
    )
    assert not {"huggingface_hub", "google.protobuf", "numpy", "regex", "difflib"} & set(run.stdout.split())
