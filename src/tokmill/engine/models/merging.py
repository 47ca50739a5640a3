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
    OFFERED,
    MergeTable,
    Pairs,
    find_merge,
    pair_key,
)
from cython.cimports.tokmill.engine.models.merging import (
    BOUNDARY,
    GONE,
    LANES,
    BoardPtr,
    LongWord,
    LongWordPtr,
    Place,
    PlacePtr,
    Question,
    QuestionPtr,
)
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import next_random

MOST_LANES = cython.declare(Size, (1 << 32) - 1)
# The first pairs are asked about so many at a time.
FIRST_QUESTIONS = cython.declare(Size, 256)


@cython.cfunc
@cython.nogil
def open_board(work: WorkPtr, board: BoardPtr, most_symbols: Size, word_count: Size) -> Status:
    """The caller writes ids from index 1 on, spans if tokens are aligned, and the size.

    Until merging starts, it may use `results` and `previous` for its own ends.
    """
    symbols: Size = most_symbols + LANES
    # Each word is rounded up, and so is each level of a tournament. Those above the second need little.
    lanes: Size = LANES * (2 * word_count + 2) + symbols + symbols // 8 & -LANES
    if lanes > MOST_LANES:
        raise ValueError("a word has too many symbols; encode the text in parts")
    memory = cython.address(work.scratch[0].extra)
    memory.size = 0
    word_size: Size = 2 * cython.sizeof(Question) + 2 * cython.sizeof(Place) + cython.sizeof(LongWord)
    size: Size = (lanes + 6 * symbols) * cython.sizeof(u32) + (word_count + FIRST_QUESTIONS) * word_size
    board.questions = cython.cast(QuestionPtr, room(memory, size))
    board.offers = cython.cast(U32Ptr, board.questions + 2 * word_count + FIRST_QUESTIONS)
    board.short_words = cython.cast(PlacePtr, board.offers + lanes)
    board.chosen = board.short_words + word_count + 1
    board.long_words = cython.cast(LongWordPtr, board.chosen + word_count + 1)
    board.ids = cython.cast(U32Ptr, board.long_words + word_count)
    board.results, board.previous, board.next = (
        board.ids + symbols,
        board.ids + 2 * symbols,
        board.ids + 3 * symbols,
    )
    board.spans = cython.cast(SpanPtr, board.ids + 4 * symbols)
    board.ids[0] = BOUNDARY


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _lane_of(offer: u32) -> u32:
    return ~offer & (LANES - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _groups(width: Size) -> Size:
    return (width + LANES - 1) >> 5


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ask(pairs: Pairs, question: QuestionPtr, pair: u64, symbol: u32, lane: u32) -> QuestionPtr:
    """Keeps the question, without a branch, only if the pair may merge. Returns the place for the next."""
    bit = pair >> pairs.shift
    passes: u64 = pairs.filter[bit >> 6] >> (bit & 63) & 1
    prefetch(pairs.slots + (bit >> 3) * passes)
    question.pair, question.place.symbol, question.place.lane = pair, symbol, lane
    return question + passes


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _answer(board: BoardPtr, pairs: Pairs, end: QuestionPtr) -> cython.void:
    results, offers = board.results, board.offers
    question: QuestionPtr = board.questions
    while question < end:
        merge, place = find_merge(pairs, question.pair), question.place
        offers[place.lane], results[place.symbol] = merge.offer | _lane_of(place.lane), merge.result
        question += 1


@cython.cfunc
@cython.nogil
def _open_offers(board: BoardPtr, pairs: Pairs) -> Size:
    """Links the symbols and finds their first offers. Lists each word's first place, and counts them."""
    ids, offers, firsts = board.ids, board.offers, board.chosen
    ids[board.size] = BOUNDARY
    count: Size = 0
    lane: u32 = LANES - 1
    cleared: Size = 0
    start: Size = 0
    index: Size
    while start < board.size:
        stop: Size = min(start + FIRST_QUESTIONS, board.size)
        previous, following = board.previous, board.next
        for index in range(start, stop):
            previous[index], following[index] = index - 1, index + 1
        question: QuestionPtr = board.questions
        for index in range(start, stop):
            question = _ask(pairs, question, pair_key(ids[index], ids[index + 1]), index, lane)
            ends: u32 = ids[index] == BOUNDARY
            lane = (lane | (LANES - 1) & -ends) + 1
            firsts[count].symbol, firsts[count].lane = index + 1, lane
            count += ends
        memset(offers + cleared, 0, (lane - cleared) * cython.sizeof(u32))
        _answer(board, pairs, question)
        heed_signals_between(start, stop)
        start, cleared = stop, lane
    return count - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_length(board: BoardPtr, count: Size, longest_short: Size) -> cython.void:
    firsts = board.chosen
    free: Size = firsts[count].lane
    board.short_count = board.long_count = 0
    index: Size
    for index in range(count):
        width: Size = firsts[index + 1].symbol - firsts[index].symbol - 1
        if width <= longest_short:
            board.short_words[board.short_count] = firsts[index]
            board.short_count += width > 1
            continue
        word = board.long_words + board.long_count
        word.first, word.width, word.above = firsts[index], width, free
        board.long_count += 1
        while width > LANES:
            width = _groups(width)
            free += LANES * _groups(width)
        memset(board.offers + word.above, 0, (free - word.above) * cython.sizeof(u32))
        _replay(board.offers, word, 0, word.width - 1)
        word.changed[0] = word.changed[1] = word.changed[2] = 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _replay(offers: U32Ptr, word: LongWordPtr, first: Size, last: Size) -> cython.void:
    """Replays a word's tournament above some of its lanes."""
    level, above = offers + word.first.lane, offers + word.above
    width: Size = word.width
    group: Size
    while width > LANES:
        width, first, last = _groups(width), first >> 5, last >> 5
        for group in range(first, last + 1):
            above[group] = greatest(level + LANES * group) & -LANES | _lane_of(group)
        level, above = above, above + LANES * _groups(width)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _winner(level: U32Ptr, width: Size, above: U32Ptr) -> Size:
    """Where the greatest offer of a tournament lies, or -1 if there is none."""
    group: Size = 0
    if width > LANES:
        group = _winner(above, _groups(width), above + LANES * _groups(_groups(width)))
    offer = greatest(level + LANES * group) if group >= 0 else 0
    return LANES * group + _lane_of(offer) if offer >= OFFERED else -1


@cython.cfunc
@cython.nogil
def _winner_kept(work: WorkPtr, offers: U32Ptr, word: LongWordPtr, dropout: cython.double) -> Size:
    """One more than the winner among the offers that are not dropped. Those return for the next round."""
    dropped, level = cython.address(work.scratch[0].origins), offers + word.first.lane
    dropped.size = 0
    while (winner := _winner(level, word.width, offers + word.above)) >= 0 and next_random(work) < dropout:
        lane_and_offer = Span(winner, level[winner])
        append(dropped, cython.cast(BytePtr, cython.address(lane_and_offer)), cython.sizeof(Span))
        level[winner] = 0
        _replay(offers, word, winner, winner)
    for lane_and_offer in cython.cast(SpanPtr, dropped.data)[: dropped.size // cython.sizeof(Span)]:
        level[lane_and_offer.start] = lane_and_offer.end
        _replay(offers, word, lane_and_offer.start, lane_and_offer.start)
    return winner + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _choose_in_short_words(board: BoardPtr) -> cython.void:
    """Finished words drop out without a branch, so that no wrong guess stalls the others."""
    offers, words, chosen = board.offers, board.short_words, board.chosen
    active: Size = 0
    index: Size
    for index in range(board.short_count):
        first: Place = words[index]
        offer = greatest(offers + first.lane)
        words[active], chosen[active] = (
            first,
            Place(first.symbol + _lane_of(offer), first.lane + _lane_of(offer)),
        )
        active += offer >= OFFERED
    board.short_count = active


@cython.cfunc
@cython.nogil
def _choose_in_long_words(work: WorkPtr, board: BoardPtr, dropout: cython.double) -> Status:
    offers = board.offers
    active: Size = 0
    index: Size
    for index in range(board.long_count):
        word: LongWordPtr = board.long_words + index
        if word.changed[2] - word.changed[0] < 2 * LANES:
            _replay(offers, word, word.changed[0], word.changed[2])
        else:
            for lane in word.changed:
                _replay(offers, word, lane, lane)
        if dropout:
            winner = _winner_kept(work, offers, word, dropout) - 1
        else:
            winner = _winner(offers + word.first.lane, word.width, offers + word.above)
        if winner >= 0:
            first, symbol = word.first.symbol, word.first.symbol + winner
            word.changed[0] = max(board.previous[symbol], first) - first
            word.changed[1], word.changed[2] = winner, board.next[symbol] - first
            board.chosen[board.short_count + active] = Place(symbol, word.first.lane + winner)
            board.long_words[active] = word[0]
            active += 1
    board.long_count = active


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _merge_chosen(board: BoardPtr, pairs: Pairs, count: Size) -> QuestionPtr:
    """Returns the end of its questions."""
    ids, offers = board.ids, board.offers
    results, previous, following = board.results, board.previous, board.next
    question: QuestionPtr = board.questions
    place: PlacePtr = board.chosen
    end = place + count
    while place < end:
        symbol, lane = place.symbol, place.lane
        id: u32 = results[symbol]
        before, absorbed = previous[symbol], following[symbol]
        after = following[absorbed]
        ids[symbol], following[symbol], previous[after] = id, after, symbol
        ids[absorbed] = GONE
        offers[lane + before - symbol] = offers[lane] = offers[lane + absorbed - symbol] = 0
        question = _ask(pairs, question, pair_key(ids[before], id), before, lane + before - symbol)
        question = _ask(pairs, question, pair_key(id, ids[after]), symbol, lane)
        place += 1
    return question


@cython.cfunc
@cython.nogil
def merge_words(work: WorkPtr, board: BoardPtr, table: MergeTable, dropout: cython.double) -> Status:
    """Leaves each token's id at its first symbol, and GONE at its others."""
    pairs: Pairs = table.pairs
    _sort_by_length(board, _open_offers(board, pairs), 0 if dropout else LANES)
    rounds: Size = 0
    while True:
        _choose_in_short_words(board)
        if board.long_count:
            _choose_in_long_words(work, board, dropout)
            heed_signals_between(4 * rounds, 4 * rounds + 4)
        if board.short_count + board.long_count == 0:
            return 0
        _answer(board, pairs, _merge_chosen(board, pairs, board.short_count + board.long_count))
        rounds += 1
