"""What a call returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, overload

from tokmill.options import tensor_kind
from tokmill.samples import Samples, gather
from tokmill.tensors import from_values

if TYPE_CHECKING:
    from tokmill.alignment import CharSpan, Encoding, TokenSpan
    from tokmill.plan import Plan

_column = dict.__getitem__


class BatchEncoding(dict[str, Any]):
    """A dict of columns, which are attributes too. An integer key gives that row's `Encoding`.

    Alignment is computed when it is first asked for, from the texts and options of the call. Each method
    with two indexes takes the row first, and means row 0 when given only one.
    """

    __slots__ = ("__dict__", "_origin")
    # The call's plan, its samples or its one text, and its seed.
    _origin: tuple[Plan, Samples | str, int]
    _encodings: list[Encoding]

    def __init__(
        self,
        data: Any = None,
        encoding: Any = None,
        tensor_type: Any = None,
        prepend_batch_axis: bool = False,
        n_sequences: int | None = None,
    ) -> None:
        """Takes transformers' arguments. `n_sequences` follows from `encoding`."""
        if data is not None:
            self.update(data)
        if encoding is not None:
            self._encodings = encoding if isinstance(encoding, list) else [encoding]
        if tensor_type is not None:
            self.convert_to_tensors(tensor_type, prepend_batch_axis)

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return _column(self, name)
        if name == "_encodings":
            # Not a cached_property, whose one lock would make all threads align in turn.
            return vars(self).setdefault(name, self._align())
        raise AttributeError(f"this result has no attribute or column {name!r}")

    @overload
    def __getitem__(self, key: int) -> Encoding: ...
    @overload
    def __getitem__(self, key: str | slice) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return _column(self, key)
        if self.is_fast:
            return self._encodings[key]
        if isinstance(key, slice):
            return {name: column[key] for name, column in self.items()}
        raise KeyError(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Takes the alignment along, which is far smaller than the tokenizer that it would come from."""
        return BatchEncoding, (dict(self), self.encodings), vars(self)

    def copy(self) -> Self:
        copy = type(self)(self)
        vars(copy).update(vars(self))
        if hasattr(self, "_origin"):
            copy._origin = self._origin
        return copy

    __copy__ = copy

    def _repr_html_(self) -> str | None:
        from tokmill.inspection.page import notebook_view

        # A result that was pickled has left its engine behind.
        return notebook_view(self, self._origin[0].engine if hasattr(self, "_origin") else None)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Shares the alignment, which never changes."""
        from copy import deepcopy

        copy = memo[id(self)] = self.copy()
        copy.update(deepcopy(dict(self), memo))
        return copy

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, Mapping):
            return NotImplemented
        copy = self.copy()
        copy.update(other)
        return copy

    @property
    def data(self) -> dict[str, Any]:
        return self

    @data.setter
    def data(self, columns: Mapping[str, Any]) -> None:
        columns = dict(columns)
        self.clear()
        self.update(columns)

    def to(self, device: Any, *, non_blocking: bool = False) -> Self:
        """Moves the tensors. A dtype is ignored, since ids must stay whole numbers."""
        if type(device).__name__ != "dtype":
            for name, value in self.items():
                if hasattr(value, "to"):
                    self[name] = value.to(device=device, non_blocking=non_blocking)
        return self

    def convert_to_tensors(self, tensor_type: Any = None, prepend_batch_axis: bool = False) -> Self:
        if kind := tensor_kind(tensor_type):
            for name, value in self.items():
                self[name] = from_values(name, [value] if prepend_batch_axis else value, kind)
        return self

    @property
    def is_fast(self) -> bool:
        """Whether there is alignment. A result of `pad` has none."""
        return hasattr(self, "_origin") or "_encodings" in vars(self)

    @property
    def encodings(self) -> list[Encoding] | None:
        return self._encodings if self.is_fast else None

    @property
    def n_sequences(self) -> int | None:
        return self._encodings[0].n_sequences if self.encodings else None

    def tokens(self, batch_index: int = 0) -> list[str]:
        return self._encodings[batch_index].tokens

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._encodings[batch_index].sequence_ids

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._encodings[batch_index].word_ids

    def token_to_sequence(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        if token_index is None:
            return self._encodings[0].token_to_sequence(batch_or_token_index)
        return self._encodings[batch_or_token_index].token_to_sequence(token_index)

    def token_to_word(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        if token_index is None:
            return self._encodings[0].token_to_word(batch_or_token_index)
        return self._encodings[batch_or_token_index].token_to_word(token_index)

    def token_to_chars(self, batch_or_token_index: int, token_index: int | None = None) -> CharSpan | None:
        if token_index is None:
            return self._encodings[0].token_to_chars(batch_or_token_index)
        return self._encodings[batch_or_token_index].token_to_chars(token_index)

    def word_to_tokens(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> TokenSpan | None:
        if word_index is None:
            return self._encodings[0].word_to_tokens(batch_or_word_index, sequence_index)
        return self._encodings[batch_or_word_index].word_to_tokens(word_index, sequence_index)

    def word_to_chars(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> CharSpan | None:
        if word_index is None:
            return self._encodings[0].word_to_chars(batch_or_word_index, sequence_index)
        return self._encodings[batch_or_word_index].word_to_chars(word_index, sequence_index)

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        if char_index is None:
            return self._encodings[0].char_to_token(batch_or_char_index, sequence_index)
        return self._encodings[batch_or_char_index].char_to_token(char_index, sequence_index)

    def char_to_word(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        if char_index is None:
            return self._encodings[0].char_to_word(batch_or_char_index, sequence_index)
        return self._encodings[batch_or_char_index].char_to_word(char_index, sequence_index)

    def _align(self) -> list[Encoding]:
        from tokmill.alignment import Encoding

        if not self.is_fast:
            raise ValueError("this result has no alignment, because it did not come from encoding a text")
        plan, samples, seed = self._origin
        samples = gather(samples, None, False) if isinstance(samples, str) else samples
        rows = plan.rows(samples, seed, aligned=True)
        pad_token = plan.choices.padding.token if plan.choices.padding else None
        return [Encoding(rows, index, pad_token, rows.text_count) for index in range(rows.count)]
