# cython: infer_types=True
"""Finds added tokens, leftmost and longest first, and hands on the text between them."""

from collections.abc import Sequence

import cython
from cython.cimports.libc.string import memchr
from cython.cimports.tokmill.engine.added_tokens import Entry
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.char_table import CharTable
from cython.cimports.tokmill.engine.intrinsics import char_at, char_before, char_size
from cython.cimports.tokmill.engine.layout import BytePtr, Flag, PiecePtr, Size, Status, WorkPtr, u8, u32
from cython.cimports.tokmill.engine.stage import Stage, emit_spelled
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.engine.char_table import members
from tokmill.spec import AddedToken

# A token with its id, and the spelling to look for.
Sought = tuple[int, AddedToken, str]


@cython.final
@cython.cclass
class TokenFinder:
    """The work of an AddedTokens stage. It has no place in a chain, so chains can share it.

    With `split_special`, a special token is still matched, and then left in the text.
    """

    trie: Trie
    memory: Memory
    entries: cython.pointer[Entry]
    starts_token: u8[256]
    # The first byte, where all the tokens, or all that ASCII text can hold, share it. Otherwise -1.
    only_start: cython.int[2]
    spaces: CharTable
    word_chars: CharTable

    def __init__(self, tokens: Sequence[Sought], split_special: bool) -> None:
        self.trie = Trie(Keys([(spelling, index) for index, (_, _, spelling) in enumerate(tokens)]))
        self.memory = Memory(len(tokens) * cython.sizeof(Entry))
        self.entries = cython.cast(cython.pointer[Entry], self.memory.buffer.data)
        for index, (id, token, spelling) in enumerate(tokens):
            skipped = split_special and token.special
            self.entries[index] = Entry(id, skipped, token.single_word, token.lstrip, token.rstrip)
            self.starts_token[spelling.encode()[0]] = True
            if token.single_word:
                self.word_chars = members("rust_word")
        self.only_start[0], self.only_start[1] = self.only_start_below(256), self.only_start_below(128)
        self.spaces = members("space")

    @cython.cfunc
    def only_start_below(self, bound: Size) -> cython.int:
        byte: Size
        starts = [byte for byte in range(bound) if self.starts_token[byte]]
        return starts[0] if len(starts) == 1 else -1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def divide(self, stage: Stage, work: WorkPtr, piece: PiecePtr) -> Status:
        data, size, is_space = piece.data, piece.size, self.spaces.kinds
        index = cython.declare(u32)
        done: Size = 0
        blank_until: Size = 0
        position = self.next_start(piece, 0)
        while position < size:
            length = self.trie.longest(ROOT, data + position, size - position, cython.address(index))
            start, end = position, position + length
            position = self.next_start(piece, position + (length or 1))
            if not length or self.is_refused(piece, self.entries + index, start, end):
                continue
            if self.entries[index].rstrip:
                end = max(end, blank_until)
                while end < size and is_space[char_at(data + end)]:
                    end += char_size(data[end])
                blank_until = end
            if self.entries[index].lstrip:
                while start > done and is_space[char_at(data + char_before(data, start))]:
                    start = char_before(data, start)
                start = max(start, done)
            if start < end:
                stage.forward(work, piece, done, start)
                emit_spelled(work, piece, self.entries[index].id, start, end)
                work.word += 1
            done = end
        stage.forward(work, piece, done, size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def next_start(self, piece: PiecePtr, position: Size) -> Size:
        data, only = piece.data, self.only_start[piece.ascii]
        starts: BytePtr = self.starts_token
        if only >= 0:
            found: BytePtr = cython.cast(BytePtr, memchr(data + position, only, piece.size - position))
            return found - data if found else piece.size
        lane: Size
        while position + 8 <= piece.size:
            seen: u8 = 0
            for lane in range(8):
                seen |= starts[data[position + lane]]
            if seen:
                break
            position += 8
        while position < piece.size and not starts[data[position]]:
            position += 1
        return position

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_refused(self, piece: PiecePtr, entry: cython.pointer[Entry], start: Size, end: Size) -> Flag:
        if entry.skipped or not entry.single_word:
            return entry.skipped
        is_word = self.word_chars.kinds
        after_word: Flag = start > 0 and is_word[char_at(piece.data + char_before(piece.data, start))]
        return after_word or (end < piece.size and is_word[char_at(piece.data + end)])


@cython.final
@cython.cclass
class AddedTokens(Stage):
    finder: TokenFinder

    def __init__(self, finder: TokenFinder) -> None:
        self.finder = finder

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        self.finder.divide(self, work, piece)
