# cython: infer_types=True
"""Byte-pair encoding: spells a word as symbols, which merging.py then merges."""

import contextlib
from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Span,
    SpanPtr,
    Status,
    U32Ptr,
    WordPtr,
    WorkPtr,
    u32,
)
from cython.cimports.tokmill.engine.models.base import Model, queue_word
from cython.cimports.tokmill.engine.models.head_start import HeadStart
from cython.cimports.tokmill.engine.models.merge_table import ID_MASK, MergeTable
from cython.cimports.tokmill.engine.models.merging import (
    TURNS,
    BoardPtr,
    SymbolPtr,
    merge_words,
    open_board,
    place_word,
    room_for,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit
from cython.cimports.tokmill.engine.token_set import TokenSet
from cython.cimports.tokmill.engine.trie import ROOT, KeyPtr, Keys, Trie
from cython.cimports.tokmill.engine.workspace import borrow

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.joins import Joins
from tokmill.engine.models.base import BYTE_TOKENS
from tokmill.spec import models as spec

# Added to the id of a symbol that never merges.
FINAL = cython.declare(u32, ID_MASK + 1)


@cython.final
@cython.cclass
class BPE(Model):
    table: MergeTable
    atoms: Trie
    byte_level: Flag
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
        self.byte_level, self.byte_fallback, self.fuse_unk = byte_level, model.byte_fallback, model.fuse_unk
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
        if not (self.prefix or self.suffix or self.is_random) and self.table.ids_are_distinct:
            self.joins = self.find_joins(keys, vocab)
        if byte_level:
            self.head_start = HeadStart(self.byte_values)
            if self.joins is not None:
                self.head_start.learn(self.table, keys)
        else:
            self.trie = Trie(keys)
            self.after_prefix = self.trie.walk(ROOT, self.affixes[0], self.affix_sizes[0])
        if model.ignore_merges and not model.dropout:
            self.heed_whole_words(keys)

    @cython.cfunc
    def heed_whole_words(self, keys: Keys) -> None:
        """Looking a word up matters only for the tokens that merging does not make of their own text.

        A cut inside a word could leave such a token by itself, so there is none at its ends.
        """
        if not self.byte_level or self.joins is None:
            self.whole_words, self.joins = TokenSet(keys), None
            return
        text, key = keys.text.buffer.data, cython.cast(KeyPtr, keys.entries.buffer.data)
        end = key + keys.count
        unreached: list = []
        space = borrow(False)
        work = cython.address(space.work)
        try:
            while key < end:
                count: Size = min(end - key, TURNS)
                for token in key[:count]:
                    queue_word(work, 0, 0, text + token.start, token.size)
                work.out.size = reach = 0
                self.catch_up(work)
                for word in cython.cast(WordPtr, work.queue.words.data)[:count]:
                    if word.reach != reach + 4 or cython.cast(U32Ptr, work.out.data + reach)[0] != key.id:
                        # No word is part of a character.
                        with contextlib.suppress(UnicodeDecodeError):
                            unreached.append((text[key.start : key.start + key.size].decode("utf-8"), key.id))
                    key, reach = key + 1, word.reach
        finally:
            space.give_back(0)
        if unreached:
            self.whole_words = TokenSet(Keys(unreached))
            self.joins.guard_ends([token for token, _ in unreached])

    @cython.cfunc
    def find_joins(self, keys: Keys, vocab: dict) -> object:
        """A character outside the vocabulary may vanish or fuse, which brings its neighbours together."""
        missing = [byte for byte in range(256) if not self.byte_values[byte]]
        if self.byte_level:
            joins = Joins(keys, unknown=0)
            joins.bind(missing)
            return joins
        # Byte tokens keep their neighbours apart, unless some longer token is made of them.
        made_of_bytes = [token for token in vocab if "<0x" in token and len(token) > len("<0x00>")]
        bytes_stay_apart = self.byte_fallback and not missing and not made_of_bytes
        return Joins(keys, unknown=0 if bytes_stay_apart else 2)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def most_symbols(self, word: WordPtr) -> Size:
        # Byte fallback spells a character's affixes too.
        return (word.end - word.start) * (1 + self.affix_sizes[0] * self.byte_fallback) + self.affix_sizes[1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        placed = cython.declare(Span[TURNS])
        while word < end:
            board, first = open_board(work, self.most_symbols(word)), word
            stop = first + min(end - first, TURNS)
            while word < stop and board.used + room_for(self.most_symbols(word)) <= board.capacity:
                count = self.spell_word(board, text.data, word)
                placed[word - first] = Span(board.used if count else 0, board.used + count)
                if count:
                    place_word(board, self.table, count, self.is_random)
                word += 1
            merge_words(work, board, self.table, self.dropout)
            for number in range(word - first):
                _emit_word(work, board, text, first + number, placed[number])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def spell_word(self, board: BoardPtr, text: BytePtr, word: WordPtr) -> Size:
        """Writes a word's first symbols, and returns how many."""
        symbols, spans = board.symbols + board.used, board.spans + board.used
        if self.whole_words is not None and (
            key := self.whole_words.find(text + word.start, word.end - word.start)
        ):
            symbols.id, spans[0] = key.id, Span(word.start, word.end)
            return 1
        if self.byte_level:
            return self.head_start.spell(symbols, spans, text, word.start, word.end)
        atom = cython.declare(u32)
        count: Size = 0
        done = position = word.start
        while self.atoms is not None and position < word.end:
            if length := self.atoms.longest(ROOT, text + position, word.end - position, cython.address(atom)):
                count += self.spell_chars(symbols + count, spans + count, text, word, done, position)
                done = position + length
                symbols[count].id, spans[count] = atom | FINAL, Span(position, done)
                count += 1
            position += length or 1
        return count + self.spell_chars(symbols + count, spans + count, text, word, done, word.end)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell_chars(
        self, symbols: SymbolPtr, spans: SpanPtr, text: BytePtr, word: WordPtr, position: Size, stop: Size
    ) -> Size:
        """Writes a symbol for each character, and returns how many."""
        count: Size = 0
        unknown = Span(0, 0)
        while position < stop:
            start, position = position, position + char_size(text[position])
            heed_signals_between(start, position)
            is_inner: Flag = start > word.start
            node = self.trie.walk(self.after_prefix if is_inner else ROOT, text + start, position - start)
            if position == word.end:
                node = self.trie.walk(node, self.affixes[1], self.affix_sizes[1])
            value = self.trie.nodes[node].value
            falls_back: Flag = not value and self.byte_fallback
            if falls_back and (written := self.fall_back(symbols + count, text, word, start, position)):
                # As in tokenizers, these go before an unknown token that is still open.
                for _ in range(written):
                    spans[count] = Span(start, position)
                    count += 1
                continue
            if not value and self.fuse_unk and unknown.end:
                unknown.end = position
                continue
            if unknown.end:
                symbols[count].id, spans[count], unknown.end = self.unknown(), unknown, 0
                count += 1
            if value:
                symbols[count].id, spans[count] = value - 1, Span(start, position)
                count += 1
            elif self.names_unk:
                unknown = Span(start, position)
        if unknown.end:
            symbols[count].id, spans[count] = self.unknown(), unknown
        return count + (unknown.end != 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fall_back(self, symbols: SymbolPtr, text: BytePtr, word: WordPtr, start: Size, end: Size) -> Size:
        """Writes byte tokens for a character and its affixes. Returns how many, or 0 if one is missing."""
        before = self.affix_sizes[0] if start > word.start else 0
        through = before + end - start
        count = through + (self.affix_sizes[1] if end == word.end else 0)
        index: Size
        for index in range(count):
            if index < before:
                byte = self.affixes[0][index]
            else:
                byte = text[start + index - before] if index < through else self.affixes[1][index - through]
            if not self.byte_values[byte]:
                return 0
            symbols[index].id = self.byte_values[byte] - 1
        return count


@cython.cfunc
@cython.inline
@cython.nogil
def _emit_word(work: WorkPtr, board: BoardPtr, text: PiecePtr, word: WordPtr, placed: Span) -> Status:
    symbols, spans, work.word = board.symbols, board.spans, word.number
    index: Size = placed.start
    while index:
        following: Size = symbols[index].next
        last: Size = (following or placed.end) - 1
        emit(work, text, symbols[index].id & ID_MASK, spans[index].start, spans[last].end)
        index = following
    word.reach = work.out.size
