"""The little of a `tokenizers.Tokenizer` that other libraries read through `backend_tokenizer`."""

from typing import TYPE_CHECKING, NamedTuple

from tokmill.formats.tokenizer_json import component_json, serialize
from tokmill.spec.decoders import Decoder
from tokmill.spec.models import Model

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer


class _Decoder(NamedTuple):
    steps: tuple[Decoder, ...]

    def __getstate__(self) -> bytes:
        """Stop strings are matched by bytes if this JSON names ByteLevel or ByteFallback."""
        return component_json(self.steps)


class Backend:
    """Read-only, so that code which would swap a stage fails instead of having no effect."""

    __slots__ = ("_pipeline",)

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self._pipeline = tokenizer.pipeline

    @property
    def model(self) -> Model:
        """The token-classification pipeline joins subwords by its `continuing_subword_prefix`."""
        return self._pipeline.model

    @property
    def decoder(self) -> _Decoder | None:
        return None if self._pipeline.decoders is None else _Decoder(self._pipeline.decoders)

    def to_str(self) -> str:
        """The text of tokenizer.json."""
        return serialize(self._pipeline).decode()
