"""Reads a tokenizer's files, and says what is wrong with those that are not what their names promise."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from tokmill.engine.collector import collector_paused
from tokmill.errors import LoadError

SIZE_LIMIT = 512 << 20
DEPTH_LIMIT = 64
TEMPLATE_FILE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
TOO_DEEP = f"it is nested more than {DEPTH_LIMIT} levels deep"
FETCH_AGAIN = "Download or copy the file again"


class Folder:
    """The files of one tokenizer. `path` may have to fetch one, so ask only for those that will be read."""

    def __init__(self, location: str) -> None:
        self.location = location

    def __contains__(self, name: str) -> bool:
        # A dangling link counts: passing over it would load a different tokenizer.
        return os.path.lexists(os.path.join(self.location, name))

    def path(self, name: str) -> str:
        return os.path.join(self.location, name)

    def names_in(self, subfolder: str) -> list[str]:
        path = os.path.join(self.location, subfolder)
        return sorted(os.listdir(path)) if os.path.isdir(path) else []


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turns a complaint about some data into a `LoadError` that names its file."""
    try:
        yield
    except LoadError:
        raise
    except (ValueError, msgspec.DecodeError) as error:
        raise LoadError(f"{path}: {error}") from None
    except RecursionError:
        raise LoadError(f"{path}: {TOO_DEEP}") from None


def read_bytes(path: str) -> bytes:
    try:
        size = os.stat(path).st_size
        if size > SIZE_LIMIT:
            raise LoadError(f"{path}: it has {size:,} bytes, and the limit is {SIZE_LIMIT >> 20} MiB")
        if not os.path.isfile(path):
            raise LoadError(f"{path}: it is not a regular file")
        with open(path, "rb") as file:
            data = file.read().removeprefix(BOM_UTF8)
    except LoadError:
        raise
    except OSError as error:
        raise LoadError(f"{path}: it cannot be read: {error.strerror}") from None
    head = data[:200].lstrip().lower()
    if head.startswith(b"version https://git-lfs"):
        raise LoadError(f"{path}: it is a Git LFS pointer, not the file itself. Run `git lfs pull`")
    if head.startswith((b"<!doctype html", b"<html")) and not path.endswith(".jinja"):
        raise LoadError(f"{path}: it is an HTML page, not a tokenizer file. Download the raw file")
    if not head and not data.strip() and not path.endswith(".jinja"):
        raise LoadError(f"{path}: the file is empty. {FETCH_AGAIN}")
    return data


def read_text(path: str) -> str:
    with blaming(path):
        text = _text(read_bytes(path))
    # Where lines end in a line feed, a lone carriage return is part of a token.
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def read_json(path: str, shape: Any = dict[str, Any]) -> Any:
    with blaming(path):
        value = parse_json(read_bytes(path), shape)
        if shape == dict[str, Any]:
            check_depth(value)
        return value


def parse_json(data: bytes, shape: Any) -> Any:
    try:
        with collector_paused():
            return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeError):
        pass
    # Python's parser gives a fault's line, and takes the Infinity and NaN that it writes into configs.
    import json

    text = _text(data)
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        if not text.rstrip().endswith("}") and text.lstrip().startswith("{") and error.msg != "Extra data":
            raise ValueError(f"the JSON is cut short at {place}. {FETCH_AGAIN}") from None
        raise ValueError(f"it is not valid JSON at {place}: {error.msg}") from None
    json.dumps(value, ensure_ascii=False).encode()  # Refuses lone surrogates.
    return msgspec.convert(value, shape)


def check_depth(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > DEPTH_LIMIT:
            raise ValueError(TOO_DEEP)
        for child in value.values() if isinstance(value, dict) else value:
            if isinstance(child, dict | list):
                check_depth(child, depth + 1)


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise ValueError(f"it is cut short inside a character. {FETCH_AGAIN}") from None
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8. Save the file as UTF-8") from None
