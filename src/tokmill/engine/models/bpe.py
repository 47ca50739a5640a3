# cython: infer_types=True
"""Byte-pair encoding: spells a word as symbols, which merging.py then merges."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    TICKET,
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Status,
    WorkPtr,
    u32,
)
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.models.merge_table import MergeTable
from cython.cimports.tokmill.engine.models.merging import (
    Queued,
    QueuedPtr,
    Symbol,
    SymbolPtr,
    close_word,
    merge_words,
    open_word,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.joins import Joins
from tokmill.engine.models.base import BYTE_TOKENS
from tokmill.engine.token_set import TokenSet
from tokmill.spec import models as spec


@cython.final
@cython.cclass
class BPE(Model):
    table: MergeTable
    atoms: Trie
    byte_level: Flag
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
    whole_words = cython.declare(object, visibility="readonly")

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
        if not byte_level:
            self.trie = Trie(keys)
            self.after_prefix = self.trie.walk(ROOT, self.affixes[0], self.affix_sizes[0])
        if model.ignore_merges and not model.dropout:
            self.whole_words = TokenSet(keys)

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
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        done: Size = 0
        position: Size = 0
        atom = cython.declare(u32)
        while self.atoms is not None and position < piece.size:
            length = self.atoms.longest(
                ROOT, piece.data + position, piece.size - position, cython.address(atom)
            )
            if length:
                self.encode(work, piece, done, position)
                done = position + length
                emit(work, piece, atom, position, done)
            position += length or 1
        self.encode(work, piece, done, piece.size)
        work.word += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        # Byte fallback spells a character's affixes too.
        most: Size = (end - start) * (
            1 + (self.affix_sizes[0] if self.byte_fallback else 0)
        ) + self.affix_sizes[1]
        symbols = open_word(work, most)
        count: Size = 0
        if self.byte_level:
            while start < end:
                value, symbol = self.byte_values[piece.data[start]], symbols + count + 1
                symbol.id, symbol.start, symbol.end = value - 1, start, start + 1
                count += value != 0
                heed_signals_between(start, start + 1)
                start += 1
        else:
            count = self.spell(piece, symbols + 1, start, end)
        number = close_word(work, count)
        if work.defers:
            return emit(work, piece, TICKET | number, 0, 0)
        merge_words(work, self.table, number, self.dropout)
        self.emit_word(work, piece, number)
        work.words.size -= cython.sizeof(Queued)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def catch_up(self, work: WorkPtr, first: Size) -> Status:
        merge_words(work, self.table, first // cython.sizeof(Queued), 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def redeem(self, work: WorkPtr, ticket: u32) -> Status:
        self.emit_word(work, cython.NULL, ticket - TICKET)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def emit_word(self, work: WorkPtr, piece: PiecePtr, number: Size) -> Status:
        word = cython.cast(QueuedPtr, work.words.data) + number
        symbols = cython.cast(SymbolPtr, work.scratch[0].extra.data + word.start)
        index: Size = 1
        while index <= word.count:
            emit(work, piece, symbols[index].id, symbols[index].start, symbols[index].end)
            index = symbols[index].next

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell(self, piece: PiecePtr, symbols: SymbolPtr, position: Size, stop: Size) -> Size:
        """Writes a symbol for each character, and returns how many."""
        count: Size = 0
        unknown = Symbol(0, 0, 0, 0, 0, 0)
        while position < stop:
            start, position = position, position + char_size(piece.data[position])
            heed_signals_between(start, position)
            node = self.trie.walk(self.after_prefix if start else ROOT, piece.data + start, position - start)
            if position == piece.size:
                node = self.trie.walk(node, self.affixes[1], self.affix_sizes[1])
            value = self.trie.nodes[node].value
            falls_back: Flag = not value and self.byte_fallback
            if falls_back and (written := self.spell_bytes(piece, symbols + count, start, position)):
                # As in tokenizers, these go before an unknown token that is still open.
                count += written
                continue
            if not value and self.fuse_unk and unknown.end:
                unknown.end = position
                continue
            if unknown.end:
                symbols[count], unknown.end = unknown, 0
                count += 1
            if value:
                symbols[count] = Symbol(value - 1, 0, 0, 0, start, position)
                count += 1
            elif self.names_unk:
                unknown = Symbol(self.unknown(), 0, 0, 0, start, position)
        symbols[count] = unknown
        return count + (unknown.end != 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell_bytes(self, piece: PiecePtr, symbols: SymbolPtr, start: Size, end: Size) -> Size:
        """Writes byte tokens for a character and its affixes. Returns how many, or 0 if one is missing."""
        before = self.affix_sizes[0] if start else 0
        through = before + end - start
        count = through + (self.affix_sizes[1] if end == piece.size else 0)
        index: Size
        for index in range(count):
            if index < before:
                byte = self.affixes[0][index]
            else:
                byte = (
                    piece.data[start + index - before]
                    if index < through
                    else self.affixes[1][index - through]
                )
            if not self.byte_values[byte]:
                return 0
            symbols[index] = Symbol(self.byte_values[byte] - 1, 0, 0, 0, start, end)
        return count
