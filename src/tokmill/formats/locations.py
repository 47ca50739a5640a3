"""Finds the files that a name or a path stands for."""

import os
from typing import Any

from tokmill.errors import LoadError
from tokmill.formats.config import CONFIG_FILE
from tokmill.formats.files import Folder
from tokmill.formats.vocabularies import TOKENIZER_FILE, UNREADABLE_FILES

_HUB_OPTIONS = ("revision", "token", "cache_dir", "force_download", "local_files_only", "offline")
_USUAL_NAMES = {
    CONFIG_FILE: CONFIG_FILE,
    "merges.txt": "merges.txt",
    "vocab.json": "vocab.json",
    ".txt": "vocab.txt",
    ".tiktoken": "tiktoken.model",
    ".model": "spiece.model",
}


class _Chosen(Folder):
    """Files that the caller chose, each under its usual name, and behind them those of another folder."""

    def __init__(self, location: str, paths: dict[str, str], behind: Folder | None = None) -> None:
        super().__init__(location)
        self._paths, self._behind = paths, behind

    def __contains__(self, name: str) -> bool:
        return name in self._paths or (self._behind is not None and name in self._behind)

    def path(self, name: str) -> str:
        return self._paths[name] if name in self._paths or self._behind is None else self._behind.path(name)

    def names_in(self, subfolder: str) -> list[str]:
        return [] if self._behind is None else self._behind.names_in(subfolder)


def open_folder(name: str, options: dict[str, Any]) -> Folder:
    """Takes the options that say where the files are out of `options`."""
    paths = {}
    for key, usual in (
        ("tokenizer_file", TOKENIZER_FILE),
        ("merges_file", "merges.txt"),
        ("vocab_file", None),
    ):
        if (path := options.pop(key, None)) is not None:
            paths[usual or _usual_name(os.fspath(path))] = os.fspath(path)
    folder = _located(name, options)
    return _Chosen(folder.location, paths, folder) if paths else folder


def _located(name: str, options: dict[str, Any]) -> Folder:
    hub_options = {key: value for key in _HUB_OPTIONS if (value := options.pop(key, None)) is not None}
    if (token := options.pop("use_auth_token", None)) is not None:
        hub_options.setdefault("token", token)
    subfolder = os.fspath(options.pop("subfolder", None) or "").strip("/")
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        path = os.path.join(path, subfolder) if subfolder else path
        if not os.path.isdir(path):
            raise LoadError(f"{path}: there is no such folder")
        return Folder(path)
    if os.path.lexists(path):
        return _single_file(path)
    if name == "byt5":
        options.setdefault("tokenizer_class", "ByT5Tokenizer")
        return _Chosen(name, {})
    if name.startswith(("http://", "https://")):
        raise LoadError(f'{name}: give a model\'s name, such as "google-t5/t5-small", not its address')
    if not name or os.path.isabs(path) or name.startswith(".") or name.count("/") > 1:
        raise LoadError(f"{name or repr(name)}: there is no such folder or file")
    from tokmill.formats.hub import open_repository

    return open_repository(name, subfolder, **hub_options)


def _single_file(path: str) -> Folder:
    usual = _usual_name(path)
    if usual == CONFIG_FILE:
        return _Chosen(path, {usual: path}, Folder(os.path.dirname(path) or os.curdir))
    paths = {usual: path}
    if usual in ("vocab.json", "merges.txt"):
        # Each needs the other, which lies beside it under the same prefix.
        prefix = path.removesuffix(usual)
        paths = {name: prefix + name for name in ("vocab.json", "merges.txt")}
    return _Chosen(path, paths)


def _usual_name(path: str) -> str:
    name = os.path.basename(path)
    if name in UNREADABLE_FILES:
        return name
    return next((usual for ending, usual in _USUAL_NAMES.items() if name.endswith(ending)), TOKENIZER_FILE)
