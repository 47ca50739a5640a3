"""Steps that add special tokens, assign type ids and trim offsets."""

from typing import Literal

from msgspec import Struct, field

from tokmill.spec.component import Component


class BertProcessing(Component, frozen=True):
    sep: tuple[str, int]
    cls: tuple[str, int]


class RobertaProcessing(Component, frozen=True):
    sep: tuple[str, int]
    cls: tuple[str, int]
    trim_offsets: bool = True
    add_prefix_space: bool = True


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


class SequenceSlot(Struct, frozen=True):
    id: Literal["A", "B"]
    type_id: int = 0


class SpecialSlot(Struct, frozen=True):
    id: str
    type_id: int = 0


class TemplateItem(Struct, frozen=True, omit_defaults=True):
    """Either one of the texts or a key of `special_tokens`."""

    sequence: SequenceSlot | None = field(default=None, name="Sequence")
    special_token: SpecialSlot | None = field(default=None, name="SpecialToken")


class SpecialTokens(Struct, frozen=True):
    id: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]


class TemplateProcessing(Component, frozen=True):
    single: tuple[TemplateItem, ...]
    pair: tuple[TemplateItem, ...]
    special_tokens: dict[str, SpecialTokens]


PostProcessor = BertProcessing | RobertaProcessing | ByteLevel | TemplateProcessing
