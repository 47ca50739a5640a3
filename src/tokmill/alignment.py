# cython: infer_types=True
"""How the tokens of one row relate to the words and characters of its texts."""

from typing import Any, NamedTuple

import cython
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.layout import Size
from msgspec import msgpack

from tokmill.engine.rows import COLUMNS as ROW_COLUMNS

# Where a token comes from. A special token or padding has -1 for its word and its sequence.
Place = cython.struct(start=Size, end=Size, word=Size, sequence=Size)

COLUMNS = (*[name for name in ROW_COLUMNS if name != "place"], "tokens")


class CharSpan(NamedTuple):
    start: int
    end: int


class TokenSpan(NamedTuple):
    start: int
    end: int


# Makes a named tuple without running its constructor, which is Python code.
_make = cython.declare(object, tuple.__new__)


@cython.final
@cython.cclass
class Encoding:
    """One row, with the names that `tokenizers.Encoding` has. A special token or padding is in no text.

    Each column is read from the aligned `rows` when it is first needed. After pickling, `rows` is a dict
    of packed columns, since thousands of tuples and strings are slow to pickle and seldom read.
    """

    rows: Any
    index: Size
    pad_token: object
    columns: dict
    memory: Memory
    count: Size
    n_sequences = cython.declare(object, visibility="readonly")

    def __init__(self, rows: Any, index: int, pad_token: Any, n_sequences: int) -> None:
        self.rows, self.index, self.pad_token = rows, index, pad_token
        self.n_sequences, self.columns = n_sequences, {}

    def __reduce__(self) -> tuple:
        packed = {name: msgpack.encode(self.read(name)) for name in COLUMNS}
        return Encoding, (packed, 0, None, self.n_sequences)

    def __len__(self) -> int:
        return len(self.column("input_ids"))

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)}, n_sequences={self.n_sequences})"

    @cython.cfunc
    def read(self, name: str) -> list:
        if isinstance(self.rows, dict):
            column = msgpack.decode(self.rows[name])
            return list(map(tuple, column)) if name == "offset_mapping" else column
        if name == "tokens":
            return self.rows.tokens(self.index, self.pad_token)
        return self.rows.cells(name, self.index)

    @cython.cfunc
    def column(self, name: str) -> list:
        if name not in self.columns:
            self.columns[name] = self.read(name)
        return self.columns[name]

    @property
    def ids(self) -> list[int]:
        return list(self.column("input_ids"))

    @property
    def type_ids(self) -> list[int]:
        return list(self.column("token_type_ids"))

    @property
    def attention_mask(self) -> list[int]:
        return list(self.column("attention_mask"))

    @property
    def special_tokens_mask(self) -> list[int]:
        return list(self.column("special_tokens_mask"))

    @property
    def offsets(self) -> list[tuple[int, int]]:
        return list(self.column("offset_mapping"))

    @property
    def word_ids(self) -> list[int | None]:
        return list(self.column("word_ids"))

    @property
    def words(self) -> list[int | None]:
        return self.word_ids

    @property
    def sequence_ids(self) -> list[int | None]:
        return list(self.column("sequence_ids"))

    @property
    def tokens(self) -> list[str]:
        return list(self.column("tokens"))

    @cython.cfunc
    def places(self) -> cython.pointer[Place]:
        if self.memory is None:
            offsets, words = self.column("offset_mapping"), self.column("word_ids")
            memory: Memory = Memory((len(offsets) + 1) * cython.sizeof(Place))
            places = cython.cast(cython.pointer[Place], memory.buffer.data)
            index: Size
            for index, sequence in enumerate(self.column("sequence_ids")):
                places[index].start, places[index].end = offsets[index]
                places[index].word = -1 if sequence is None else words[index]
                places[index].sequence = -1 if sequence is None else sequence
            # Another thread may have been quicker, and be reading its own.
            if self.memory is None:
                self.count, self.memory = len(offsets), memory
        return cython.cast(cython.pointer[Place], self.memory.buffer.data)

    @cython.cfunc
    def place_of(self, token: Size) -> cython.pointer[Place]:
        """NULL where there is no such token, or it is in no text."""
        places = self.places()
        if token < 0:
            token += self.count
        if 0 <= token < self.count and places[token].sequence >= 0:
            return places + token
        return cython.NULL

    def token_to_sequence(self, token_index: Size) -> int | None:
        place = self.place_of(token_index)
        return place.sequence if place else None

    def token_to_word(self, token_index: Size) -> int | None:
        place = self.place_of(token_index)
        return place.word if place else None

    def token_to_chars(self, token_index: Size) -> Any:
        place = self.place_of(token_index)
        return _make(CharSpan, (place.start, place.end)) if place else None

    def word_to_tokens(self, word_index: Size, sequence_index: Size = 0) -> Any:
        places = self.places()
        start: Size = 0
        while start < self.count and not _is_in_word(places + start, word_index, sequence_index):
            start += 1
        end = start
        while end < self.count and _is_in_word(places + end, word_index, sequence_index):
            end += 1
        return _make(TokenSpan, (start, end)) if start < end else None

    def word_to_chars(self, word_index: Size, sequence_index: Size = 0) -> Any:
        span = self.word_to_tokens(word_index, sequence_index)
        if span is None:
            return None
        return _make(CharSpan, (self.place_of(span[0]).start, self.place_of(span[1] - 1).end))

    def char_to_token(self, char_pos: Size, sequence_index: Size = 0) -> int | None:
        places = self.places()
        index: Size
        for index in range(self.count):
            if (
                places[index].start <= char_pos < places[index].end
                and places[index].sequence == sequence_index
            ):
                return index
        return None

    def char_to_word(self, char_pos: Size, sequence_index: Size = 0) -> int | None:
        token_index = self.char_to_token(char_pos, sequence_index)
        return None if token_index is None else self.token_to_word(token_index)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_in_word(place: cython.pointer[Place], word: Size, sequence: Size) -> cython.bint:
    return place.word == word and place.sequence == sequence >= 0
