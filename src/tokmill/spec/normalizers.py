"""Steps that rewrite text before it is split."""

from tokmill.spec.component import Component, Pattern


class BertNormalizer(Component, frozen=True):
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


class Strip(Component, frozen=True):
    strip_left: bool = True
    strip_right: bool = True


class StripAccents(Component, frozen=True):
    pass


class NFC(Component, frozen=True):
    pass


class NFD(Component, frozen=True):
    pass


class NFKC(Component, frozen=True):
    pass


class NFKD(Component, frozen=True):
    pass


class Lowercase(Component, frozen=True):
    pass


class Nmt(Component, frozen=True):
    pass


class Precompiled(Component, frozen=True, omit_defaults=True):
    precompiled_charsmap: bytes
    # SentencePiece's user-defined symbols, which its normalizer copies unchanged.
    verbatim: tuple[str, ...] = ()


class Replace(Component, frozen=True):
    pattern: Pattern
    content: str


class Prepend(Component, frozen=True):
    prepend: str


class ByteLevel(Component, frozen=True):
    pass


Normalizer = (
    BertNormalizer
    | Strip
    | StripAccents
    | NFC
    | NFD
    | NFKC
    | NFKD
    | Lowercase
    | Nmt
    | Precompiled
    | Replace
    | Prepend
    | ByteLevel
)
