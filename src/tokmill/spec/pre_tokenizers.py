"""Steps that split normalized text into words."""

from tokmill.spec.component import Behavior, Component, Pattern, PrependScheme


class BertPreTokenizer(Component, frozen=True):
    pass


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


class CharDelimiterSplit(Component, frozen=True):
    delimiter: str


class Metaspace(Component, frozen=True):
    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Whitespace(Component, frozen=True):
    pass


class WhitespaceSplit(Component, frozen=True):
    pass


class Split(Component, frozen=True):
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


class Punctuation(Component, frozen=True):
    behavior: Behavior = "Isolated"


class Digits(Component, frozen=True):
    individual_digits: bool = False


class UnicodeScripts(Component, frozen=True):
    pass


class FixedLength(Component, frozen=True):
    length: int = 5


PreTokenizer = (
    BertPreTokenizer
    | ByteLevel
    | CharDelimiterSplit
    | Metaspace
    | Whitespace
    | WhitespaceSplit
    | Split
    | Punctuation
    | Digits
    | UnicodeScripts
    | FixedLength
)
