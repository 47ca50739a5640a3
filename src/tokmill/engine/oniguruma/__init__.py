"""Runs the regexes of tokenizer.json, which are written for Oniguruma, exactly as tokenizers does."""

from collections.abc import Iterator
from functools import cached_property
from time import process_time
from typing import TYPE_CHECKING, NamedTuple

from tokmill.engine.oniguruma.parser import END, LINE_END, START, parse
from tokmill.engine.oniguruma.tree import Characters, Group, Node, Repeat, Sequence, may_be_empty
from tokmill.engine.unicode import Ranges

if TYPE_CHECKING:
    import regex

# Processor time, which all threads use up together, so the allowance is some hundred times the usual need.
BASE_SECONDS = 2.0
SECONDS_PER_CHARACTER = 20e-6


class Regex:
    """Any pattern. Making one only checks it, and raises LoadError where it cannot be run exactly."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._tree = parse(pattern)
        self._may_be_empty = may_be_empty(self._tree)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Regex, (self.pattern,)

    @cached_property
    def _compiled(self) -> "tuple[regex.Pattern[str], str | None]":
        import regex

        from tokmill.engine.oniguruma.translation import translate

        pattern, symbols = translate(self._tree)
        return regex.compile(pattern, regex.V0), symbols

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of every match, in code points. An empty text has none."""
        if not text:
            return []
        compiled, symbols = self._compiled
        if symbols:
            text = text.translate(symbols)
        seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
        try:
            if self._may_be_empty:
                return list(_spans_with_empty_ones(compiled, text, seconds))
            return [match.span() for match in compiled.finditer(text, concurrent=False, timeout=seconds)]
        except TimeoutError:
            raise TimeoutError(
                f"The tokenizer's regex {self.pattern!r} took over {seconds:.0f} s on {len(text):,} "
                "characters, because it backtracks too much. Simplify the pattern or split the text."
            ) from None


def _spans_with_empty_ones(
    compiled: "regex.Pattern[str]", text: str, seconds: float
) -> Iterator[tuple[int, int]]:
    """After an empty match tokenizers moves on, where `finditer` would look for a longer one there."""
    deadline = process_time() + seconds
    position, previous_end = 0, -1
    while position <= len(text):
        match = compiled.search(text, position, concurrent=False, timeout=max(deadline - process_time(), 0))
        if match is None:
            return
        start, end = match.span()
        if end != previous_end:
            yield start, end
        position, previous_end = end + (start == end), end


class CharRun(NamedTuple):
    """A pattern simple enough to scan for: `\\A`? `lead?` `body{least,most}` (`\\z` or `$`)?

    It backtracks like any regex: where the lead is also in the body it may have to count as body, and
    under `$` a run with newlines ends before the last one that it can.
    """

    lead: Ranges
    body: Ranges
    least: int
    most: int | None
    at_start: bool
    at_end: bool
    at_line_end: bool


def char_run(pattern: str) -> CharRun | None:
    """The pattern as a run of one class, if it is one. Raises LoadError where `Regex` would."""
    parts = _flatten(parse(pattern))
    at_start, at_end, at_line_end = parts[:1] == [START], parts[-1:] == [END], parts[-1:] == [LINE_END]
    parts = parts[at_start : len(parts) - (at_end or at_line_end)]
    lead: Ranges = ()
    match parts:
        case [Repeat(Characters(ranges), 0, 1, False), run]:
            lead, parts = ranges, [run]
    match parts:
        case [Characters(body)]:
            return CharRun(lead, body, 1, 1, at_start, at_end, at_line_end)
        case [Repeat(Characters(body), least, most, False)] if least > 0:
            return CharRun(lead, body, least, most, at_start, at_end, at_line_end)
    return None


def _flatten(node: Node) -> list[Node]:
    match node:
        case Group("", body):
            return _flatten(body)
        case Sequence(parts):
            return [leaf for part in parts for leaf in _flatten(part)]
    return [node]
