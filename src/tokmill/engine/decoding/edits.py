"""What each decoder does to the text of one token, or of all tokens once they are fused."""

from collections.abc import Callable, Iterable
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


@cython.cclass
class Edit:
    """A change to a text. `apply` takes a whole text and has no state; `feed` takes one text in parts."""

    @cython.ccall
    def apply(self, text: str) -> str:
        raise NotImplementedError

    @cython.ccall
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
class Swap(Edit):
    """Replaces literal text, which is not empty."""

    old: str
    new: str
    held: str

    def __init__(self, old: str, new: str) -> None:
        self.old, self.new, self.held = old, new, ""

    @cython.ccall
    def apply(self, text: str) -> str:
        return text.replace(self.old, self.new) if self.may_match(text) else text

    @cython.cfunc
    def may_match(self, text: str) -> cython.bint:
        """Most tokens lack the pattern's start, and seeing that costs less than a call to `replace`."""
        if len(text) > 32:
            return True
        first: cython.Py_UCS4 = self.old[0]
        second: cython.Py_UCS4 = self.old[min(1, len(self.old) - 1)]
        at: cython.Py_ssize_t
        for at in range(len(text) - len(self.old) + 1):
            if text[at] == first and (len(self.old) == 1 or text[at + 1] == second):
                return True
        return False

    @cython.ccall
    def feed(self, part: str, final: cython.bint) -> str:
        text: str = self.held + part
        end: cython.Py_ssize_t = len(text) if final else self.unfinished_match(text)
        self.held = text[end:]
        return self.apply(text[:end])

    @cython.cfunc
    def unfinished_match(self, text: str) -> cython.Py_ssize_t:
        """Where a match begins that more text could complete, or else the end of the text."""
        start: cython.Py_ssize_t = 0
        while start < len(text):
            matched: cython.Py_ssize_t = 0
            while matched < len(self.old) and text[start + matched] == self.old[matched]:
                matched += 1
                if start + matched == len(text) and matched < len(self.old):
                    return start
            start += matched if matched == len(self.old) else 1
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
    return [Swap(old, new) if old else _between_characters(new) for old, new in pairs]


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
