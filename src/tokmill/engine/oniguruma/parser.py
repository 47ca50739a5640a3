"""Reads Oniguruma's dialect into a tree, and refuses by name what another engine would match differently."""

from typing import NoReturn

from tokmill.engine import unicode
from tokmill.engine.oniguruma import charsets
from tokmill.engine.oniguruma.tree import (
    LOOKAROUNDS,
    Anchor,
    Backreference,
    Characters,
    Choice,
    Group,
    Node,
    Repeat,
    Sequence,
    may_be_empty,
    unrolled_size,
    walk,
)
from tokmill.engine.unicode import Ranges
from tokmill.errors import LoadError

MAX_DEPTH = 64
MAX_COUNT = 100_000
MAX_UNROLLED_SIZE = 250_000

_DIGITS = "0123456789"
_HEX_DIGITS = "0123456789abcdefABCDEF"
_CONTROL_ESCAPES = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "a": "\a", "e": "\x1b", "b": "\b"}
_CLASS_ESCAPES = {"w": "word", "s": "space", "d": "digit", "h": "xdigit"}
_COUNTS: dict[str, tuple[int, int | None]] = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_POSIX_NAMES = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"

START = Anchor("start")
END = Anchor("end")
_NEWLINE = Characters(charsets.of("\n"))
_NOT_NEWLINE = Characters(charsets.complement(_NEWLINE.ranges))
_ANY = Characters(charsets.EVERYTHING)
LINE_END = Group("?!", _NOT_NEWLINE)
# No line starts after a final newline.
_LINE_START = Choice((START, Sequence((Group("?<=", _NEWLINE), Group("?=", _ANY)))))
_CRLF = Sequence((Characters(charsets.of("\r")), _NEWLINE))
_FIXED_ESCAPES: dict[str, Node] = {
    "A": START,
    "z": END,
    "Z": Group("?=", Sequence((Repeat(_NEWLINE, 0, 1), END))),
    "N": _NOT_NEWLINE,
    "O": _ANY,
    "R": Group("?>", Choice((_CRLF, Characters(charsets.of("\n\v\f\r\x85\u2028\u2029"))))),
}


def parse(pattern: str) -> Node:
    return _Parser(pattern).whole()


def _word_boundary(wanted: bool) -> Node:
    word = Characters(charsets.word(in_brackets=False))
    after_word, after_other = ("?!", "?=") if wanted else ("?=", "?!")
    return Choice(
        (
            Sequence((Group("?<=", word), Group(after_word, word))),
            Sequence((Group("?<!", word), Group(after_other, word))),
        )
    )


class _Parser:
    """Recursive descent. The `flags` in force may be i (any case), m (dot takes newline) and x (spaced)."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = 0
        self.depth = 0
        self.captures = 0
        self.closed_captures: dict[str, Backreference | None] = {}
        self.looking_behind = False

    def whole(self) -> Node:
        node = self.choice(frozenset())
        if self.peek():
            self.refuse("an unmatched )")
        if unrolled_size(node) > MAX_UNROLLED_SIZE:
            self.refuse(f"counts that multiply to over {MAX_UNROLLED_SIZE:,}")
        return node

    def refuse(self, construct: str) -> NoReturn:
        raise LoadError(
            f"The regex {self.pattern!r} has {construct} near position {self.position}, "
            "which tokmill cannot run exactly as tokenizers does. Rewrite the pattern without it."
        )

    def peek(self, ahead: int = 0) -> str:
        return self.pattern[self.position + ahead : self.position + ahead + 1]

    def at(self, *texts: str) -> bool:
        return self.pattern.startswith(texts, self.position)

    def accept(self, *texts: str) -> str:
        """Consumes and returns the first of `texts` that comes next, or nothing."""
        found = next(filter(self.at, texts), "")
        self.position += len(found)
        return found

    def take(self) -> str:
        return self.accept(self.peek()) or self.refuse("an unfinished group, class or escape")

    def take_any_of(self, characters: str, limit: int = 32) -> str:
        taken = ""
        while len(taken) < limit and self.at(*characters):
            taken += self.take()
        return taken

    def take_until(self, closer: str) -> str:
        start = self.position
        while self.take() != closer:
            pass
        return self.pattern[start : self.position - 1]

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.refuse(f"more than {MAX_DEPTH} levels of nesting")

    def skip_comments(self, flags: frozenset[str]) -> None:
        while True:
            if self.accept("(?#"):
                while (character := self.take()) != ")":
                    self.position += character == "\\"
            elif "x" in flags and self.accept("#"):
                while self.accept(self.peek()) not in ("\n", ""):
                    pass
            elif not ("x" in flags and self.accept(*" \t\n\r\f")):
                return

    def choice(self, flags: frozenset[str]) -> Node:
        options = [self.sequence(flags)]
        while self.accept("|"):
            options.append(self.sequence(flags))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def sequence(self, flags: frozenset[str]) -> Node:
        parts: list[Node] = []
        self.skip_comments(flags)
        while self.peek() not in ("", "|", ")"):
            part = self.repeated(self.atom(flags), flags)
            parts += part.parts if isinstance(part, Sequence) else [part]
        if any(isinstance(part, Characters) and part.fold for part in parts):
            folded = "".join((isinstance(part, Characters) and part.fold) or " " for part in parts)
            for fold in filter(folded.__contains__, charsets.long_folds()):
                self.refuse_long_fold(fold)
        return parts[0] if len(parts) == 1 else Sequence(tuple(parts))

    def refuse_long_fold(self, fold: str) -> NoReturn:
        character = chr(charsets.long_folds()[fold][0][0])
        self.refuse(f"a case-insensitive match of {character!r} with {fold!r}")

    def repeated(self, node: Node, flags: frozenset[str]) -> Node:
        depth = self.depth
        while True:
            self.skip_comments(flags)
            if symbol := self.accept(*_COUNTS):
                least, most = _COUNTS[symbol]
                suffix = self.accept("?", "+")
            elif interval := self.interval():
                least, most, suffix = interval
            else:
                self.depth = depth
                return node
            self.descend()
            if (least, most) != (1, 1):
                # Engines disagree on when a loop that makes no progress ends.
                if (most is None or most > 1) and may_be_empty(node):
                    self.refuse("a repetition of something that may be empty")
                node = Repeat(node, least, most, lazy=suffix == "?")
            if suffix == "+":
                node = self.atomic(node)

    def interval(self) -> tuple[int, int | None, str] | None:
        """A `+` after an interval, or a `?` after `{n}`, is a new quantifier. `{3,1}` is possessive."""
        start = self.position
        if not self.accept("{"):
            return None
        low = self.take_any_of(_DIGITS)
        comma = self.accept(",")
        high = self.take_any_of(_DIGITS) if comma else low
        if not ((low or high) and self.accept("}")):
            self.position = start
            return None
        least, most = int(low or 0), int(high) if high else None
        if max(least, most or 0) > MAX_COUNT:
            self.refuse(f"a count over {MAX_COUNT:,}")
        if most is not None and most < least:
            return most, least, "+"
        return least, most, comma and self.accept("?")

    def atomic(self, node: Node) -> Node:
        if self.looking_behind:
            self.refuse("an atomic or possessive part inside a lookbehind")
        return Group("?>", node)

    def atom(self, flags: frozenset[str]) -> Node:
        if self.at(*_COUNTS) or self.interval():
            self.refuse("a quantifier with nothing to repeat")
        match character := self.take():
            case "(":
                self.descend()
                node = self.group(flags)
                self.depth -= 1
                return node
            case "[":
                return Characters(self.bracket(any_case="i" in flags))
            case ".":
                return _ANY if "m" in flags else _NOT_NEWLINE
            case "^":
                return _LINE_START
            case "$":
                return LINE_END
            case "\\":
                if special := self.special_escape(flags):
                    return special
                escaped = self.escape(in_brackets=False)
                if not isinstance(escaped, str):
                    return Characters(escaped)
                character = escaped
        if "i" in flags:
            return Characters(charsets.cases_of(character), charsets.case_fold(character))
        return Characters(charsets.of(character))

    def group(self, flags: frozenset[str]) -> Node:
        if self.accept("?>"):
            return self.atomic(self.group_body(flags))
        if kind := self.accept(*LOOKAROUNDS):
            outside = self.looking_behind
            self.looking_behind = outside or "<" in kind
            body = self.group_body(flags)
            self.looking_behind = outside
            # Oniguruma's own answers for these depend on how it happens to optimize them.
            if "<" in kind and may_be_empty(body) and any(isinstance(part, Repeat) for part in walk(body)):
                self.refuse("a lookbehind with a quantifier that may be empty")
            return Group(kind, body)
        if opener := self.accept("?<", "?'"):
            return self.capture(self.take_until(">" if opener == "?<" else "'"), flags)
        if not self.accept("?"):
            return self.capture("", flags)
        switched_on = self.take_any_of("imx")
        switched_off = self.take_any_of("imx") if self.accept("-") else ""
        flags = flags.union(switched_on).difference(switched_off)
        if self.accept(":"):
            return self.group_body(flags)
        if not ((switched_on or switched_off) and self.accept(")")):
            self.refuse(f"the group or flag (?{self.peek()}")
        # The flags open a group that runs to the end of the enclosing one, over any alternatives.
        return self.choice(flags)

    def group_body(self, flags: frozenset[str]) -> Node:
        body = self.choice(flags)
        self.take()
        return body

    def capture(self, name: str, flags: frozenset[str]) -> Node:
        self.captures += 1
        number = self.captures
        body = self.group_body(flags)
        reference = self.closed_captures[str(number)] = Backreference(number, may_be_empty(body))
        if name:
            self.closed_captures[name] = None if name in self.closed_captures else reference
        return Group("", body)

    def special_escape(self, flags: frozenset[str]) -> Node | None:
        """Reads an escape that has its meaning only outside brackets."""
        if letter := self.accept(*_FIXED_ESCAPES):
            return self.atomic(_FIXED_ESCAPES["R"]) if letter == "R" else _FIXED_ESCAPES[letter]
        if letter := self.accept("b", "B"):
            return _word_boundary(wanted=letter == "b")
        if letter := self.accept(*"GKXyYg"):
            self.refuse(f"the escape \\{letter}")
        if opener := self.accept("k<", "k'"):
            name = self.take_until(">" if opener == "k<" else "'")
        elif self.at(*"123456789"):
            name = self.take_any_of(_DIGITS)
        else:
            return None
        if "i" in flags or self.looking_behind:
            self.refuse("a backreference that ignores case or looks behind")
        return self.closed_captures.get(name) or self.refuse("a backreference to no single earlier group")

    def escape(self, in_brackets: bool) -> str | Ranges:
        """Reads what follows a backslash: a character or a class."""
        letter = self.take()
        if letter in "wsdhWSDH":
            return self.named_class(_CLASS_ESCAPES[letter.lower()], letter.isupper(), in_brackets)
        if letter in "pP" and self.accept("{"):
            negated = bool(self.accept("^")) != (letter == "P")
            return self.named_class(self.take_until("}"), negated, in_brackets)
        if letter == "u" or (letter == "x" and self.at("{")):
            return self.code_point(braced=bool(letter == "x" and self.accept("{")))
        if letter in "x0":
            digits = self.take_any_of(_HEX_DIGITS if letter == "x" else "01234567", 2)
            code = int(digits or "0", 16 if letter == "x" else 8)
            if code > 0x7F or (letter == "x" and not digits):
                self.refuse(f"the raw byte \\x{digits}")
            return chr(code)
        if letter in "123456789cCMo":
            self.refuse(f"the escape \\{letter}")
        return _CONTROL_ESCAPES.get(letter, letter)

    def code_point(self, braced: bool) -> str:
        digits = self.take_any_of(_HEX_DIGITS, 8 if braced else 4)
        complete = digits and self.accept("}") if braced else len(digits) == 4
        if not complete or int(digits, 16) > charsets.LAST_CODE_POINT:
            self.refuse("an escape that is not one code point")
        return chr(int(digits, 16))

    def named_class(self, name: str, negated: bool, in_brackets: bool) -> Ranges:
        ranges = charsets.named(name, in_brackets) or self.refuse(f"the property \\p{{{name}}}")
        return charsets.complement(ranges) if negated else ranges

    def bracket(self, any_case: bool = False) -> Ranges:
        """Reads a class after its `[`. Only the outermost one folds case, before it is negated."""
        self.descend()
        negated = self.accept("^")
        ranges = self.bracket_members(first=True)
        while self.accept("&&"):
            ranges = charsets.intersection(ranges, self.bracket_members(first=False))
        self.take()
        self.depth -= 1
        if any_case:
            ranges = charsets.with_all_cases(ranges)
            for fold, characters in charsets.long_folds().items():
                if not negated and charsets.overlap(characters, ranges):
                    self.refuse_long_fold(fold)
        return charsets.complement(ranges) if negated else ranges

    def bracket_members(self, first: bool) -> Ranges:
        members: list[Ranges] = []
        while not self.at("]", "&&") or (first and not members and self.at("]")):
            low = self.bracket_member()
            if self.at("-") and not self.at("-]", "-&&"):
                self.take()
                high = self.bracket_member()
                if not (isinstance(low, str) and isinstance(high, str) and low <= high):
                    self.refuse("a range that does not run from one character up to another")
                members.append(((ord(low), ord(high)),))
            else:
                members.append(charsets.of(low) if isinstance(low, str) else low)
        return charsets.union(*members)

    def bracket_member(self) -> str | Ranges:
        if self.accept("[:"):
            negated = bool(self.accept("^"))
            name = self.take_until(":")
            if name not in _POSIX_NAMES.split() or not self.accept("]"):
                self.refuse(f"the POSIX class [:{name}:]")
            if name != "punct":
                return self.named_class(name, negated, in_brackets=True)
            ranges = unicode.ranges("posix_punct")
            return charsets.complement(ranges) if negated else ranges
        if self.accept("["):
            return self.bracket()
        return self.escape(in_brackets=True) if self.accept("\\") else self.take()
