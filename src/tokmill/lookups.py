# cython: infer_types=True
"""Looks up each id or token of a list, an array or a tensor."""

from typing import Any

import cython


def plain_ids(ids: Any) -> list[int]:
    """A list may hold tensors too, which do not hash as their values."""
    return [id if type(id) is int else int(id) for id in (ids.tolist() if hasattr(ids, "tolist") else ids)]


def tokens_of(ids: Any, tokens: list, skipped: frozenset) -> list:
    """An id with no token gives None."""
    found = []
    for id in plain_ids(ids):
        if not (skipped and id in skipped):
            index: cython.Py_ssize_t = id
            found.append(tokens[index] if 0 <= index < len(tokens) else None)
    return found


def mask_of(ids: Any, wanted: frozenset) -> list[int]:
    return [1 if id in wanted else 0 for id in plain_ids(ids)]


def ids_of(tokens: Any, table: dict, id_of_stranger: Any) -> list:
    return [id_of_stranger(token) if (id := table.get(token)) is None else id for token in tokens]
