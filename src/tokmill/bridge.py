"""A Tokenizer for code that checks `isinstance(tokenizer, PreTrainedTokenizerBase)`."""

import copy
from typing import TYPE_CHECKING, Any

try:
    from transformers import PreTrainedTokenizerBase
except ImportError as error:
    raise ImportError("as_transformers() needs transformers: pip install 'tokmill[transformers]'") from error

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer


class TransformersTokenizer(PreTrainedTokenizerBase):
    """A view of a Tokenizer: a change made through either shows in both.

    It holds the Tokenizer rather than inheriting from it, because datasets fingerprints a transformers
    tokenizer by its `__dict__` alone. That way the fingerprint is the Tokenizer's pickle, which has all that
    affects results and no cache.
    """

    def __init__(self, tokenizer: "Tokenizer") -> None:
        vars(self)["_viewed"] = tokenizer

    def __getattribute__(self, name: str) -> Any:
        """The Tokenizer comes first, or the base class's stubs and defaults would hide it."""
        if not name.startswith("__") and name != "_viewed":
            try:
                return getattr(self._viewed, name)
            except AttributeError:
                pass
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A tokmill tokenizer has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._viewed, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._viewed, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._viewed(*args, **kwargs)

    def __len__(self) -> int:
        return len(self._viewed)

    def __repr__(self) -> str:
        return f"{self._viewed!r}.as_transformers()"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._viewed,)

    def __copy__(self) -> "TransformersTokenizer":
        return type(self)(copy.copy(self._viewed))

    def _set_processor_class(self, processor_class: str) -> None:
        """A processor names its class in its own config, which is where transformers looks first."""
