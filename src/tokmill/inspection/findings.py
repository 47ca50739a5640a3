"""What a check reports."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Level = Literal["fault", "remark"]
FIX = "Write a clean folder with --fix DIR"
_MOST_EXAMPLES = 3


class Finding(Struct, frozen=True):
    """A fault breaks something or changes results. All else is a remark. `code` names the kind."""

    level: Level
    code: str
    message: str
    consequence: str
    cure: str


def some(examples: Sequence[str], separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    rest = len(examples) - _MOST_EXAMPLES
    return separator.join(examples[:_MOST_EXAMPLES]) + (f" and {rest:,} more" if rest > 0 else "")


def quoted(value: object) -> str:
    """A value from a file, with its control characters spelt out, and not too long."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:50]}…{text[-16:]}"
