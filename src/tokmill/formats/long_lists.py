"""Searches a Unigram's pieces, of which there may be hundreds of thousands."""

from typing import Any

import cython
from cython.cimports.tokmill.formats.long_lists import PyUnicode_ReadChar


def piece_ids(pieces: list, wanted: set) -> dict[str, int]:
    """The last place of each wanted text among a Unigram's pieces. Their first letters rule out most."""
    begins_one: cython.uchar[256] = [0] * 256
    for text in wanted:
        begins_one[_initial(text)] = 1
    ids = {}
    id: cython.Py_ssize_t
    for id, piece in enumerate(pieces):
        if begins_one[_initial(piece[0])] and piece[0] in wanted:
            ids[piece[0]] = id
    return ids


@cython.cfunc
@cython.inline
def _initial(text: Any) -> cython.uchar:
    return PyUnicode_ReadChar(text, 0) & 0xFF if len(text) else 0
