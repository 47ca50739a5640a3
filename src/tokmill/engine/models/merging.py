# cython: infer_types=True
"""BPE's loop: merge the best-ranked pair, the leftmost among equals, until none is left.

Each symbol offers its merge as a number that is greater for a better rank, and then for an earlier lane. A
word of up to 32 symbols takes the greatest of its 32 offers. A longer one has a tournament, in which each
entry is the greatest of 32 on the level below, so that it stays near linear.

A merge waits for the one before it, mostly on memory. So words take turns: in each round all choose, all
merge and ask about their new pairs, and only then is any answer read.
"""

import cython
from cython.cimports.libc.string import memset
from cython.cimports.tokmill.engine.buffer import append, room
from cython.cimports.tokmill.engine.intrinsics import greatest, prefetch
from cython.cimports.tokmill.engine.layout import (
    BytePtr,
    Flag,
    Size,
    Span,
    SpanPtr,
    Status,
    U32Ptr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.models.merge_table import (
    ID_MASK,
    OFFERED,
    MergePtr,
    MergeTable,
    pair_key,
    passing_bit,
)
from cython.cimports.tokmill.engine.models.merging import (
    LANES,
    QUESTIONS,
    TURNS,
    Board,
    BoardPtr,
    LongWord,
    Question,
    QuestionPtr,
    Symbol,
    SymbolPtr,
    room_for,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import next_random

MOST_ENTRIES = cython.declare(Size, (1 << 32) - 1)


@cython.cfunc
@cython.nogil
def open_board(work: WorkPtr, most_symbols: Size) -> BoardPtr:
    """An empty board with room for its first word. The caller writes a word's ids and spans at `used`."""
    capacity: Size = LANES + max(TURNS * LANES, room_for(most_symbols))
    if capacity > MOST_ENTRIES:
        raise ValueError("a word has too many symbols; encode the text in parts")
    memory = cython.address(work.scratch[0].extra)
    memory.size = 0
    entry_size: Size = cython.sizeof(Symbol) + cython.sizeof(u32) + cython.sizeof(Span)
    symbols = cython.cast(SymbolPtr, room(memory, capacity * entry_size + cython.sizeof(Board)))
    offers = cython.cast(U32Ptr, symbols + capacity)
    spans = cython.cast(SpanPtr, offers + capacity)
    board = cython.cast(BoardPtr, spans + capacity)
    board.symbols, board.offers, board.spans, board.capacity, board.used = (
        symbols,
        offers,
        spans,
        capacity,
        LANES,
    )
    board.short_count = board.long_count = board.question_count = 0
    symbols[0].id = ID_MASK + 1
    return board


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ask(
    slots: MergePtr, shift: u32, question: QuestionPtr, index: Size, left: u32, right: u32
) -> cython.void:
    pair: u64 = pair_key(left, right)
    prefetch(slots + (pair >> shift))
    question[0] = Question(pair, index)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _answer(board: BoardPtr, table: MergeTable) -> cython.void:
    slots, shift, symbols, offers = table.slots, table.shift, board.symbols, board.offers
    question: QuestionPtr = board.questions
    end = question + board.question_count
    while question < end:
        pair, index = question.pair, question.index
        slot = slots + (pair >> shift)
        # Whether a pair merges cannot be predicted. Only the few that lie beyond their home take a branch.
        if (slot.pair != pair) & slot.result >> passing_bit(pair):
            slot = table.find(pair)
        offers[index] = slot.offer & -cython.cast(u32, slot.pair == pair) | ~index & (LANES - 1)
        symbols[index].result = slot.result
        question += 1
    board.question_count = 0


@cython.cfunc
@cython.nogil
def place_word(board: BoardPtr, table: MergeTable, count: Size, is_random: Flag) -> Status:
    """Links the symbols of a new word, which has at least one, and asks about their pairs."""
    slots, shift, symbols, first = table.slots, table.shift, board.symbols, board.used
    start, last = first, first + count - 1
    index: Size
    while True:
        stop: Size = min(start + LANES, last)
        memset(board.offers + start, 0, LANES * cython.sizeof(u32))
        question: QuestionPtr = board.questions + board.question_count
        for index in range(start, stop):
            symbols[index].next, symbols[index + 1].previous = index + 1, index
            _ask(slots, shift, question, index, symbols[index].id, symbols[index + 1].id)
            question += 1
        board.question_count += stop - start
        if board.question_count >= QUESTIONS:
            _answer(board, table)
        if stop < start + LANES:
            break
        heed_signals_between(start, stop)
        start = stop
    symbols[first].previous = symbols[last].next = 0
    board.used += room_for(count)
    if count > LANES or is_random:
        board.long_words[board.long_count].first, board.long_words[board.long_count].count = first, count
        board.long_count += 1
    else:
        board.short_words[board.short_count] = first
        board.short_count += count > 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _lane_of(offer: u32) -> Size:
    return ~offer & (LANES - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _groups(width: Size) -> Size:
    return (width + LANES - 1) >> 5


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _replay(level: U32Ptr, width: Size, first: Size, last: Size) -> cython.void:
    """Replays a tournament above some entries of one level. The next level lies right behind it."""
    group: Size
    while width > LANES:
        width, first, last = _groups(width), first >> 5, last >> 5
        above = level + LANES * width
        for group in range(first, last + 1):
            above[group] = greatest(level + LANES * group) & -LANES | _lane_of(group)
        level = above


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _winner(level: U32Ptr, width: Size) -> Size:
    """Where the greatest offer of a tournament lies, or -1 if there is none."""
    group: Size = 0 if width <= LANES else _winner(level + LANES * _groups(width), _groups(width))
    if group < 0:
        return -1
    offer = greatest(level + LANES * group)
    return LANES * group + _lane_of(offer) if offer >= OFFERED else -1


@cython.cfunc
@cython.nogil
def _winner_kept(work: WorkPtr, offers: U32Ptr, count: Size, dropout: cython.double) -> Size:
    """One more than the winner among the offers that are not dropped. Those return for the next round."""
    dropped = cython.address(work.scratch[0].origins)
    dropped.size = 0
    while (winner := _winner(offers, count)) >= 0 and next_random(work) < dropout:
        taken = Span(winner, offers[winner])
        append(dropped, cython.cast(BytePtr, cython.address(taken)), cython.sizeof(taken))
        offers[winner] = 0
        _replay(offers, count, winner, winner)
    for taken in cython.cast(SpanPtr, dropped.data)[: dropped.size // cython.sizeof(Span)]:
        offers[taken.start] = taken.end
        _replay(offers, count, taken.start, taken.start)
    return winner + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _choose_in_short_words(board: BoardPtr) -> cython.void:
    """Finished words drop out without a branch, so that no wrong guess stalls the others."""
    offers = board.offers
    active: Size = 0
    for first in board.short_words[: board.short_count]:
        offer = greatest(offers + first)
        board.short_words[active], board.chosen[active] = first, first + _lane_of(offer)
        active += offer >= OFFERED
    board.short_count = active


@cython.cfunc
@cython.nogil
def _choose_in_long_words(work: WorkPtr, board: BoardPtr, dropout: cython.double, begins: Flag) -> Status:
    active: Size = 0
    number: Size
    for number in range(board.long_count):
        word: LongWord = board.long_words[number]
        offers, first = board.offers + word.first, word.first
        if begins:
            width: Size = LANES * _groups(word.count)
            memset(offers + width, 0, (room_for(word.count) - width) * cython.sizeof(u32))
            _replay(offers, word.count, 0, word.count - 1)
        elif word.changed[2] - word.changed[0] < 2 * LANES:
            _replay(offers, word.count, word.changed[0] - first, word.changed[2] - first)
        else:
            for index in word.changed:
                _replay(offers, word.count, index - first, index - first)
        winner = (
            _winner_kept(work, offers, word.count, dropout) - 1 if dropout else _winner(offers, word.count)
        )
        if winner >= 0:
            symbol = board.symbols + first + winner
            word.changed[0], word.changed[1], word.changed[2] = (
                max(symbol.previous, first),
                first + winner,
                symbol.next,
            )
            board.long_words[active], board.chosen[board.short_count + active] = word, first + winner
            active += 1
    board.long_count = active


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _merge_chosen(board: BoardPtr, table: MergeTable, count: Size) -> cython.void:
    slots, shift, symbols, offers = table.slots, table.shift, board.symbols, board.offers
    question: QuestionPtr = board.questions
    index: Size
    for index in board.chosen[:count]:
        symbol = symbols + index
        id: u32 = symbol.result & ID_MASK
        previous: Size = symbol.previous
        absorbed: Size = symbol.next
        following: Size = symbols[absorbed].next
        symbol.id, symbol.next, symbols[following].previous, offers[absorbed] = id, following, index, 0
        _ask(slots, shift, question, previous, symbols[previous].id, id)
        _ask(slots, shift, question + 1, index, id, symbols[following].id)
        question += 2
    board.question_count = 2 * count


@cython.cfunc
@cython.nogil
def merge_words(work: WorkPtr, board: BoardPtr, table: MergeTable, dropout: cython.double) -> Status:
    rounds: Size = 0
    while True:
        _answer(board, table)
        _choose_in_short_words(board)
        if board.long_count:
            _choose_in_long_words(work, board, dropout, rounds == 0)
            heed_signals_between(4 * rounds, 4 * rounds + 4)
        if board.short_count + board.long_count == 0:
            return 0
        _merge_chosen(board, table, board.short_count + board.long_count)
        rounds += 1
