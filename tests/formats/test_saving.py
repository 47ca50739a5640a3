"""A saved folder loads as the tokenizer that was saved."""

import os

import pytest
import transformers
from class_folders import write_class_folder
from msgspec.structs import replace
from reference_folders import read_json, write_all, write_json

from tokmill import AddedToken, AutoTokenizer, formats
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.formats.saving import save

TEXTS = ["Print the  usage.\n", "a <extra_id_0> b<extra_id_1>.", "a <mask> b </s> c", "one added <image>", ""]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("originals"))


def assert_round_trip(pipeline, settings, folder):
    paths = save(pipeline, settings, folder)
    assert all(map(os.path.isfile, paths))
    loaded_pipeline, loaded = formats.load(folder)
    assert loaded_pipeline == pipeline
    identity = {
        name: getattr(settings, name) for name in ("name_or_path", "source", "tokenizer_class", "other")
    }
    assert replace(loaded, **identity) == settings


@pytest.mark.parametrize("name", ["byt5", "codet5", "generic", "mt5", "t5"])
def test_changed_reference_folders(name, originals, tmp_path):
    pipeline, settings = formats.load(
        originals[name], image_token="<image>", padding_side="left", unk_token="<unk>"
    )
    pipeline = with_added_tokens(pipeline, [AddedToken("added", lstrip=True)])
    assert_round_trip(pipeline, settings, tmp_path)
    ours, theirs = (
        AutoTokenizer.from_pretrained(tmp_path),
        transformers.AutoTokenizer.from_pretrained(tmp_path),
    )
    assert ours(TEXTS)["input_ids"] == theirs(TEXTS)["input_ids"]
    assert (ours.all_special_ids, len(ours)) == (theirs.all_special_ids, len(theirs))
    config = read_json(tmp_path / "tokenizer_config.json")
    assert config["extra_special_tokens"] == {"image_token": "<image>"}, "transformers 4 fails on a list"
    assert not {"name_or_path", "tokenizer_file", "special_tokens_map_file"} & config.keys()


@pytest.mark.parametrize(
    ("name", "options", "saved_class"),
    [
        ("t5", {}, "T5Tokenizer"),
        ("t5", {"legacy": False}, "PreTrainedTokenizerFast"),
        ("mt5", {"byte_fallback": True}, "PreTrainedTokenizerFast"),
        ("codet5", {"add_prefix_space": True}, "RobertaTokenizer"),
    ],
)
def test_the_class_is_kept_where_it_rebuilds_the_same(name, options, saved_class, originals, tmp_path):
    assert_round_trip(*formats.load(originals[name], **options), tmp_path)
    assert read_json(tmp_path / "tokenizer_config.json")["tokenizer_class"] == saved_class


def test_an_unset_token_stays_unset(originals, tmp_path):
    assert_round_trip(*formats.load(originals["codet5"], mask_token=None), tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).mask_token is None


@pytest.mark.parametrize(
    "templates", ["é\n", {"default": "a"}, {"default": "a", "tools": "b"}, {"tools": "b"}, {"../up": "c"}]
)
def test_chat_templates(templates, tmp_path):
    assert_round_trip(*formats.load("byt5", chat_template=templates), tmp_path / "saved")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "saved").chat_template == templates
    assert os.listdir(tmp_path) == ["saved"]


@pytest.mark.parametrize("name", ["byt5", "generic", "t5"])
def test_an_earlier_tokenizer_leaves_no_trace(name, originals, tmp_path):
    save(
        *formats.load(write_class_folder(tmp_path, "Bert"), chat_template={"default": "a", "b": "b"}),
        tmp_path,
    )
    write_json(tmp_path / "special_tokens_map.json", {"pad_token": "[OLD]"})
    write_json(tmp_path / "added_tokens.json", {"old": 9000})
    (tmp_path / "model.safetensors").write_text("weights")
    assert_round_trip(*formats.load(originals[name]), tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).chat_template is None
    assert (tmp_path / "model.safetensors").read_text() == "weights"


def test_a_failed_save_changes_nothing(originals, tmp_path):
    save(*formats.load(originals["t5"]), tmp_path)
    (tmp_path / "additional_chat_templates").write_text("a file where a folder must go")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(FileExistsError):
        save(*formats.load("byt5", chat_template={"default": "a", "tools": "b"}), tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_to_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="is a file"):
        save(*formats.load("byt5"), tmp_path / "file")
