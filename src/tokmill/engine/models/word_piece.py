# cython: infer_types=True
"""The models that look words, or their longest parts, up in the vocabulary."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.layout import (
    WORD_END,
    BytePtr,
    Flag,
    NodePtr,
    PiecePtr,
    Size,
    Status,
    U32Ptr,
    WordPtr,
    WorkPtr,
    u32,
)
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.models.word_piece import Longest, LongestPtr, Walk, WalkPtr
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.errors import LoadError
from tokmill.spec import models as spec


@cython.cclass
class WordLevel(Model):
    def __init__(self, model: spec.WordLevel | spec.WordPiece, hidden: Set[str]) -> None:
        self.trie = Trie(Keys(model.vocab.items(), hidden))
        self.unk_id, self.unk_name = model.vocab.get(model.unk_token, -1), model.unk_token

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        while word < end:
            value = self.trie.nodes[self.trie.walk(ROOT, text.data + word.start, word.end - word.start)].value
            work.word = word.number
            emit(work, text, value - 1 if value else self.unknown(), word.start, word.end)
            word.reach = work.out.size
            word += 1


@cython.final
@cython.cclass
class WordPiece(WordLevel):
    after_prefix: u32
    most_chars: Size

    def __init__(self, model: spec.WordPiece, hidden: Set[str]) -> None:
        if model.unk_token not in model.vocab:
            raise LoadError(f"the vocabulary lacks its unknown token {model.unk_token!r}")
        super().__init__(model, hidden)
        prefix: bytes = model.continuing_subword_prefix.encode()
        self.after_prefix = self.trie.walk(ROOT, prefix, len(prefix))
        self.most_chars = min(model.max_input_chars_per_word, 1 << 31)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        memory, most = cython.address(work.scratch[0].extra), end - word + 1
        memory.size = 0
        size: Size = most * (cython.sizeof(Walk) + cython.sizeof(u32)) + (text.size + 1) * cython.sizeof(
            Longest
        )
        walks: WalkPtr = cython.cast(WalkPtr, room(memory, size))
        starts = cython.cast(U32Ptr, walks + most)
        found: LongestPtr = cython.cast(LongestPtr, starts + most) + 1
        count: Size = 0
        index: Size
        for index in range(end - word):
            found[word[index].start].value, starts[count] = 0, word[index].start
            count += not self.is_too_long(text.data, word + index)
        root: u32 = ROOT
        rounds: Size = 0
        while count:
            _find_longest(self.trie.nodes, root, text.data, starts, count, walks, found)
            count, root = _next_starts(text.data, starts, count, found), self.after_prefix
            rounds += 1
            heed_signals_between(rounds - 1, rounds)
        while word < end:
            before, work.word = work.out.size, word.number
            position = word.start
            while position < word.end and found[position].value:
                emit(work, text, found[position].value - 1, position, found[position].end)
                position = found[position].end
            if position < word.end:
                work.out.size = before
                emit(work, text, self.unk_id, word.start, word.end)
            word.reach = work.out.size
            word += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_too_long(self, text: BytePtr, word: WordPtr) -> Flag:
        chars: Size = word.end - word.start
        position: Size
        if chars > self.most_chars:
            for position in range(word.start, word.end):
                chars -= text[position] & 0xC0 == 0x80
        return chars > self.most_chars


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_longest(
    nodes: NodePtr, root: u32, text: BytePtr, starts: U32Ptr, count: Size, walks: WalkPtr, found: LongestPtr
) -> cython.void:
    """Walks from all the starts side by side, without a branch. No token holds the WORD_END after a word."""
    index: Size
    for index in range(count):
        start = starts[index]
        walks[index], found[start] = Walk(start, start, root), Longest(start, 0)
    end: WalkPtr = walks + (count if root else 0)
    while end > walks:
        walk: WalkPtr = walks
        going: WalkPtr = walks
        while walk < end:
            start, position, node = walk.start, walk.position, walk.node
            child: u32 = nodes[node].base ^ text[position]
            goes: Size = nodes[child].parent == node
            value = nodes[child].value
            # Where no token ends, the entry before the first takes the write.
            place: LongestPtr = found + (start | cython.cast(Size, value & -goes != 0) - 1)
            place.end, place.value = position + 1, value
            going.start, going.position, going.node = start, position + 1, child
            walk, going = walk + 1, going + goes
        end = going


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _next_starts(text: BytePtr, starts: U32Ptr, count: Size, found: LongestPtr) -> Size:
    """Moves each start past its token, and drops those of words that have ended or failed."""
    kept: Size = 0
    index: Size
    for index in range(count):
        token: Longest = found[starts[index]]
        starts[kept] = token.end
        kept += (token.value != 0) & (text[token.end] != WORD_END)
    return kept
