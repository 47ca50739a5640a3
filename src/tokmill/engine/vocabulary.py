"""Tokens by id and ids by token, for the model and the added tokens together."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from tokmill.engine.lists import untrack_entries
from tokmill.spec import Pipeline
from tokmill.spec.models import Bytes, Unigram


class Vocabulary:
    """Free to construct: each table is built on first use. An added token hides the model's entry.

    `normalize` is the pipeline's normalizer. An added token that is matched after normalization stands
    for its normalized text, such as "▁word" for "word", so that text is its token. An `earlier`
    vocabulary has the same model.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        normalize: Callable[[str], str] | None = None,
        earlier: "Vocabulary | None" = None,
    ) -> None:
        self._model = pipeline.model
        self._added = pipeline.added_tokens
        self._normalize = normalize
        self._piece_index: Any = None if earlier is None else earlier._piece_index

    def id_of(self, token: str) -> int | None:
        token_id = self._added_ids.get(token)
        return self.model_ids.get(token) if token_id is None else token_id

    def model_ids_of(self, tokens: Iterable[str]) -> dict[str, int]:
        """The part of `model_ids` for these tokens, without the cost of building it."""
        if self._piece_index is None and isinstance(self._model, Unigram):
            from tokmill.engine.piece_index import PieceIndex

            self._piece_index = PieceIndex(self._model.vocab)
        find = (self._piece_index or self.model_ids).get
        return {token: token_id for token in tokens if (token_id := find(token)) is not None}

    def token_of(self, token_id: int) -> str | None:
        tokens = self.tokens
        return tokens[token_id] if 0 <= token_id < len(tokens) else None

    def as_dict(self) -> dict[str, int]:
        return self.model_ids | self._added_ids

    @property
    def model_size(self) -> int:
        """The number of tokens without the added ones."""
        return 256 if isinstance(self._model, Bytes) else len(self._model.vocab)

    def __len__(self) -> int:
        return self._size

    @cached_property
    def id_bound(self) -> int:
        """The largest id plus one. It exceeds the length where ids have gaps."""
        if isinstance(self._model, Unigram):
            largest = self.model_size - 1
        elif isinstance(self._model, Bytes):
            largest = self._model.offset + 255
        else:
            largest = max(self._model.vocab.values(), default=-1)
        return max(largest, max(self._added, default=-1)) + 1

    @cached_property
    def model_ids(self) -> dict[str, int]:
        """Ids by token without the added ones. Shared: do not change it."""
        if isinstance(self._model, Unigram):
            return {token: token_id for token_id, (token, _) in enumerate(self._model.vocab)}
        if isinstance(self._model, Bytes):
            return {chr(byte): byte + self._model.offset for byte in range(256)}
        return self._model.vocab

    @cached_property
    def tokens(self) -> list[str | None]:
        """Tokens by id, with None in the gaps. Shared: do not change it."""
        tokens: list[str | None] = [None] * self.id_bound
        if isinstance(self._model, Unigram):
            tokens[: self.model_size] = [token for token, _ in self._model.vocab]
        else:
            for token, token_id in self.model_ids.items():
                tokens[token_id] = token
        for token_id, added in self._added.items():
            normalize = self._normalize if added.normalized else None
            tokens[token_id] = normalize(added.content) if normalize else added.content
        untrack_entries(tokens)
        return tokens

    @cached_property
    def _added_ids(self) -> dict[str, int]:
        return {added.content: token_id for token_id, added in self._added.items()}

    @cached_property
    def _size(self) -> int:
        return self.model_size + sum(not self._is_in_model(*entry) for entry in self._added_ids.items())

    def _is_in_model(self, token: str, token_id: int) -> bool:
        if isinstance(self._model, Unigram):
            # An added token that the model has keeps the model's id, so no search is needed.
            return token_id < self.model_size and self._model.vocab[token_id][0] == token
        return token in self.model_ids
