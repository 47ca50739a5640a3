"""The bytes that a token stands for, and what becomes of bytes that are not valid UTF-8."""

import codecs
from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize

from tokmill.engine.byte_alphabet import ALPHABET

_HEX_DIGITS = "0123456789abcdefABCDEF"
_NO_BYTE = cython.declare(cython.short, -1)


@cython.cclass
class Spelling:
    """Spells a token as its own UTF-8."""

    # The codec error handler with which to read the joined bytes.
    errors = cython.declare(str, visibility="readonly")

    def __init__(self) -> None:
        self.errors = "strict"

    @cython.ccall
    def spell(self, token: str) -> bytes:
        return token.encode("utf-8")

    def spell_all(self, tokens: list) -> bytes:
        return b"".join([self.spell(token) for token in tokens])

    def reread(self, token: str) -> str:
        return self.spell(token).decode("utf-8", self.errors)


@cython.final
@cython.cclass
class BytePieces(Spelling):
    """Spells "<0x41>" as one byte. Each invalid byte becomes U+FFFD, as in SentencePiece."""

    def __init__(self) -> None:
        self.errors = "tokmill.replace_each"
        codecs.register_error(self.errors, _replace_each)

    @cython.ccall
    def spell(self, token: str) -> bytes:
        return bytes([int(token[3:5], 16)]) if is_byte_piece(token) else token.encode("utf-8")


@cython.ccall
def is_byte_piece(token: str) -> cython.bint:
    if len(token) != 6 or not token.startswith("<0x") or token[5] != ">":
        return False
    return (token[3] in _HEX_DIGITS or token[3] == "+") and token[4] in _HEX_DIGITS


def _replace_each(error: Any) -> tuple[str, int]:
    return "\ufffd", error.start + 1


@cython.final
@cython.cclass
class Alphabet(Spelling):
    """Spells each letter as one byte: its place in `letters`. A token with other letters is plain text.

    `plain` tokens are added ones, which were never in this alphabet. An added token that is a single
    letter, such as "é", shares its id with a byte. It is that byte wherever UTF-8 needs it, else the letter.
    """

    byte_of: cython.short[512]
    plain: frozenset

    def __init__(self, letters: str, plain: Iterable[str], invalid: str) -> None:
        self.byte_of = [_NO_BYTE] * 512
        for byte, letter in enumerate(letters):
            self.byte_of[ord(letter)] = byte
        added = {token for token in plain if not token.isascii()}
        shared = {byte: letter for byte, letter in enumerate(letters) if letter in added}
        self.plain = frozenset(added.difference(shared.values()))
        self.errors = _keeping(shared, invalid) if shared else "replace" if invalid else "ignore"

    @cython.ccall
    def spell(self, token: str) -> bytes:
        spelt = None if self.plain and token in self.plain else self.letters_to_bytes(token)
        return token.encode("utf-8") if spelt is None else spelt

    def spell_all(self, tokens: list) -> bytes:
        has_plain = self.plain and not self.plain.isdisjoint(tokens)
        spelt = None if has_plain else self.letters_to_bytes("".join(tokens))
        return Spelling.spell_all(self, tokens) if spelt is None else spelt

    @cython.cfunc
    def letters_to_bytes(self, text: str) -> bytes | None:
        spelt: bytes = PyBytes_FromStringAndSize(cython.NULL, len(text))
        out: cython.p_char = PyBytes_AS_STRING(spelt)
        letter: cython.Py_UCS4
        for letter in text:
            code: cython.uint = ord(letter)
            if code >= 512 or self.byte_of[code] == _NO_BYTE:
                return None
            out[0] = self.byte_of[code]
            out += 1
        return spelt


def _keeping(letters: dict[int, str], invalid: str) -> str:
    """Names an error handler that reads an invalid byte as its letter, if it has one, else as `invalid`."""

    def handle(error: Any) -> tuple[str, int]:
        letter = letters.get(error.object[error.start])
        return (letter, error.start + 1) if letter else (invalid, error.end)

    name = f"tokmill.keep {letters!a} {invalid!a}"
    codecs.register_error(name, handle)
    return name


def byte_level(plain: Iterable[str]) -> Spelling:
    """GPT-2's alphabet, in which invalid bytes become U+FFFD."""
    return Alphabet(ALPHABET, plain, "\ufffd")


def raw_bytes(plain: Iterable[str]) -> Spelling:
    """ByT5's alphabet: a token is chr(byte), and invalid bytes are dropped."""
    return Alphabet("".join(map(chr, range(256))), plain, "")
