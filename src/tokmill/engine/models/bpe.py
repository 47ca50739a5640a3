# cython: infer_types=True
"""Byte-pair encoding: spells a word as symbols, which merging.py then merges."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.buffer import room
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Span,
    Status,
    U32Ptr,
    Word,
    WordPtr,
    WorkPtr,
    u32,
)
from cython.cimports.tokmill.engine.models.base import Model, queue_word
from cython.cimports.tokmill.engine.models.head_start import HeadStart
from cython.cimports.tokmill.engine.models.merge_table import MergeTable
from cython.cimports.tokmill.engine.models.merging import (
    BOUNDARY,
    FINAL,
    GONE,
    Board,
    BoardPtr,
    merge_words,
    open_board,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit
from cython.cimports.tokmill.engine.token_set import TokenSet
from cython.cimports.tokmill.engine.trie import ROOT, KeyPtr, Keys, Trie
from cython.cimports.tokmill.engine.validity import valid_until
from cython.cimports.tokmill.engine.workspace import borrow

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.joins import Joins
from tokmill.engine.models.base import BYTE_TOKENS
from tokmill.spec import models as spec

# So many tokens are merged at a time, to see which come out whole.
TOKENS_PER_TRIAL = cython.declare(Size, 256)


@cython.final
@cython.cclass
class BPE(Model):
    table: MergeTable
    atoms: Trie
    head_start: HeadStart
    # For each byte, one more than the id of its letter or fallback token, or 0.
    byte_values: u32[256]
    byte_fallback: Flag
    fuse_unk: Flag
    names_unk: Flag
    after_prefix: u32
    prefix: bytes
    suffix: bytes
    affixes: BytePtr[2]
    affix_sizes: Size[2]
    dropout: cython.double
    # With `ignore_merges`, the tokens that a word is first looked up among.
    whole_words: TokenSet

    def __init__(self, model: spec.BPE, hidden: Set[str], byte_level: Flag) -> None:
        vocab = model.vocab
        self.table = MergeTable(model, {vocab[token] for token in hidden if token in vocab})
        self.dropout, self.is_random = model.dropout or 0, bool(model.dropout)
        self.byte_fallback, self.fuse_unk = model.byte_fallback, model.fuse_unk
        self.unk_name, self.names_unk = model.unk_token, model.unk_token is not None
        self.unk_id = -1 if model.unk_token is None else vocab.get(model.unk_token, -1)
        self.prefix = (model.continuing_subword_prefix or "").encode()
        self.suffix = (model.end_of_word_suffix or "").encode()
        self.affixes[0], self.affix_sizes[0] = self.prefix, len(self.prefix)
        self.affixes[1], self.affix_sizes[1] = self.suffix, len(self.suffix)
        for byte, token in enumerate(ALPHABET if byte_level else BYTE_TOKENS):
            self.byte_values[byte] = vocab.get(token, -1) + 1
        if model.atoms:
            self.atoms = Trie(Keys([(atom, vocab[atom]) for atom in model.atoms if atom in vocab], hidden))
        keys: Keys = Keys(vocab.items(), hidden, byte_level)
        # Only under these conditions is each token the plain concatenation of its parts.
        if not (self.prefix or self.suffix or self.is_random) and self.table.id_bound:
            self.joins = self.find_joins(keys, vocab, byte_level)
        if byte_level:
            self.reads_bytes, self.head_start = True, HeadStart(self.byte_values)
            if self.joins is not None:
                self.head_start.learn(self.table, keys)
        else:
            # Only single characters are looked up, with their affixes.
            self.trie = Trie(keys.shortest(len(self.prefix) + 4 + len(self.suffix)))
            self.after_prefix = self.trie.walk(ROOT, self.affixes[0], self.affix_sizes[0])
        if model.ignore_merges and not model.dropout:
            self.heed_whole_words(keys)

    @cython.cfunc
    def heed_whole_words(self, keys: Keys) -> None:
        """Looking a word up matters only for the tokens that merging does not make of their own text.

        A cut inside a word could leave such a token by itself, so there is none at its ends.
        """
        if self.head_start is None or self.joins is None:
            self.whole_words, self.joins = TokenSet(keys), None
            return
        unreached: list = []
        space = borrow(False)
        try:
            for first in range(0, keys.count, TOKENS_PER_TRIAL):
                unreached += self.unreached_among(cython.address(space.work), keys, first)
        finally:
            space.give_back(0)
        if unreached:
            self.whole_words = TokenSet(Keys(unreached))
            self.joins.guard_ends([token for token, _ in unreached])

    @cython.cfunc
    def unreached_among(self, work: WorkPtr, keys: Keys, first: Size) -> list:
        """Merges the text of some tokens. One that is not valid UTF-8 is no word, and so does not matter."""
        text, entries = keys.text.buffer.data, cython.cast(KeyPtr, keys.entries.buffer.data) + first
        for key in entries[: min(keys.count - first, TOKENS_PER_TRIAL)]:
            if valid_until(text + key.start, key.size) == key.size:
                work.word = key.id
                queue_word(work, 0, 0, text + key.start, key.size)
        count: Size = work.queue.words.size // cython.sizeof(Word)
        work.out.size = 0
        self.catch_up(work)
        unreached = []
        start: Size = 0
        for word in cython.cast(WordPtr, work.queue.words.data)[:count]:
            ids = cython.cast(U32Ptr, work.out.data + start)
            if word.reach - start != cython.sizeof(u32) or ids[0] != word.number:
                unreached.append((work.queue.text.data[word.start : word.end].decode("utf-8"), word.number))
            start = word.reach
        return unreached

    @cython.cfunc
    def find_joins(self, keys: Keys, vocab: dict, byte_level: Flag) -> object:
        """A character outside the vocabulary may vanish or fuse, which brings its neighbours together."""
        missing = [byte for byte in range(256) if not self.byte_values[byte]]
        if byte_level:
            joins = Joins(keys, unknown=0)
            joins.bind(missing)
            return joins
        # Byte tokens keep their neighbours apart, unless some longer token is made of them.
        made_of_bytes = [token for token in vocab if "<0x" in token and len(token) > len("<0x00>")]
        bytes_stay_apart = self.byte_fallback and not missing and not made_of_bytes
        return Joins(keys, unknown=0 if bytes_stay_apart else 2)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, words: WordPtr, end: WordPtr) -> Status:
        memory = cython.declare(Board)
        board = cython.address(memory)
        count: Size = end - words
        index: Size
        # Byte fallback spells a character's affixes too.
        most: Size = text.size * (1 + self.affix_sizes[0] * self.byte_fallback) + count * self.affix_sizes[1]
        open_board(work, board, most, count)
        for index in range(0 if self.whole_words is None else count):
            word = words + index
            # Until its tokens are output, the reach of a word that is a token is one more than its id.
            if key := self.whole_words.find(text.data + word.start, word.end - word.start):
                word.reach = key.id + 1
        if self.head_start is not None:
            self.head_start.spell(board, text)
        else:
            board.size = 1
            for index in range(count):
                self.spell_word(board, text.data, words + index)
        merge_words(work, board, self.table, self.dropout)
        if work.aligned or self.whole_words is not None:
            _emit_tokens(work, board, text, words)
        else:
            _emit_ids(work, board, words)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def spell_word(self, board: BoardPtr, text: BytePtr, word: WordPtr) -> Status:
        atom = cython.declare(u32)
        done = position = word.end if word.reach else word.start
        while self.atoms is not None and position < word.end:
            if length := self.atoms.longest(ROOT, text + position, word.end - position, cython.address(atom)):
                self.spell_chars(board, text, word, done, position)
                done = position + length
                _add(board, atom | FINAL, position, done)
            position += length or 1
        self.spell_chars(board, text, word, done, word.end)
        _add(board, BOUNDARY, 0, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell_chars(
        self, board: BoardPtr, text: BytePtr, word: WordPtr, position: Size, stop: Size
    ) -> Status:
        unknown = Span(0, 0)
        while position < stop:
            start, position = position, position + char_size(text[position])
            heed_signals_between(start, position)
            is_inner: Flag = start > word.start
            node = self.trie.walk(self.after_prefix if is_inner else ROOT, text + start, position - start)
            if position == word.end:
                node = self.trie.walk(node, self.affixes[1], self.affix_sizes[1])
            value = self.trie.nodes[node].value
            # As in tokenizers, byte tokens go before an unknown token that is still open.
            if not value and self.byte_fallback and self.fall_back(board, text, word, start, position):
                continue
            if not value and self.fuse_unk and unknown.end:
                unknown.end = position
                continue
            if unknown.end:
                _add(board, self.unknown(), unknown.start, unknown.end)
            if value:
                _add(board, value - 1, start, position)
            unknown = Span(start, position if self.names_unk and not value else 0)
        if unknown.end:
            _add(board, self.unknown(), unknown.start, unknown.end)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fall_back(self, board: BoardPtr, text: BytePtr, word: WordPtr, start: Size, end: Size) -> Flag:
        """Adds byte tokens for a character and its affixes, unless one is missing."""
        before = self.affix_sizes[0] if start > word.start else 0
        through = before + end - start
        index: Size
        for index in range(through + (self.affix_sizes[1] if end == word.end else 0)):
            if index < before:
                byte = self.affixes[0][index]
            else:
                byte = text[start + index - before] if index < through else self.affixes[1][index - through]
            if not self.byte_values[byte]:
                board.size -= index
                return False
            _add(board, self.byte_values[byte] - 1, start, end)
        return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add(board: BoardPtr, id: u32, start: Size, end: Size) -> cython.void:
    board.ids[board.size], board.spans[board.size] = id, Span(start, end)
    board.size += 1


@cython.cfunc
@cython.inline
@cython.nogil
def _emit_ids(work: WorkPtr, board: BoardPtr, word: WordPtr) -> Status:
    room(cython.address(work.out), board.size * cython.sizeof(u32))
    out, ids = work.out.data, board.ids + 1
    reach: Size = work.out.size
    for id in ids[: board.size - 1]:
        cython.cast(U32Ptr, out + reach)[0], word.reach = id & ~FINAL, reach
        reach += (id & (BOUNDARY | GONE) == 0) * cython.sizeof(u32)
        word += id == BOUNDARY
    work.out.size = reach


@cython.cfunc
@cython.nogil
def _emit_tokens(work: WorkPtr, board: BoardPtr, text: PiecePtr, word: WordPtr) -> Status:
    index: Size = 1
    while index < board.size:
        work.word = word.number
        if word.reach:
            emit(work, text, word.reach - 1, word.start, word.end)
        while board.ids[index] != BOUNDARY:
            if not word.reach:
                start, end = board.spans[index].start, board.spans[board.next[index] - 1].end
                emit(work, text, board.ids[index] & ~FINAL, start, end)
            index = board.next[index]
        word.reach = work.out.size
        word, index = word + 1, index + 1
