"""Fetches tokenizers from the Hugging Face Hub, and pushes them to it."""

import os
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors

from tokmill.errors import LoadError
from tokmill.formats.files import Folder
from tokmill.formats.saving import render, stale_files
from tokmill.spec import Pipeline, Settings


class HubFolder(Folder):
    """A repository at one commit. One request lists it, and a file is fetched only if the cache lacks it."""

    def __init__(
        self, repo_id: str, subfolder: str, commit: str, names: set[str], options: dict[str, Any]
    ) -> None:
        super().__init__(f"{repo_id}/{subfolder}".rstrip("/"))
        self._repo_id, self._commit, self._names, self._options = repo_id, commit, names, options
        self._prefix = f"{subfolder}/" if subfolder else ""

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._names

    def names_in(self, subfolder: str) -> list[str]:
        prefix = f"{self._prefix}{subfolder}/"
        inside = (name.removeprefix(prefix) for name in self._names if name.startswith(prefix))
        return sorted(name for name in inside if "/" not in name)

    def path(self, name: str) -> str:
        name, options = self._prefix + name, self._options
        cached = huggingface_hub.try_to_load_from_cache(
            self._repo_id, name, options["cache_dir"], options["revision"]
        )
        if isinstance(cached, str) and self._commit in cached and not options["force_download"]:
            return cached
        try:
            return huggingface_hub.hf_hub_download(self._repo_id, name, **options)
        except Exception as error:
            raise LoadError(f"{self._repo_id}/{name}: it cannot be downloaded: {error}") from error


def open_repository(
    repo_id: str,
    subfolder: str,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    force_download: bool = False,
    local_files_only: bool = False,
    offline: bool = False,
) -> Folder:
    cache_dir = None if cache_dir is None else os.path.expanduser(cache_dir)
    missing = f"{repo_id}: there is no such folder or file"
    reason = "downloads are turned off"
    if not (local_files_only or offline or constants.HF_HUB_OFFLINE):
        try:
            info = huggingface_hub.HfApi().model_info(repo_id, revision=revision, token=token, timeout=10)
        except errors.HFValidationError:
            raise LoadError(missing) from None
        except errors.RevisionNotFoundError:
            raise LoadError(f"{repo_id}: the Hub has no revision {revision!r} of it") from None
        except errors.RepositoryNotFoundError:
            reason = "the Hub has no such model that you may read. If it is private or gated, pass token="
        except (
            Exception
        ) as error:  # The HTTP library, and so the type of its errors, varies with the version.
            reason = f"the request to the Hub failed: {error}"
        else:
            names = {file.rfilename for file in info.siblings or ()}
            options = {
                "revision": revision,
                "token": token,
                "cache_dir": cache_dir,
                "force_download": force_download,
            }
            return HubFolder(repo_id, subfolder, info.sha or "", names, options)
    snapshot = None if force_download else _cached_snapshot(repo_id, subfolder, revision, cache_dir)
    if snapshot is None:
        raise LoadError(f"{missing}, no usable copy is in the cache, and {reason}")
    return Folder(snapshot)


def _cached_snapshot(repo_id: str, subfolder: str, revision: str | None, cache_dir: str | None) -> str | None:
    for name in ("tokenizer_config.json", "tokenizer.json", "config.json"):
        try:
            path = huggingface_hub.try_to_load_from_cache(
                repo_id, os.path.join(subfolder, name), cache_dir, revision
            )
        except errors.HFValidationError:
            return None
        if isinstance(path, str):
            return os.path.dirname(path)
    return None


def push(
    pipeline: Pipeline,
    settings: Settings,
    repo_id: str,
    *,
    commit_message: str | None = None,
    commit_description: str | None = None,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    tags: list[str] | None = None,
    max_shard_size: int | str | None = None,
) -> huggingface_hub.CommitInfo:
    """Uploads the files that `save` would write, in one commit. `max_shard_size` has no effect on them."""
    files = render(pipeline, settings)
    api = huggingface_hub.HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr/") and not create_pr:
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    present = api.list_repo_files(repo_id, revision=revision)
    if tags:
        card = huggingface_hub.ModelCard("---\nlibrary_name: transformers\n---\n")
        if "README.md" in present:
            card = huggingface_hub.ModelCard.load(
                api.hf_hub_download(repo_id, "README.md", revision=revision)
            )
        card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or ()), *tags]))
        files["README.md"] = str(card).encode()
    operations: list[Any] = [huggingface_hub.CommitOperationAdd(name, data) for name, data in files.items()]
    operations += [huggingface_hub.CommitOperationDelete(name) for name in stale_files(present, files)]
    return api.create_commit(
        repo_id,
        operations,
        commit_message=commit_message or "Upload tokenizer",
        commit_description=commit_description,
        revision=revision,
        create_pr=create_pr,
    )
