# cython: infer_types=True
"""Unigram: the segmentation whose scores add up highest, by Viterbi's algorithm over a trie."""

from collections.abc import Set

import cython
from cython.cimports.libc.math import INFINITY, exp, fabs, floor, log1p
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.intrinsics import char_at, char_size
from cython.cimports.tokmill.engine.layout import (
    CODE_POINTS,
    Flag,
    PiecePtr,
    Size,
    Status,
    U32Ptr,
    WordPtr,
    WorkPtr,
    u32,
    u64,
)
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.models.lattice import WINDOW, EdgePtr, find_edges
from cython.cimports.tokmill.engine.models.unigram import Step, StepPtr
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit, emit_spelled, next_random
from cython.cimports.tokmill.engine.trie import ROOT, KeyPtr, Keys, Trie

from tokmill.engine.joins import Joins
from tokmill.engine.models.base import BYTE_TOKENS
from tokmill.errors import LoadError
from tokmill.spec import models as spec

UNKNOWN_PENALTY = cython.declare(cython.double, 10)
# Multiples of 2**-24 add up without rounding until the sum reaches 2**29.
GRID = cython.declare(cython.double, 1 << 24)
BYTE_OF_TOKEN = cython.declare(dict, {token: byte for byte, token in enumerate(BYTE_TOKENS)})


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _link(position: u64, value: u64) -> u64:
    return value << 32 | position


@cython.cclass
class Unigram(Model):
    memory: Memory
    # By an edge's value.
    scores: cython.p_double
    # By code point, the node that a first character leads to, or 0.
    char_nodes: Memory
    byte_fallback: Flag
    byte_values: u32[256]

    def __init__(self, model: spec.Unigram, hidden: Set[str]) -> None:
        count: Size = len(model.vocab)
        if model.unk_id is not None and not 0 <= model.unk_id < count:
            raise LoadError(f"unk_id is {model.unk_id}, but the vocabulary has {count} pieces")
        self.unk_id, self.byte_fallback = -1 if model.unk_id is None else model.unk_id, model.byte_fallback
        self.memory = Memory((count + 1) * cython.sizeof(cython.double))
        self.scores = cython.cast(cython.p_double, self.memory.buffer.data)
        reserved = [model.vocab[id][0] for id in model.hidden_ids if 0 <= id < count]
        if self.unk_id >= 0 and len(model.vocab[self.unk_id][0]) > 1:
            reserved.append(model.vocab[self.unk_id][0])
        keys: Keys = Keys((), {*hidden, *reserved})
        lowest: cython.double = INFINITY
        sums_are_exact: Flag = True
        text: str
        score: cython.double
        id: Size
        for id, (text, score) in enumerate(model.vocab):
            if not fabs(score) < 1e100:
                raise LoadError(f"the piece {text!r} has the score {score}")
            self.scores[id + 1], lowest = score, min(lowest, score)
            sums_are_exact &= floor(score * GRID) == score * GRID and fabs(score) < 1024
            if len(text) == 6 and text[0] == "<" and text in BYTE_OF_TOKEN:
                self.byte_values[BYTE_OF_TOKEN[text]] = id + 1
            else:
                keys.add(text, id)
        self.scores[0] = lowest - UNKNOWN_PENALTY if count else 0
        # A cut restarts the running score, which changes no tie only if no sum is rounded. Two unknown
        # characters stay together, because they fuse.
        self.joins = Joins(keys, unknown=1) if sums_are_exact else None
        self.trie, self.char_nodes = Trie(keys), Memory(CODE_POINTS * cython.sizeof(u32))
        for key in cython.cast(KeyPtr, keys.entries.buffer.data)[: keys.count]:
            token = keys.text.buffer.data + key.start
            node = cython.cast(U32Ptr, self.char_nodes.buffer.data) + char_at(token)
            node[0] = node[0] or self.trie.walk(ROOT, token, char_size(token[0]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, work: WorkPtr, text: PiecePtr, word: WordPtr, end: WordPtr) -> Status:
        work.scratch[0].extra.size = 0
        steps = cython.cast(
            StepPtr, room(cython.address(work.scratch[0].extra), text.size * cython.sizeof(Step))
        )
        char_nodes = cython.cast(U32Ptr, self.char_nodes.buffer.data)
        index: Size
        for index in range(text.size):
            steps[index].score = -INFINITY
        for index in range(end - word):
            steps[word[index].start].score = 0
        start: Size = 0
        while start < text.size:
            size: Size = min(WINDOW, text.size - start)
            count = find_edges(work, self.trie.nodes, char_nodes, text.data, start, size)
            self.relax(work, steps, cython.cast(EdgePtr, work.scratch[0].text.data), count)
            heed_signals_between(start, start + size)
            start += size
        while word < end:
            self.emit_path(work, text, word, steps)
            word += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, work: WorkPtr, steps: StepPtr, edges: EdgePtr, count: Size) -> Status:
        """A tie keeps the earlier start, as tokenizers does. A mask avoids an unpredictable branch."""
        scores = self.scores
        index: Size
        for index in range(count):
            edge = edges + index
            start, step = cython.cast(u32, edge.span), steps + (edge.span >> 32)
            score = steps[start].score + scores[edge.value]
            better: u64 = -cython.cast(u64, score > step.score)
            step.score = max(step.score, score)
            step.link ^= (step.link ^ _link(start, edge.value)) & better

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def emit_path(self, work: WorkPtr, text: PiecePtr, word: WordPtr, steps: StepPtr) -> Status:
        """Turns the links round, so that each names its token's end, then follows them."""
        end: Size = word.end
        link = steps[end].link
        while end > word.start:
            start: Size = cython.cast(u32, link)
            link, steps[start].link = steps[start].link, _link(end, link >> 32)
            end = start
        work.word = word.number
        while end < word.end:
            start, link = end, steps[end].link
            end = cython.cast(u32, link)
            if link >> 32:
                emit(work, text, (link >> 32) - 1, start, end)
                continue
            while end < word.end and not steps[end].link >> 32:
                end = cython.cast(u32, steps[end].link)
            self.emit_unknown(work, text, start, end)
        word.reach = work.out.size

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def emit_unknown(self, work: WorkPtr, piece: PiecePtr, start: Size, end: Size) -> Status:
        spelled: Size = start
        while self.byte_fallback and spelled < end and self.byte_values[piece.data[spelled]]:
            spelled += 1
        if spelled < end:
            return emit_spelled(work, piece, self.unknown(), start, end)
        for spelled in range(start, end):
            emit(work, piece, self.byte_values[piece.data[spelled]] - 1, start, end)


@cython.final
@cython.cclass
class SampledUnigram(Unigram):
    """Draws a segmentation with a probability proportional to its likelihood to the power `alpha`.

    A step's score is the total of all ways there, and its token is drawn among them as they are found.
    """

    alpha: cython.double

    def __init__(self, model: spec.Unigram, hidden: Set[str]) -> None:
        super().__init__(model, hidden)
        self.alpha, self.is_random, self.joins = model.sampling_alpha, True, None
        if not 0 <= self.alpha < 1e6:
            raise LoadError(f"the sampling alpha must be from 0 to a million, not {self.alpha}")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, work: WorkPtr, steps: StepPtr, edges: EdgePtr, count: Size) -> Status:
        for edge in edges[:count]:
            start, step = cython.cast(u32, edge.span), steps + (edge.span >> 32)
            score = steps[start].score + self.alpha * self.scores[edge.value]
            step.score = max(step.score, score) + log1p(exp(-fabs(step.score - score)))
            if next_random(work) < exp(score - step.score):
                step.link = _link(start, edge.value)
