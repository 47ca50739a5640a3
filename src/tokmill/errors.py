"""The package's own exception."""


class LoadError(OSError, ValueError):
    """A tokenizer cannot be loaded. It has both bases because transformers raises either."""
