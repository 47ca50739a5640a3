# cython: infer_types=True
"""BPE's loop: merge the best-ranked pair, the leftmost among equals, until none is left.

Each symbol offers its merge as rank * 2**31 + index, in a double because the least of two doubles takes one
instruction. The offers meet in a tournament where each entry is the least of 16 on the level below, so a
short word needs one level and a long one stays near linear.

A merge waits for the one before it, mostly on memory. So words queue up in `work.words`, and take turns.
"""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.layout import BytePtr, Size, Status, WorkPtr
from cython.cimports.tokmill.engine.models.merge_table import (
    NO_RANK,
    MergePtr,
    MergeTable,
    Pairs,
    merge_number,
)
from cython.cimports.tokmill.engine.models.merging import Symbol, SymbolPtr, Turn, Word, WordPtr
from cython.cimports.tokmill.engine.stage import next_random


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _packed(rank: cython.double, index: Size) -> cython.double:
    return rank * 2147483648.0 + index


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _index_of(offer: cython.double) -> Size:
    return cython.cast(int64_t, offer) & 0x7FFFFFFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _least_of_four(offers: cython.p_double) -> cython.double:
    return min(min(offers[0], offers[1]), min(offers[2], offers[3]))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _least(offers: cython.p_double) -> cython.double:
    low = min(_least_of_four(offers), _least_of_four(offers + 4))
    return min(low, min(_least_of_four(offers + 8), _least_of_four(offers + 12)))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _carry_up(level: cython.p_double, width: Size, first: Size, second: Size, third: Size) -> cython.void:
    """Replays the tournament above three entries, given in order. Each level is followed by 16 spare ones."""
    while width > 16:
        above = level + width + 16
        first, second, third = first >> 4, second >> 4, third >> 4
        above[second] = _least(level + 16 * second)
        if first != second:
            above[first] = _least(level + 16 * first)
        if third != second:
            above[third] = _least(level + 16 * third)
        level, width = above, (width + 15) >> 4


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _offer(
    pairs: cython.pointer[Pairs], merges: MergePtr, symbols: SymbolPtr, index: Size, following: Size
) -> cython.double:
    merge = merges[merge_number(pairs, symbols[index].id, symbols[following].id)]
    symbols[index].result = merge.result
    return _packed(merge.rank, index)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _merge(
    pairs: cython.pointer[Pairs], merges: MergePtr, memory: BytePtr, word: WordPtr, index: Size
) -> cython.void:
    symbols, offers = (
        cython.cast(SymbolPtr, memory + word.symbols),
        cython.cast(cython.p_double, memory + word.offers),
    )
    symbol = symbols + index
    absorbed, previous = symbol.next, symbol.previous
    following = symbols[absorbed].next
    symbol.id, symbol.end, symbol.next = symbol.result, symbols[absorbed].end, following
    symbols[following].previous = index
    offers[absorbed] = _packed(NO_RANK, 0)
    offers[index] = _offer(pairs, merges, symbols, index, following)
    offers[previous] = _offer(pairs, merges, symbols, previous, index)
    if word.count >= 16:
        _carry_up(offers, word.count + 1, previous, index, absorbed)


@cython.cfunc
@cython.nogil
def open_word(work: WorkPtr, most_symbols: Size) -> SymbolPtr:
    """Room for a new word's symbols, whose ids and spans the caller writes from index 1 on."""
    memory = cython.address(work.scratch[0].extra)
    memory.size = (cython.cast(WordPtr, work.words.data + work.words.size) - 1).end if work.words.size else 0
    offers: Size = most_symbols + most_symbols // 8 + 256
    return cython.cast(SymbolPtr, room(memory, (most_symbols + 2) * cython.sizeof(Symbol) + 8 * offers))


@cython.cfunc
@cython.nogil
def close_word(work: WorkPtr, table: MergeTable, count: Size) -> Size:
    """Queues the word, with its first offers. Returns its number."""
    memory, start, pairs = work.scratch[0].extra.data, work.scratch[0].extra.size, table.pairs
    symbols = cython.cast(SymbolPtr, memory + start)
    offers = level = cython.cast(cython.p_double, symbols + count + 2)
    symbols[0].id = symbols[count + 1].id = table.stranger
    offers[0] = _packed(NO_RANK, 0)
    index: Size
    for index in range(1, count + 1):
        symbols[index].previous, symbols[index].next = index - 1, index + 1
        offers[index] = _offer(cython.address(pairs), table.merges, symbols, index, index + 1)
    width: Size = count + 1
    while True:
        for index in range(16):
            level[width + index] = _packed(NO_RANK, 0)
        above = level + width + 16
        if width <= 16:
            break
        width = (width + 15) >> 4
        for index in range(width):
            above[index] = _least(level + 16 * index)
        level = above
    word = cython.cast(WordPtr, room(cython.address(work.words), cython.sizeof(Word)))
    word.count, word.symbols, word.offers = count, start, cython.cast(BytePtr, offers) - memory
    word.summit, word.end = cython.cast(BytePtr, level) - memory, cython.cast(BytePtr, above) - memory
    work.words.size += cython.sizeof(Word)
    return work.words.size // cython.sizeof(Word) - 1


@cython.cfunc
@cython.nogil
def merge_words(work: WorkPtr, table: MergeTable, first: Size) -> Status:
    """Finishes the queued words from number `first` on, one merge of each in every round."""
    memory, pairs, merges = work.scratch[0].extra.data, table.pairs, table.merges
    count: Size = work.words.size // cython.sizeof(Word) - first
    work.scratch[0].text.size = 0
    turns = cython.cast(
        cython.pointer[Turn], room(cython.address(work.scratch[0].text), count * cython.sizeof(Turn))
    )
    index: Size
    for index in range(count):
        turns[index].word = cython.cast(WordPtr, work.words.data) + first + index
    while count:
        # Finished words drop out without a branch, so that no wrong guess stalls the others.
        active: Size = 0
        for index in range(count):
            word = turns[index].word
            best = _least(cython.cast(cython.p_double, memory + word.summit))
            turns[active].word, turns[active].index = word, _index_of(best)
            active += best < _packed(NO_RANK, 0)
        count = active
        for index in range(count):
            _merge(cython.address(pairs), merges, memory, turns[index].word, turns[index].index)


@cython.cfunc
@cython.nogil
def merge_with_dropout(work: WorkPtr, table: MergeTable, number: Size, dropout: cython.double) -> Status:
    """Each offer in turn may be dropped. Dropped ones return after the next merge."""
    memory, word = work.scratch[0].extra.data, cython.cast(WordPtr, work.words.data) + number
    offers, dropped = (
        cython.cast(cython.p_double, memory + word.offers),
        cython.address(work.scratch[0].origins),
    )
    dropped.size = 0
    while (best := _least(cython.cast(cython.p_double, memory + word.summit))) < _packed(NO_RANK, 0):
        index = _index_of(best)
        if next_random(work) < dropout:
            append(dropped, cython.cast(BytePtr, cython.address(best)), cython.sizeof(best))
            offers[index] = _packed(NO_RANK, 0)
            _carry_up(offers, word.count + 1, index, index, index)
            continue
        for offer in cython.cast(cython.p_double, dropped.data)[: dropped.size // cython.sizeof(best)]:
            back = _index_of(offer)
            offers[back] = offer
            _carry_up(offers, word.count + 1, back, back, back)
        dropped.size = 0
        _merge(cython.address(table.pairs), table.merges, memory, word, index)
