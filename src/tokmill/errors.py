"""The package's own exceptions."""


class LoadError(OSError, ValueError):
    """A tokenizer cannot be loaded. It has both bases because transformers raises either."""


class DataError(ValueError):
    """Documents cannot be read, or shards cannot be written or opened. The message names the place."""
