# cython: infer_types=True
"""BPE's loop: merge the best-ranked pair, the leftmost among equals, until none is left.

Each symbol offers its merge as rank * 2**31 + index, in a double because the least of two doubles takes one
instruction. The offers meet in a tournament where each entry is the least of 16 on the level below, so a
short word needs one level and a long one stays near linear.

A merge waits for the one before it, mostly on memory. So words queue up in `work.words`, and take turns:
in each round all ask for their new pairs before any reads an answer.
"""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.intrinsics import prefetch
from cython.cimports.tokmill.engine.layout import BytePtr, Size, Status, WorkPtr, u32
from cython.cimports.tokmill.engine.models.merge_table import (
    NO_RANK,
    MergeTable,
    Pairs,
    filter_bits,
    pair_key,
)
from cython.cimports.tokmill.engine.models.merging import (
    Question,
    QuestionPtr,
    Queued,
    QueuedPtr,
    Symbol,
    SymbolPtr,
    Word,
    WordPtr,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import next_random

# An id beyond any vocabulary.
STRANGER = cython.declare(u32, 1 << 24)
# The first pairs are looked up so many at a time.
FIRST_QUESTIONS = cython.declare(Size, 128)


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
def _ask(
    pairs: cython.pointer[Pairs], question: QuestionPtr, word: WordPtr, index: Size, following: Size
) -> QuestionPtr:
    """Withdraws a symbol's offer, and notes its new pair if that may merge. Returns the next question."""
    pair = pair_key(word.symbols[index].id, word.symbols[following].id)
    bits = filter_bits(pair)
    passes: Size = pairs.filter[pair >> pairs.filter_shift] & bits == bits
    prefetch(pairs.slots + (pair >> pairs.slot_shift & -passes))
    word.offers[index] = _packed(NO_RANK, index)
    question[0] = Question(pair, word.symbols + index, word.offers + index)
    return question + passes


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _answer(pairs: cython.pointer[Pairs], question: QuestionPtr, end: QuestionPtr) -> cython.void:
    while question < end:
        slot = pairs.slots + (question.pair >> pairs.slot_shift)
        while slot.pair != question.pair and slot.pair:
            slot += 1
        if slot.pair:
            question.symbol.result = slot.result
            question.offer[0] -= _packed(NO_RANK - slot.rank, 0)
        question += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _merge(pairs: cython.pointer[Pairs], question: QuestionPtr, word: WordPtr) -> QuestionPtr:
    symbols, index = word.symbols, _index_of(word.best)
    word.index = index
    symbol = symbols + index
    absorbed = word.absorbed = symbol.next
    following = symbols[absorbed].next
    symbol.id, symbol.end, symbol.next = symbol.result, symbols[absorbed].end, following
    symbols[following].previous = index
    word.offers[absorbed] = _packed(NO_RANK, 0)
    return _ask(pairs, _ask(pairs, question, word, index, following), word, symbol.previous, index)


@cython.cfunc
@cython.nogil
def open_word(work: WorkPtr, most_symbols: Size) -> SymbolPtr:
    """Room for a new word's symbols, whose ids and spans the caller writes from index 1 on."""
    memory = cython.address(work.scratch[0].extra)
    memory.size = (
        (cython.cast(QueuedPtr, work.words.data + work.words.size) - 1).end if work.words.size else 0
    )
    return cython.cast(SymbolPtr, room(memory, _size_of(most_symbols)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _size_of(count: Size) -> Size:
    """Of a word's symbols and tournament."""
    offers: Size = count + 17 + (0 if count < 16 else count // 8 + 160)
    return (count + 2) * cython.sizeof(Symbol) + offers * cython.sizeof(cython.double)


@cython.cfunc
@cython.nogil
def close_word(work: WorkPtr, count: Size) -> Size:
    """Queues the word, and returns its number."""
    start = work.scratch[0].extra.size
    queued = cython.cast(QueuedPtr, room(cython.address(work.words), cython.sizeof(Queued)))
    queued[0] = Queued(count, start, start + _size_of(count))
    work.words.size += cython.sizeof(Queued)
    return work.words.size // cython.sizeof(Queued) - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _open_offers(pairs: cython.pointer[Pairs], questions: QuestionPtr, words: WordPtr, count: Size) -> Status:
    """Links each word's symbols, and finds their first offers."""
    question = questions
    number: Size
    index: Size
    for number in range(count):
        word = words[number]
        word.symbols[0].id = word.symbols[word.count + 1].id = STRANGER
        word.offers[0] = _packed(NO_RANK, 0)
        for index in range(16):
            word.offers[word.count + 1 + index] = _packed(NO_RANK, 0)
        for index in range(1, word.count + 1):
            heed_signals_between(index - 1, index)
            word.symbols[index].previous, word.symbols[index].next = index - 1, index + 1
            question = _ask(pairs, question, cython.address(word), index, index + 1)
            if question == questions + FIRST_QUESTIONS:
                _answer(pairs, questions, question)
                question = questions
    _answer(pairs, questions, question)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _raise_tournament(word: WordPtr) -> cython.void:
    width: Size = word.count + 1
    index: Size
    while width > 16:
        level = word.summit
        word.summit, width = level + width + 16, (width + 15) >> 4
        for index in range(width + 16):
            word.summit[index] = _least(level + 16 * index) if index < width else _packed(NO_RANK, 0)


@cython.cfunc
@cython.nogil
def merge_words(work: WorkPtr, table: MergeTable, first: Size, dropout: cython.double) -> Status:
    """Finishes the queued words from number `first` on, one merge of each in every round."""
    pairs = table.pairs
    queued = cython.cast(QueuedPtr, work.words.data) + first
    count: Size = work.words.size // cython.sizeof(Queued) - first
    work.scratch[0].text.size = 0
    size = count * cython.sizeof(Word) + (2 * count + FIRST_QUESTIONS) * cython.sizeof(Question)
    words = cython.cast(WordPtr, room(cython.address(work.scratch[0].text), size))
    questions = cython.cast(QuestionPtr, words + count)
    number: Size
    for number in range(count):
        symbols = cython.cast(SymbolPtr, work.scratch[0].extra.data + queued[number].start)
        offers = cython.cast(cython.p_double, symbols + queued[number].count + 2)
        words[number] = Word(symbols, offers, offers, 0, queued[number].count, 0, 0)
    _open_offers(cython.address(pairs), questions, words, count)
    for number in range(count):
        _raise_tournament(words + number)
    rounds: Size = 0
    while count:
        rounds += 1
        heed_signals_between(rounds - 1, rounds)
        for number in range(count):
            word = words + number
            if word.count >= 16 and word.index:
                _carry_up(
                    word.offers, word.count + 1, word.symbols[word.index].previous, word.index, word.absorbed
                )
            word.best = _least(word.summit)
        for number in range(count if dropout else 0):
            words[number].best = _best_kept(work, words + number, dropout)
        # Finished words drop out without a branch, so that no wrong guess stalls the others.
        active: Size = 0
        for number in range(count):
            words[active] = words[number]
            active += words[number].best < _packed(NO_RANK, 0)
        count, question = active, questions
        for number in range(count):
            question = _merge(cython.address(pairs), question, words + number)
        _answer(cython.address(pairs), questions, question)


@cython.cfunc
@cython.nogil
def _best_kept(work: WorkPtr, word: WordPtr, dropout: cython.double) -> cython.double:
    """The best offer that is not dropped. The dropped ones return for the next round."""
    dropped = cython.address(work.scratch[0].origins)
    dropped.size = 0
    while (best := _least(word.summit)) < _packed(NO_RANK, 0) and next_random(work) < dropout:
        append(dropped, cython.cast(BytePtr, cython.address(best)), cython.sizeof(best))
        _replace_offer(word, _index_of(best), _packed(NO_RANK, 0))
    for offer in cython.cast(cython.p_double, dropped.data)[: dropped.size // cython.sizeof(best)]:
        _replace_offer(word, _index_of(offer), offer)
    return best


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _replace_offer(word: WordPtr, index: Size, offer: cython.double) -> cython.void:
    word.offers[index] = offer
    _carry_up(word.offers, word.count + 1, index, index, index)
