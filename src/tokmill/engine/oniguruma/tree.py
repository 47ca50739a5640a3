"""What a pattern means, with flags, escapes and class syntax resolved."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tokmill.engine.unicode import Ranges


class Characters(Struct, frozen=True):
    """Matches one character of a set."""

    ranges: Ranges
    fold: str = ""
    """Its case fold, where it was written as a literal under `(?i)`."""


class Anchor(Struct, frozen=True):
    kind: Literal["start", "end"]


class Backreference(Struct, frozen=True):
    number: int
    may_be_empty: bool


class Sequence(Struct, frozen=True):
    parts: tuple[Node, ...]


class Choice(Struct, frozen=True):
    parts: tuple[Node, ...]


class Repeat(Struct, frozen=True):
    body: Node
    least: int
    most: int | None
    lazy: bool = False


class Group(Struct, frozen=True):
    """A capture (""), an atomic group ("?>") or one of the LOOKAROUNDS."""

    kind: str
    body: Node


Node = Characters | Anchor | Backreference | Sequence | Choice | Repeat | Group

LOOKAROUNDS = ("?=", "?!", "?<=", "?<!")


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Sequence | Choice):
        return node.parts
    return (node.body,) if isinstance(node, Repeat | Group) else ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def may_be_empty(node: Node) -> bool:
    match node:
        case Characters():
            return False
        case Backreference():
            return node.may_be_empty
        case Choice(parts):
            return any(map(may_be_empty, parts))
        case Repeat(least=0):
            return True
        case Group(kind) if kind in LOOKAROUNDS:
            return True
    return all(map(may_be_empty, children(node)))


def unrolled_size(node: Node) -> int:
    """The number of nodes once every compulsory repetition is written out."""
    copies = max(node.least, 1) if isinstance(node, Repeat) else 1
    return 1 + copies * sum(map(unrolled_size, children(node)))
