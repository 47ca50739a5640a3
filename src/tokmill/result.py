"""What a call returns."""

from typing import TYPE_CHECKING, Any, Self

from tokmill.alignment import CharSpan, Encoding, TokenSpan
from tokmill.options import tensor_kind
from tokmill.samples import Samples, gather
from tokmill.tensors import from_values

if TYPE_CHECKING:
    from tokmill.engine.rows import Rows
    from tokmill.plan import Plan


class BatchEncoding(dict[str, Any]):
    """A dict of columns, which are attributes too. An integer key gives that row's `Encoding`.

    Alignment is computed when it is first asked for, from the texts and options of the call. Each method
    with two indexes takes the row first, and means row 0 when given only one.
    """

    __slots__ = ("__dict__", "_origin")
    # The call's plan, its samples or its one text, and its seed.
    _origin: "tuple[Plan, Samples | str, int]"

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"this result has no attribute or column {name!r}")

    def __missing__(self, key: Any) -> Encoding:
        if isinstance(key, str) or not hasattr(key, "__index__") or not self.is_fast:
            raise KeyError(key)
        return self._encoding(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Takes the alignment along, which is far smaller than the tokenizer that it would come from."""
        state = {name: value for name, value in vars(self).items() if name != "_rows"}
        return BatchEncoding, (dict(self),), state | {"_encodings": self.encodings}

    def copy(self) -> Self:
        copy = type(self)(self)
        vars(copy).update(vars(self))
        if hasattr(self, "_origin"):
            copy._origin = self._origin
        return copy

    __copy__ = copy

    def _repr_html_(self) -> str | None:
        from tokmill.inspection.page import notebook_view

        return notebook_view(self)

    @property
    def data(self) -> dict[str, Any]:
        return self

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
        return hasattr(self, "_origin") or vars(self).get("_encodings") is not None

    @property
    def encodings(self) -> list[Encoding] | None:
        return [self._encoding(row) for row in range(len(self._aligned()))] if self.is_fast else None

    @property
    def n_sequences(self) -> int | None:
        return self._encoding(0).n_sequences if self.is_fast and self._aligned() else None

    def tokens(self, batch_index: int = 0) -> list[str]:
        return list(self._encoding(batch_index).tokens)

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._column("sequence_ids", batch_index)

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._column("word_ids", batch_index)

    def token_to_sequence(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        encoding, index = self._locate(batch_or_token_index, token_index)
        return encoding.token_to_sequence(index)

    def token_to_word(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        encoding, index = self._locate(batch_or_token_index, token_index)
        return encoding.token_to_word(index)

    def token_to_chars(self, batch_or_token_index: int, token_index: int | None = None) -> CharSpan | None:
        encoding, index = self._locate(batch_or_token_index, token_index)
        return encoding.token_to_chars(index)

    def word_to_tokens(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> TokenSpan | None:
        encoding, index = self._locate(batch_or_word_index, word_index)
        return encoding.word_to_tokens(index, sequence_index)

    def word_to_chars(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> CharSpan | None:
        encoding, index = self._locate(batch_or_word_index, word_index)
        return encoding.word_to_chars(index, sequence_index)

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        encoding, index = self._locate(batch_or_char_index, char_index)
        return encoding.char_to_token(index, sequence_index)

    def char_to_word(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        encoding, index = self._locate(batch_or_char_index, char_index)
        return encoding.char_to_word(index, sequence_index)

    def _locate(self, row_or_index: int, index: int | None) -> tuple[Encoding, int]:
        return (self._encoding(0), row_or_index) if index is None else (self._encoding(row_or_index), index)

    def _aligned(self) -> list[Encoding | None]:
        """A place for each row's Encoding."""
        if not self.is_fast:
            raise ValueError("this result has no alignment, because it did not come from encoding a text")
        if "_encodings" not in vars(self):
            plan, samples, seed = self._origin
            samples = gather(samples, None, False) if isinstance(samples, str) else samples
            self._rows: Rows = plan.rows(samples, seed, aligned=True)
            self._encodings: list[Encoding | None] = [None] * self._rows.count
        return self._encodings

    def _encoding(self, row: int) -> Encoding:
        encodings = self._aligned()
        encoding = encodings[row]
        if encoding is None:
            padding = self._origin[0].choices.padding
            encoding = Encoding.of_row(self._rows, row % len(encodings), padding.token if padding else None)
            encodings[row] = encoding
        return encoding

    def _column(self, name: str, row: int) -> list[int | None]:
        """Builds no more than this one list."""
        encodings = self._aligned()
        if encodings[row] is not None:
            return list(getattr(encodings[row], name))
        row %= len(encodings)
        return self._rows.lists(name, row, row + 1)[0]
