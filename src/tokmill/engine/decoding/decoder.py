"""The decoding side of a tokenizer."""

from collections.abc import Iterable
from functools import cached_property

from tokmill.engine.decoding.chain import Chain
from tokmill.engine.decoding.edits import Edits
from tokmill.engine.decoding.spelling import BytePieces, is_byte_piece
from tokmill.engine.decoding.stream import Stream
from tokmill.engine.decoding.table import Table
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import Pipeline, decoders


class Decoder:
    """Free to construct: its tables are built on first use, and never change after that.

    Ids may be any iterable of integers; lists, tuples and arrays are read in place. An id with no token
    is skipped, as is -100. `clean_up` is transformers' `clean_up_tokenization_spaces`.
    """

    def __init__(self, pipeline: Pipeline, vocabulary: Vocabulary) -> None:
        self._pipeline = pipeline
        self._vocabulary = vocabulary

    def decode(self, ids: Iterable[int], skip_special: bool, clean_up: bool) -> str:
        if self._table_suffices[bool(clean_up)]:
            return self._table.decode(ids, skip_special, clean_up)
        if self._chain.is_local:
            text = self._table.decode(ids, skip_special, False)
        else:
            text = self._chain.join(self._table.tokens_of(ids, skip_special))
        return self._text_edits[bool(clean_up)].apply(text)

    def decode_rows(self, rows: Iterable[Iterable[int]], skip_special: bool, clean_up: bool) -> list[str]:
        if self._table_suffices[bool(clean_up)]:
            return self._table.decode_rows(rows, skip_special, clean_up)
        return [self.decode(ids, skip_special, clean_up) for ids in rows]

    def decode_tokens(self, tokens: Iterable[str]) -> str:
        return self._text_edits[False].apply(self._chain.join(list(tokens)))

    def token_bytes(self, token_id: int) -> bytes:
        """What the id adds in the middle of a text: any leading space, and perhaps part of a character."""
        if not self._table.has_text(token_id, False):
            return b""
        chain, token = self._chain, self._vocabulary.token_of(token_id) or ""
        if is_byte_piece(token) and decoders.ByteFallback() in chain.token_steps:
            return BytePieces().spell(token)
        piece = self._table.piece(token_id, False, False)
        for step in chain.text_steps:
            if isinstance(step, decoders.Replace) and step.pattern.string:
                piece = piece.replace(step.pattern.string.encode(), step.content.encode())
        return piece

    def stream(self, prompt_ids: Iterable[int], skip_special: bool, clean_up: bool) -> Stream:
        """A stream of the text that follows the prompt's."""
        stream = Stream(self._chain, self._table, bool(skip_special), bool(clean_up))
        if prompt := list(prompt_ids):
            stream._skip_prompt(prompt, self.decode(prompt, skip_special, clean_up))
        return stream

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self._pipeline, self._vocabulary)

    @cached_property
    def _table(self) -> Table:
        special_ids = [token_id for token_id, added in self._pipeline.added_tokens.items() if added.special]
        return Table(self._vocabulary.tokens, special_ids, self._chain)

    @cached_property
    def _text_edits(self) -> tuple[Edits, Edits]:
        """Without clean-up, and with it."""
        return self._chain.text_edits(False), self._chain.text_edits(True)

    @cached_property
    def _table_suffices(self) -> tuple[bool, bool]:
        """Without clean-up, and with it. The table cleans up bytes, before invalid ones could be dropped."""
        suffices = self._chain.is_local and not self._chain.text_steps
        return suffices, suffices and self._pipeline.decoders is not None
