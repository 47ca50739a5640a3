"""A fast, exact replacement for `transformers.AutoTokenizer`."""

from typing import TYPE_CHECKING, Any

from tokmill.errors import DataError, LoadError
from tokmill.spec import AddedToken

if TYPE_CHECKING:
    from tokmill.data.documents import Documents

__version__ = "0.1.0"
__all__ = ["AddedToken", "DataError", "Documents", "LoadError"]

# Imported on first use, so that loading a tokenizer does not pay for them.
_LAZY_MODULES = {
    "Documents": "tokmill.data.documents",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'tokmill' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES})
