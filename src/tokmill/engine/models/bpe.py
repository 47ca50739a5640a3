# cython: infer_types=True
"""Byte-pair encoding: merge the best-ranked pair, the leftmost among equals, until none is left."""

from collections.abc import Set

import cython
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.intrinsics import char_size
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    PiecePtr,
    Size,
    Status,
    U64Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.models.bpe import Offers, OffersPtr, Symbol, SymbolPtr
from cython.cimports.tokmill.engine.models.merge_table import MergeTable, merge_number
from cython.cimports.tokmill.engine.stage import Stage, emit, next_random
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.joins import Joins
from tokmill.engine.models.base import BYTE_TOKENS
from tokmill.spec import models as spec

NO_OFFER = cython.declare(u64, 0xFFFFFFFF00000000)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _least_of_four(offers: U64Ptr) -> u64:
    return min(min(offers[0], offers[1]), min(offers[2], offers[3]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _least(offers: U64Ptr) -> u64:
    low = min(_least_of_four(offers), _least_of_four(offers + 4))
    return min(low, min(_least_of_four(offers + 8), _least_of_four(offers + 12)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _settle(offers: OffersPtr, first: Size, last: Size) -> cython.void:
    """Carries changes in the blocks of two symbols up to the top."""
    level: Size
    for level in range(offers.top):
        first, last = first >> 4, last >> 4
        offers.levels[level + 1][first] = _least(offers.levels[level] + 16 * first)
        if last != first:
            offers.levels[level + 1][last] = _least(offers.levels[level] + 16 * last)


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
    ignore_merges = cython.declare(Flag, visibility="readonly")

    def __init__(self, model: spec.BPE, hidden: Set[str], byte_level: Flag) -> None:
        vocab = model.vocab
        self.table = MergeTable(model, {vocab[token] for token in hidden if token in vocab})
        self.dropout, self.is_random = model.dropout or 0, bool(model.dropout)
        self.ignore_merges = model.ignore_merges and not model.dropout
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
        if not (self.prefix or self.suffix or self.is_random) and len(set(vocab.values())) == len(vocab):
            self.joins = self.find_joins(keys, vocab)
        if self.ignore_merges or not byte_level:
            self.trie = Trie(keys)
            self.after_prefix = self.trie.walk(ROOT, self.affixes[0], self.affix_sizes[0])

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
        # One symbol for each byte, the affixes of byte fallback, and two that frame the word.
        most: Size = (
            piece.size * (1 + (self.affix_sizes[0] if self.byte_fallback else 0)) + self.affix_sizes[1] + 2
        )
        symbols = cython.cast(
            SymbolPtr, room(cython.address(work.scratch[0].extra), most * cython.sizeof(Symbol))
        )
        done: Size = 0
        position: Size = 0
        atom = cython.declare(u32)
        while self.atoms is not None and position < piece.size:
            length = self.atoms.longest(
                ROOT, piece.data + position, piece.size - position, cython.address(atom)
            )
            if length:
                self.encode(work, piece, symbols, done, position)
                done = position + length
                emit(work, piece, atom, position, done)
            position += length or 1
        self.encode(work, piece, symbols, done, piece.size)
        work.word += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def encode(self, work: WorkPtr, piece: PiecePtr, symbols: SymbolPtr, start: Size, end: Size) -> Status:
        count: Size = 0
        if self.byte_level:
            while start < end:
                value = self.byte_values[piece.data[start]]
                symbols[count + 1] = Symbol(value - 1, 0, 0, 0, start, start + 1)
                count += value != 0
                start += 1
        else:
            count = self.spell(piece, symbols + 1, start, end)
        self.merge(work, symbols, count)
        index: Size = 1
        while index <= count:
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

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def offer(self, symbols: SymbolPtr, index: Size, following: Size, count: Size) -> u64:
        number = merge_number(cython.address(self.table.pairs), symbols[index].id, symbols[following].id)
        merge = self.table.merges[number & -cython.cast(u32, (index > 0) & (following <= count))]
        symbols[index].result = merge.result
        return cython.cast(u64, merge.rank) << 32 | index

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def merge(self, work: WorkPtr, symbols: SymbolPtr, count: Size) -> Status:
        """Merges the symbols from 1 to `count`. The two beside them frame the word, and never merge."""
        offers = cython.declare(Offers)
        space = room(cython.address(work.scratch[0].text), (count + count // 8 + 256) * cython.sizeof(u64))
        leaves = offers.levels[0] = cython.cast(U64Ptr, space)
        symbols[0].id = symbols[count + 1].id = 0
        index: Size
        leaves[0] = NO_OFFER
        for index in range(1, count + 1):
            symbols[index].previous, symbols[index].next = index - 1, index + 1
            leaves[index] = self.offer(symbols, index, index + 1, count)
        offers.top, width = 0, count + 1
        while True:
            level = offers.levels[offers.top]
            for index in range(16):
                level[width + index] = NO_OFFER
            if width <= 16:
                break
            offers.top += 1
            offers.levels[offers.top], width = level + width + 16, (width + 15) >> 4
            for index in range(width):
                offers.levels[offers.top][index] = _least(level + 16 * index)
        while True:
            best = self.after_dropout(work, cython.address(offers)) if self.is_random else _least(level)
            if best >= NO_OFFER:
                return 0
            index = cython.cast(u32, best)
            symbol = symbols + index
            absorbed, previous = symbol.next, symbol.previous
            following = symbols[absorbed].next
            symbol.id, symbol.end, symbol.next = symbol.result, symbols[absorbed].end, following
            symbols[following].previous = index
            leaves[absorbed] = NO_OFFER
            leaves[index] = self.offer(symbols, index, following, count)
            leaves[previous] = self.offer(symbols, previous, index, count)
            if offers.top:
                _settle(cython.address(offers), previous, absorbed)
                if previous >> 4 != index >> 4 != absorbed >> 4:
                    _settle(cython.address(offers), index, index)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(0, check=True)
    def after_dropout(self, work: WorkPtr, offers: OffersPtr) -> u64:
        """The best offer that is not dropped. Dropped ones return for the next round."""
        dropped = cython.address(work.scratch[0].origins)
        dropped.size = 0
        while (best := _least(offers.levels[offers.top])) < NO_OFFER and next_random(work) < self.dropout:
            append(dropped, cython.cast(BytePtr, cython.address(best)), cython.sizeof(u64))
            offers.levels[0][cython.cast(u32, best)] = NO_OFFER
            _settle(offers, cython.cast(u32, best), cython.cast(u32, best))
        for offer in cython.cast(U64Ptr, dropped.data)[: dropped.size // cython.sizeof(u64)]:
            offers.levels[0][cython.cast(u32, offer)] = offer
            _settle(offers, cython.cast(u32, offer), cython.cast(u32, offer))
        return best


@cython.final
@cython.cclass
class WholeWords(Stage):
    """BPE's `ignore_merges`: a word that is a token goes no further."""

    trie: Trie

    def __init__(self, model: BPE) -> None:
        self.trie = model.trie

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        value = self.trie.nodes[self.trie.walk(ROOT, piece.data, piece.size)].value
        if not value:
            return self.next.run(work, piece)
        emit(work, piece, value - 1, 0, piece.size)
        work.word += 1

    def char_tables(self) -> list | None:
        """It allows no cut of its own, but the breaks of earlier stages hold."""
        return []
