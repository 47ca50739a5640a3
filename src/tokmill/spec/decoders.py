"""Steps that turn tokens back into text."""

from tokmill.spec.component import Component, Pattern, PrependScheme


class BPEDecoder(Component, frozen=True):
    suffix: str = "</w>"


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


class WordPiece(Component, frozen=True):
    prefix: str = "##"
    cleanup: bool = True


class Metaspace(Component, frozen=True):
    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class CTC(Component, frozen=True):
    pad_token: str = "<pad>"
    word_delimiter_token: str = "|"
    cleanup: bool = True


class Replace(Component, frozen=True):
    pattern: Pattern
    content: str


class Fuse(Component, frozen=True):
    pass


class Strip(Component, frozen=True):
    content: str
    start: int
    stop: int


class ByteFallback(Component, frozen=True):
    pass


Decoder = BPEDecoder | ByteLevel | WordPiece | Metaspace | CTC | Replace | Fuse | Strip | ByteFallback
