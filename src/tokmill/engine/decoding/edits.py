"""What each decoder does to the text of one token, or of all tokens once they are fused."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import cython

from tokmill.spec import decoders

_PUNCTUATION = (
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
)
_CONTRACTIONS = ((" 's", "'s"), (" 've", "'ve"), (" 're", "'re"))
# transformers' clean_up_tokenization, in order. The WordPiece and CTC decoders have one swap more.
CLEAN_UP = (*_PUNCTUATION, *_CONTRACTIONS)
_TOKEN_CLEAN_UP = (*_PUNCTUATION, (" do not", " don't"), *_CONTRACTIONS)


class Edit:
    """A change to a text. `apply` takes a whole text and has no state; `feed` takes one text in parts."""

    def apply(self, text: str) -> str:
        raise NotImplementedError

    def feed(self, part: str, final: cython.bint) -> str:
        """Returns the edited text that no later part can change."""
        raise NotImplementedError


@cython.final
@cython.cclass
class Edits(Edit):
    """Several edits, one after another."""

    edits: list

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.edits = list(edits)

    @cython.ccall
    def apply(self, text: str) -> str:
        edit: Edit
        for edit in self.edits:
            text = edit.apply(text)
        return text

    @cython.ccall
    def feed(self, part: str, final: cython.bint) -> str:
        edit: Edit
        for edit in self.edits:
            part = edit.feed(part, final)
        return part


@cython.final
@cython.cclass
class Swaps(Edit):
    """Replaces literal texts, none of them empty, one after another."""

    pairs: list
    # By pair: the start of a match that the next part may complete.
    held: list
    holds_any: cython.bint
    # By the low byte of a character: whether a pattern has it as its first, and as its second.
    is_first: cython.char[256]
    is_second: cython.char[256]

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.pairs = list(pairs)
        self.held = [""] * len(self.pairs)
        for old, _ in self.pairs:
            self.is_first[ord(old[0]) & 255] = True
            for second in [ord(old[1]) & 255] if len(old) > 1 else range(256):
                self.is_second[second] = True

    @cython.cfunc
    def may_match(self, text: str) -> cython.bint:
        """Most tokens hold the start of no pattern. Seeing that costs less than one call to `replace`."""
        after_first: cython.bint = False
        character: cython.Py_UCS4
        for character in text:
            if after_first and self.is_second[ord(character) & 255]:
                return True
            after_first = self.is_first[ord(character) & 255]
        return after_first

    @cython.ccall
    def apply(self, text: str) -> str:
        old: str
        new: str
        if self.may_match(text):
            for old, new in self.pairs:
                text = text.replace(old, new)
        return text

    @cython.ccall
    def feed(self, part: str, final: cython.bint) -> str:
        if not self.holds_any and not self.may_match(part):
            return part
        self.holds_any = False
        old: str
        new: str
        at: cython.Py_ssize_t
        for at, (old, new) in enumerate(self.pairs):
            part = cython.cast(str, self.held[at]) + part
            matches: cython.bint = False
            end: cython.Py_ssize_t = unfinished_match(part, old, cython.address(matches))
            end = len(part) if final else end
            self.holds_any |= end < len(part)
            self.held[at] = part[end:]
            part = part[:end].replace(old, new) if matches else part[:end]
        return part


@cython.cfunc
def unfinished_match(text: str, pattern: str, matches: cython.pointer[cython.bint]) -> cython.Py_ssize_t:
    """Where a match begins that more text could complete, or else the end. Notes any whole match."""
    start: cython.Py_ssize_t = 0
    while start < len(text):
        matched: cython.Py_ssize_t = 0
        while matched < len(pattern) and text[start + matched] == pattern[matched]:
            matched += 1
            if start + matched == len(text) and matched < len(pattern):
                return start
        matches[0] |= matched == len(pattern)
        start += matched if matched == len(pattern) else 1
    return start


@cython.final
@cython.cclass
class Trim(Edit):
    """Removes a character up to `start` times from the start and `stop` times from the end."""

    character: str
    start: Any
    stop: Any
    held: str

    def __init__(self, character: str, start: int, stop: int) -> None:
        self.character, self.start, self.stop, self.held = character, start, stop, ""

    @cython.cfunc
    def trim_start(self, text: str) -> str:
        head: str = text[: min(self.start, len(text))]
        return text[len(head) - len(head.lstrip(self.character)) :]

    @cython.cfunc
    def trim_end(self, text: str) -> str:
        tail: str = text[max(len(text) - self.stop, 0) :]
        return text[: len(text) - len(tail) + len(tail.rstrip(self.character))]

    @cython.ccall
    def apply(self, text: str) -> str:
        if self.start:
            text = self.trim_start(text)
        return self.trim_end(text) if self.stop else text

    @cython.ccall
    def feed(self, part: str, final: cython.bint) -> str:
        if self.start:
            rest: str = self.trim_start(part)
            self.start = 0 if rest else self.start - len(part)
            part = rest
        if not self.stop:
            return part
        text: str = self.held + part
        part = self.trim_end(text)
        self.held = text[len(part) :]
        return part


@cython.final
@cython.cclass
class Space(Edit):
    """Puts a space before a token, unless it has the prefix that continues a word. Never fed in parts."""

    prefix: Any

    def __init__(self, prefix: str | None) -> None:
        self.prefix = prefix

    @cython.ccall
    def apply(self, text: str) -> str:
        if self.prefix is not None and text.startswith(self.prefix):
            return text[len(self.prefix) :]
        return " " + text


@cython.final
@cython.cclass
class Whole(Edit):
    """Any function of the text. Its last character may change its first, so nothing is final early."""

    function: Any
    held: list

    def __init__(self, function: Callable[[str], str]) -> None:
        self.function, self.held = function, []

    @cython.ccall
    def apply(self, text: str) -> str:
        return self.function(text)

    @cython.ccall
    def feed(self, part: str, final: cython.bint) -> str:
        self.held.append(part)
        return self.apply("".join(self.held)) if final else ""


def swaps(pairs: Iterable[tuple[str, str]]) -> list[Edit]:
    edits: list[Edit] = []
    for is_empty, group in groupby(pairs, lambda pair: not pair[0]):
        run = list(group)
        edits += [_between_characters(new) for _, new in run] if is_empty else [Swaps(run)]
    return edits


def _between_characters(new: str) -> Edit:
    return Whole(lambda text: text.replace("", new))


def _regex_swap(pattern: str, new: str) -> Edit:
    from tokmill.engine.oniguruma import Regex  # It imports `regex`, which is slow to load.

    regex = Regex(pattern)

    def replace(text: str) -> str:
        kept, start = [], 0
        for match_start, match_end in regex.spans(text) if text else ():
            kept.append(text[start:match_start])
            start = match_end
        return new.join([*kept, text[start:]])

    return Whole(replace)


def edits_of(step: Any, first: bool, last: bool) -> list[Edit]:
    """What a decoder does to a token in that position. Fused text is one token, both first and last."""
    if isinstance(step, decoders.Metaspace):
        return swaps([(step.replacement, "" if first and step.prepend_scheme != "never" else " ")])
    if isinstance(step, decoders.WordPiece):
        return ([] if first else [Space(step.prefix)]) + swaps(_TOKEN_CLEAN_UP if step.cleanup else ())
    if isinstance(step, decoders.BPEDecoder):
        return swaps([(step.suffix, "" if last else " ")])
    if isinstance(step, decoders.Replace):
        if step.pattern.string:
            return swaps([(step.pattern.string, step.content)])
        return [_regex_swap(step.pattern.regex or "", step.content)]
    if isinstance(step, decoders.Strip):
        return [Trim(step.content, step.start, step.stop)]
    if isinstance(step, decoders.CTC):
        clean_up = [*_TOKEN_CLEAN_UP, (step.word_delimiter_token, " ")] if step.cleanup else []
        return swaps([(step.pad_token, ""), *clean_up])
    if step is None:
        return [] if first else [Space(None)]
    raise TypeError(f"{type(step).__name__} does not edit tokens one by one")
