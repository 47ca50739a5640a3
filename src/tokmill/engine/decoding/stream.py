"""Decoding one id at a time."""

from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8Stateful

from tokmill.engine.decoding.chain import TokenRun


@cython.final
@cython.cclass
class Stream:
    """Text as a model generates it. The results of `step` and `finish` join to what `decode` gives.

    Only what a later id can still change is held back, such as half a character. A stream belongs to
    one sequence; open one for each.
    """

    table: Any
    skip_special: Any
    # Set where the table's pieces do not apply.
    run: Any
    marks_last: cython.bint
    errors: bytes
    # None where the joined text has no edits.
    feed_edits: Any

    started: cython.bint
    finished: cython.bint
    # How the newest token ends if another follows, and if none does.
    ending: bytes
    final_ending: bytes
    unfinished_character: bytes
    # The end of the prompt's text that is still held back. The caller has it already.
    shown: str

    def __init__(self, chain: Any, table: Any, skip_special: bool, clean_up: bool) -> None:
        self.table, self.skip_special = table, skip_special
        self.run = None if chain.is_local else TokenRun(chain)
        self.marks_last = chain.marks_last
        self.errors = chain.spelling.errors.encode()
        self.feed_edits = chain.text_edits(clean_up).feed if chain.text_steps or clean_up else None
        self.ending = self.final_ending = self.unfinished_character = b""
        self.shown = ""

    def _skip_prompt(self, ids: Iterable[int], text: str) -> None:
        spelt: bytes = b"".join([self.spell(token_id) for token_id in ids])
        self.shown = text[len(self.read(spelt, False)) :]

    def step(self, token_id: Any) -> str:
        """Takes the next id and returns the text that is now final, which may be empty."""
        if self.finished:
            raise ValueError("this stream is finished; open a new one with stream()")
        return self.read(self.spell(token_id), False)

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
        if not self.table.has_text(token_id, self.skip_special):
            return b""
        first: cython.bint = not self.started
        self.started = True
        piece: bytes = self.table.piece(token_id, first, False)
        if not self.marks_last:
            return piece
        last_piece: bytes = self.table.piece(token_id, first, True)
        common: cython.Py_ssize_t = 0
        while common < min(len(piece), len(last_piece)) and piece[common] == last_piece[common]:
            common += 1
        spelt: bytes = self.ending + piece[:common]
        self.ending, self.final_ending = piece[common:], last_piece[common:]
        return spelt

    @cython.cfunc
    def read(self, spelt: bytes, final: cython.bint) -> str:
        if self.unfinished_character:
            spelt = self.unfinished_character + spelt
        used: cython.Py_ssize_t = len(spelt)
        text: str = PyUnicode_DecodeUTF8Stateful(
            spelt, len(spelt), self.errors, cython.NULL if final else cython.address(used)
        )
        self.unfinished_character = spelt[used:]
        if self.feed_edits is not None:
            text = self.feed_edits(text, final)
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
