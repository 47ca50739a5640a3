"""Writes a tree in the dialect of the `regex` package, without relying on that package's Unicode data.

Spelling out a class such as `\\p{L}` takes hundreds of ranges, and matching them is slow. A pattern can only
tell a few kinds of character apart, so the text is first rewritten with one symbol for each kind, and the
classes shrink to a few symbols. Positions stay the same.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, assert_never

from tokmill.engine.oniguruma import charsets
from tokmill.engine.oniguruma.tree import (
    Anchor,
    Backreference,
    Characters,
    Choice,
    Group,
    Node,
    Repeat,
    Sequence,
    walk,
)
from tokmill.engine.unicode import Ranges


class Translation(NamedTuple):
    pattern: str
    symbols: str | None
    """The table for `str.translate` that prepares a text, or None where the text is matched as it is."""


def translate(tree: Node) -> Translation:
    nodes = list(walk(tree))
    if any(isinstance(node, Backreference) for node in nodes):
        # A backreference tells every character from every other.
        return Translation(_write(tree, _write_class), None)
    symbols, classes = _alphabet(list({node.ranges: None for node in nodes if isinstance(node, Characters)}))
    return Translation(_write(tree, lambda ranges: _write_class(classes[ranges])), symbols)


def _alphabet(sets: list[Ranges]) -> tuple[str, dict[Ranges, Ranges]]:
    """Gives one symbol to the characters that are in the same sets, and restates each set in symbols."""
    toggles: dict[int, int] = defaultdict(int, {charsets.LAST_CODE_POINT + 1: 0})
    for index, ranges in enumerate(sets):
        for first, last in ranges:
            toggles[first] ^= 1 << index
            toggles[last + 1] ^= 1 << index
    symbols: dict[int, str] = {}
    table = []
    membership = start = 0
    for end, toggled in sorted(toggles.items()):
        table.append(symbols.setdefault(membership, chr(len(symbols))) * (end - start))
        membership ^= toggled
        start = end
    return "".join(table), {
        ranges: charsets.of(symbol for membership, symbol in symbols.items() if membership >> index & 1)
        for index, ranges in enumerate(sets)
    }


def _write_class(ranges: Ranges) -> str:
    if not ranges:
        return "(?!)"
    return "[" + "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges) + "]"


def _write(node: Node, write_class: Callable[[Ranges], str]) -> str:
    match node:
        case Characters(ranges):
            return write_class(ranges)
        case Anchor(kind):
            return r"\A" if kind == "start" else r"\Z"
        case Backreference(number):
            return f"\\g<{number}>"
        case Sequence(parts):
            return "".join(_write(part, write_class) for part in parts)
        case Choice(parts):
            return "(?:" + "|".join(_write(part, write_class) for part in parts) + ")"
        case Repeat(body, least, most, lazy):
            return f"(?:{_write(body, write_class)}){{{least},{'' if most is None else most}}}{'?' * lazy}"
        case Group(kind, body):
            return f"({kind}{_write(body, write_class)})"
    assert_never(node)
