# cython: infer_types=True
"""Decoding one id at a time."""

from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8Stateful
from cython.cimports.libc.string import memmove
from cython.cimports.tokmill.engine.buffer import Memory, append
from cython.cimports.tokmill.engine.decoding.edits import Edit
from cython.cimports.tokmill.engine.decoding.table import ORDINARY, Entry, Table
from cython.cimports.tokmill.engine.intrinsics import prefetch
from cython.cimports.tokmill.engine.layout import BytePtr

from tokmill.engine.decoding.chain import TokenRun


@cython.final
@cython.cclass
class Stream:
    """Text as a model generates it. The results of `step` and `finish` join to what `decode` gives.

    Only what a later id can still change is held back, such as half a character. A decoder that runs
    a regular expression on the fused text can change any of it, so there `finish` returns all the text.
    A stream belongs to one sequence; open one for each.
    """

    table: Table
    texts: list
    skip_special: cython.bint
    # Set where the table's pieces do not apply.
    run: Any
    # None where the joined text has no edits.
    edits: Edit

    # Whether the table has given the first token's piece.
    started: cython.bint
    finished: cython.bint
    # How the newest token ends if another follows, and if none does.
    ending: bytes
    final_ending: bytes
    # Between steps, the bytes of an unfinished character.
    unread: Memory
    # The end of the prompt's text that is still held back. The caller has it already.
    shown: str

    def __init__(self, chain: Any, table: Any, skip_special: bool, clean_up: bool) -> None:
        self.table, self.skip_special = table, skip_special
        self.run = None if chain.is_local else TokenRun(chain)
        self.edits = chain.text_edits(clean_up) if chain.text_steps or clean_up else None
        self.ending = self.final_ending = b""
        self.unread, self.shown = Memory(), ""
        self.texts = self.table.kept_texts()

    def _skip_prompt(self, ids: Iterable[int], text: str) -> None:
        spelt: bytes = b"".join([self.spell(token_id) for token_id in ids])
        self.shown = text[len(self.read(spelt, False)) :]

    @cython.binding(False)
    def step(self, token_id: Any, /) -> str:
        """Takes the next id and returns the text that is now final, which may be empty."""
        if self.finished:
            raise ValueError("this stream is finished; open a new one with stream()")
        if not self.started or self.table.marks_last:
            return self.read(self.spell(token_id), False)
        index: cython.Py_ssize_t = token_id
        is_kept: cython.bint = not self.unread.buffer.size and 0 <= index < len(self.texts)
        text = None
        if is_kept:
            prefetch(self.table.entries + index)
            text = self.texts[index]
        if text is None:
            if not self.table.has_text(index, self.skip_special):
                return ""
            entry: Entry = self.table.entries[index]
            text = self.decoded(cython.cast(BytePtr, self.table.pieces) + entry.start, entry.size, False)
            if is_kept and not self.unread.buffer.size and self.table.kinds[index] == ORDINARY:
                self.texts[index] = text
        return self.edited(cython.cast(str, text), False)

    def finish(self) -> str:
        """Ends the stream and returns the text that was held back."""
        if self.finished:
            return ""
        self.finished = True
        return self.read(self.final_ending if self.run is None else self.run.feed([], True), True)

    @cython.cfunc
    def spell(self, token_id: Any) -> bytes:
        if self.run is not None:
            return self.run.feed(self.table.tokens_of([token_id], self.skip_special), False)
        index: cython.Py_ssize_t = token_id
        if not self.table.has_text(index, self.skip_special):
            return b""
        first: cython.bint = not self.started
        self.started = True
        piece: bytes = self.table.piece(index, first, False)
        if not self.table.marks_last:
            return piece
        last_piece: bytes = self.table.piece(index, first, True)
        common: cython.Py_ssize_t = 0
        while common < min(len(piece), len(last_piece)) and piece[common] == last_piece[common]:
            common += 1
        spelt: bytes = self.ending + piece[:common]
        self.ending, self.final_ending = piece[common:], last_piece[common:]
        return spelt

    @cython.cfunc
    def read(self, spelt: bytes, final: cython.bint) -> str:
        return self.edited(self.decoded(spelt, len(spelt), final), final)

    @cython.cfunc
    def decoded(self, spelt: BytePtr, size: cython.Py_ssize_t, final: cython.bint) -> str:
        """The characters that these bytes finish."""
        unread = cython.address(self.unread.buffer)
        append(unread, spelt, size)
        used: cython.Py_ssize_t = unread.size
        text: str = PyUnicode_DecodeUTF8Stateful(
            cython.cast(cython.p_char, unread.data),
            used,
            self.table.errors,
            cython.NULL if final else cython.address(used),
        )
        unread.size -= used
        memmove(unread.data, unread.data + used, unread.size)
        return text

    @cython.cfunc
    @cython.inline
    def edited(self, text: str, final: cython.bint) -> str:
        if self.edits is not None:
            text = self.edits.feed(text, final)
        return self.without_prompt(text) if self.shown else text

    @cython.cfunc
    def without_prompt(self, text: str) -> str:
        """Drops the prompt's own characters, among which clean-up may since have removed spaces."""
        while text and self.shown:
            if text[0] == self.shown[0]:
                text, self.shown = text[1:], self.shown[1:]
            else:
                self.shown = self.shown[1:] if self.shown[0] == " " else ""
        return text
