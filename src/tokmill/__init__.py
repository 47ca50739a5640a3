"""A fast, exact replacement for `transformers.AutoTokenizer`."""

from tokmill.engine.collector import collector_paused as _collector_paused

with _collector_paused():
    from typing import TYPE_CHECKING, Any

    from tokmill.errors import DataError, LoadError
    from tokmill.result import BatchEncoding
    from tokmill.spec import AddedToken
    from tokmill.tokenizer import AutoTokenizer, Tokenizer

if TYPE_CHECKING:
    from tokmill.data.documents import Documents
    from tokmill.data.objectives.fill_in_the_middle import FillInTheMiddle
    from tokmill.data.objectives.mixture import Mixture
    from tokmill.data.objectives.span_corruption import SpanCorruption
    from tokmill.data.objectives.word_spans import WordSpanCorruption
    from tokmill.data.sharding import write_shards
    from tokmill.data.shards import Shards
    from tokmill.training import train

__version__ = "0.1.0"
__all__ = [
    "AddedToken",
    "AutoTokenizer",
    "BatchEncoding",
    "DataError",
    "Documents",
    "FillInTheMiddle",
    "LoadError",
    "Mixture",
    "Shards",
    "SpanCorruption",
    "Tokenizer",
    "WordSpanCorruption",
    "train",
    "write_shards",
]

# Imported on first use, so that loading a tokenizer does not pay for them.
_LAZY_MODULES = {
    "Documents": "tokmill.data.documents",
    "FillInTheMiddle": "tokmill.data.objectives.fill_in_the_middle",
    "Mixture": "tokmill.data.objectives.mixture",
    "Shards": "tokmill.data.shards",
    "SpanCorruption": "tokmill.data.objectives.span_corruption",
    "WordSpanCorruption": "tokmill.data.objectives.word_spans",
    "train": "tokmill.training",
    "write_shards": "tokmill.data.sharding",
}

# Type checkers would take any misspelt name for one of these.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'tokmill' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES})
