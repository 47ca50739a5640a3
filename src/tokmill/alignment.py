"""How the tokens of one row relate to the words and characters of its texts."""

from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

if TYPE_CHECKING:
    from tokmill.engine.rows import Rows


class CharSpan(NamedTuple):
    start: int
    end: int


class TokenSpan(NamedTuple):
    start: int
    end: int


class Encoding(Struct, frozen=True):
    """One row, with the names that `tokenizers.Encoding` has. A special token or padding belongs to no text."""

    ids: list[int]
    type_ids: list[int]
    attention_mask: list[int]
    special_tokens_mask: list[int]
    offsets: list[tuple[int, int]]
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    tokens: list[str]
    n_sequences: int

    @classmethod
    def of_row(cls, rows: "Rows", index: int, pad_token: str | None) -> "Encoding":
        names = "input_ids", "token_type_ids", "attention_mask", "special_tokens_mask", "offset_mapping"
        columns = [rows.lists(name, index, index + 1)[0] for name in (*names, "word_ids", "sequence_ids")]
        return cls(*columns, rows.tokens(index, pad_token), rows.text_count)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.ids)

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if -len(self) <= token_index < len(self) else None

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self.word_ids[token_index]

    def token_to_chars(self, token_index: int) -> CharSpan | None:
        return None if self.token_to_sequence(token_index) is None else CharSpan(*self.offsets[token_index])

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> TokenSpan | None:
        wanted = sequence_index, word_index
        owners = zip(self.sequence_ids, self.word_ids, strict=True)
        places = [index for index, owner in enumerate(owners) if owner == wanted]
        return TokenSpan(places[0], places[-1] + 1) if places else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> CharSpan | None:
        span = self.word_to_tokens(word_index, sequence_index)
        return span and CharSpan(self.offsets[span.start][0], self.offsets[span.end - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        for index, (start, end) in enumerate(self.offsets):
            if start <= char_pos < end and self.sequence_ids[index] == sequence_index:
                return index
        return None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token_index = self.char_to_token(char_pos, sequence_index)
        return None if token_index is None else self.word_ids[token_index]
