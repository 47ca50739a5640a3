"""What the components of all stages share."""

from typing import Literal

from msgspec import Struct, field

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PrependScheme = Literal["always", "first", "never"]


class Component(Struct, frozen=True, tag=True, tag_field="type"):
    """A step of a pipeline. Its class name is its "type" in tokenizer.json."""


class Pattern(Struct, frozen=True, omit_defaults=True):
    """Either literal text or a regular expression in Oniguruma's dialect."""

    string: str | None = field(default=None, name="String")
    regex: str | None = field(default=None, name="Regex")
