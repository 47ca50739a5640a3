# cython: infer_types=True
"""The models that look words, or their longest parts, up in the vocabulary."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.layout import PiecePtr, Size, Status, WordPtr, WorkPtr, u32
from cython.cimports.tokmill.engine.models.base import Model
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
        id = cython.declare(u32)
        position: Size
        while word < end:
            chars: Size = word.end - word.start
            if chars > self.most_chars:
                for position in range(word.start, word.end):
                    chars -= text.data[position] & 0xC0 == 0x80
            before, work.word = work.out.size, word.number
            position = word.start
            node: u32 = ROOT
            while position < word.end and chars <= self.most_chars:
                length = self.trie.longest(
                    node, text.data + position, word.end - position, cython.address(id)
                )
                if length == 0:
                    break
                emit(work, text, id, position, position + length)
                position, node = position + length, self.after_prefix
            if position < word.end:
                work.out.size = before
                emit(work, text, self.unk_id, word.start, word.end)
            word.reach = work.out.size
            word += 1
