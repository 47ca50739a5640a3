# cython: infer_types=True
"""The tokens of many texts, end to end."""

from __future__ import annotations

from collections.abc import Sequence

import cython
from cython.cimports.libc.stdint import int64_t, uint16_t
from cython.cimports.tokmill.engine.buffer import Memory, append, room
from cython.cimports.tokmill.engine.layout import (
    BufferPtr,
    BytePtr,
    Flag,
    Size,
    SpellingPtr,
    Status,
    Token,
    TokenPtr,
    U32Ptr,
    u32,
)
from cython.cimports.tokmill.engine.stage import next_spelling


@cython.final
@cython.cclass
class Encoded:
    """Text i has the tokens from starts[i] to starts[i + 1].

    An id takes `width` bytes: 2, 4 or 8, or 0 where tokens are only counted. Aligned ones are Tokens.
    """

    def __init__(self, width: Size = 4, aligned: Flag = False) -> None:
        self.tokens, self.starts, self.spellings = Memory(), Memory(cython.sizeof(int64_t)), Memory()
        self.aligned, self.width = aligned, cython.sizeof(Token) if aligned else width

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def text_count(self) -> Size:
        return self.starts.buffer.size // cython.sizeof(int64_t) - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, text: Size) -> Size:
        return cython.cast(cython.pointer[int64_t], self.starts.buffer.data)[text]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_start(self, start: int64_t) -> Status:
        append(
            cython.address(self.starts.buffer),
            cython.cast(BytePtr, cython.address(start)),
            cython.sizeof(start),
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_tokens(self, out: BufferPtr, spellings: BufferPtr) -> Status:
        tokens, ids = cython.address(self.tokens.buffer), cython.cast(U32Ptr, out.data)
        count: Size = out.size // (cython.sizeof(Token) if self.aligned else cython.sizeof(u32))
        index: Size
        self.tokens.expect(count * self.width)
        if self.width == 2:
            narrow = cython.cast(cython.pointer[uint16_t], room(tokens, 2 * count))
            for index in range(count):
                narrow[index] = ids[index]
            tokens.size += 2 * count
        elif self.width == 8:
            wide = cython.cast(cython.pointer[int64_t], room(tokens, 8 * count))
            for index in range(count):
                wide[index] = ids[index]
            tokens.size += 8 * count
        elif self.width and count:
            append(tokens, out.data, out.size)
        if spellings.size:
            spelling = cython.cast(SpellingPtr, spellings.data)
            while cython.cast(BytePtr, spelling) < spellings.data + spellings.size:
                spelling.token += self.total
                spelling = next_spelling(spelling)
            append(cython.address(self.spellings.buffer), spellings.data, spellings.size)
        self.total += count

    def waiting(self) -> int:
        """How many whole texts there are that `take` has not taken."""
        return self.text_count() - self.taken

    def take(self, count: Size) -> Encoded:
        """A copy of the next texts. Once all whole ones are taken, their memory is used again."""
        part = self.copy(self.taken, self.taken + count, self.start(self.taken + count))
        self.taken += count
        if self.taken == self.text_count():
            rest = self.copy(self.taken, self.taken, self.total)
            self.tokens, self.starts, self.spellings = rest.tokens, rest.starts, rest.spellings
            self.total, self.taken, self.spelled_bytes_taken = rest.total, 0, 0
        return part

    @cython.cfunc
    def copy(self, first: Size, last: Size, end: Size) -> Encoded:
        """Has these texts, and the tokens up to `end`. Each copy begins where the one before it ended."""
        part: Encoded = Encoded(self.width, self.aligned)
        start = self.start(first)
        text: Size
        for text in range(first, last):
            part.add_start(self.start(text + 1) - start)
        part.total = end - start
        tokens = self.tokens.buffer.data + start * self.width
        append(cython.address(part.tokens.buffer), tokens, part.total * self.width)
        spellings = self.spellings.buffer
        while self.spelled_bytes_taken < spellings.size:
            spelling = cython.cast(SpellingPtr, spellings.data + self.spelled_bytes_taken)
            if spelling.token >= end:
                break
            spelling.token -= start
            size = cython.cast(BytePtr, next_spelling(spelling)) - cython.cast(BytePtr, spelling)
            append(cython.address(part.spellings.buffer), cython.cast(BytePtr, spelling), size)
            self.spelled_bytes_taken += size
        return part

    def counts(self) -> list[int]:
        text: Size
        return [self.start(text + 1) - self.start(text) for text in range(self.text_count())]

    def spelled(self) -> dict[int, str]:
        """The matched text of added and unknown tokens, by their place."""
        found = {}
        spelling = cython.cast(SpellingPtr, self.spellings.buffer.data)
        while cython.cast(BytePtr, spelling) < self.spellings.buffer.data + self.spellings.buffer.size:
            found[spelling.token] = cython.cast(cython.p_char, spelling + 1)[: spelling.size].decode("utf-8")
            spelling = next_spelling(spelling)
        return found

    def join_words(self, word_counts: Sequence[int]) -> None:
        """Turns texts that are single words into longer ones of so many words each."""
        starts = cython.cast(cython.pointer[int64_t], self.starts.buffer.data)
        tokens = cython.cast(TokenPtr, self.tokens.buffer.data)
        first: Size = 0
        count: Size
        word: Size
        index: Size
        text: Size
        joined: Memory = Memory((len(word_counts) + 1) * cython.sizeof(int64_t))
        for text, count in enumerate(word_counts, 1):
            for word in range(count if self.aligned else 0):
                for index in range(starts[first + word], starts[first + word + 1]):
                    tokens[index].word = word
            first += count
            cython.cast(cython.pointer[int64_t], joined.buffer.data)[text] = starts[first]
        self.starts = joined
