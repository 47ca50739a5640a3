"""A fast, exact replacement for `transformers.AutoTokenizer`."""

from tokmill.errors import LoadError
from tokmill.spec import AddedToken

__version__ = "0.1.0"
__all__ = ["AddedToken", "LoadError"]
