# cython: infer_types=True
"""The models that look words, or their longest parts, up in the vocabulary."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.layout import PiecePtr, Size, Status, WorkPtr, u32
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
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        value = self.trie.nodes[self.trie.walk(ROOT, piece.data, piece.size)].value
        emit(work, piece, value - 1 if value else self.unknown(), 0, piece.size)
        work.word += 1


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
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        chars: Size = piece.size
        position: Size
        if chars > self.most_chars:
            for position in range(piece.size):
                chars -= piece.data[position] & 0xC0 == 0x80
        id = cython.declare(u32)
        before = work.out.size
        position = 0
        while position < piece.size and chars <= self.most_chars:
            node = self.after_prefix if position else ROOT
            length = self.trie.longest(node, piece.data + position, piece.size - position, cython.address(id))
            if length == 0:
                break
            emit(work, piece, id, position, position + length)
            position += length
        if position < piece.size:
            work.out.size = before
            emit(work, piece, self.unk_id, 0, piece.size)
        work.word += 1
