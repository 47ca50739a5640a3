"""Loading by name from the Hub and its cache, and pushing to a mock of it."""

from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest

from tokmill import LoadError, formats
from tokmill.formats.hub import push

NAME = "google-t5/t5-small"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    formats.load(NAME, cache_dir=folder)
    return folder


@pytest.fixture
def api():
    with mock.patch.object(huggingface_hub, "HfApi", autospec=True) as kind:
        yield kind.return_value


def test_only_the_files_needed_are_downloaded(cache):
    names = {path.name for path in cache.glob("models--*/snapshots/*/*")}
    assert names == {"config.json", "tokenizer.json", "tokenizer_config.json"}


def test_a_cached_model_is_not_downloaded_again(cache):
    with mock.patch.object(huggingface_hub, "hf_hub_download", side_effect=OSError("asked for")):
        assert formats.load(NAME, cache_dir=cache)[1].name_or_path == NAME
        with pytest.raises(LoadError, match="cannot be downloaded: asked for"):
            formats.load(NAME, cache_dir=cache, force_download=True)


@pytest.mark.parametrize("option", ["local_files_only", "offline"])
def test_offline(option, cache, api, tmp_path):
    assert formats.load(NAME, cache_dir=cache, **{option: True})[1].model_max_length == 512
    with pytest.raises(LoadError, match="downloads are turned off"):
        formats.load(NAME, cache_dir=tmp_path, **{option: True})
    with pytest.raises(LoadError, match="no usable copy"):
        formats.load(NAME, cache_dir=cache, revision="another", **{option: True})
    api.model_info.assert_not_called()


def test_the_cache_serves_when_the_hub_is_down(cache, api, tmp_path):
    api.model_info.side_effect = ConnectionError("no route")
    assert formats.load(NAME, cache_dir=cache)[1].tokenizer_class == "T5Tokenizer"
    with pytest.raises(LoadError, match="request to the Hub failed: no route"):
        formats.load(NAME, cache_dir=tmp_path)


def test_revision_subfolder_and_token_reach_the_hub(api, tmp_path):
    (tmp_path / "config").write_text('{"tokenizer_class": "ByT5Tokenizer"}')
    files = [SimpleNamespace(rfilename=name) for name in ("tokenizer.json", "text/tokenizer_config.json")]
    api.model_info.return_value = SimpleNamespace(sha="0" * 40, siblings=files)
    options = {"revision": "v2", "token": "secret", "cache_dir": str(tmp_path)}
    with mock.patch.object(
        huggingface_hub, "hf_hub_download", return_value=str(tmp_path / "config")
    ) as download:
        settings = formats.load("owner/model", subfolder="text", **options)[1]
    download.assert_called_with("owner/model", "text/tokenizer_config.json", force_download=False, **options)
    assert "secret" not in repr(settings)


def test_an_impossible_name():
    with pytest.raises(LoadError, match="no such folder or file"):
        formats.load("not a name")


def test_push(api, tmp_path):
    api.create_repo.return_value.repo_id = "owner/model"
    api.list_repo_files.return_value = ["README.md", "chat_template.jinja", "model.safetensors"]
    (tmp_path / "README.md").write_text("---\ntags: [old]\n---\nKept.")
    api.hf_hub_download.return_value = str(tmp_path / "README.md")
    result = push(
        *formats.load("byt5"), "model", private=True, revision="next", tags=["new"], commit_message="Hi"
    )

    assert result is api.create_commit.return_value
    api.create_repo.assert_called_once_with("model", private=True, exist_ok=True)
    api.create_branch.assert_called_once_with("owner/model", branch="next", exist_ok=True)
    (repo_id, (config, card, deleted)), options = api.create_commit.call_args
    assert (repo_id, options["revision"], options["commit_message"]) == ("owner/model", "next", "Hi")
    assert deleted == huggingface_hub.CommitOperationDelete("chat_template.jinja")
    assert card.path_or_fileobj.endswith(b"- old\n- new\n---\nKept.")
    (tmp_path / config.path_in_repo).write_bytes(config.path_or_fileobj)
    assert formats.load(tmp_path)[0] == formats.load("byt5")[0]
