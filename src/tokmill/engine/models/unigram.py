# cython: infer_types=True
"""Unigram: the segmentation whose scores add up highest, by Viterbi's algorithm over a trie."""

from collections.abc import Set

import cython
from cython.cimports.libc.math import INFINITY, exp, fabs, floor, log1p
from cython.cimports.tokmill.engine.buffer import Memory, room
from cython.cimports.tokmill.engine.intrinsics import char_size, child_of
from cython.cimports.tokmill.engine.layout import Flag, PiecePtr, Size, Status, WorkPtr, u32
from cython.cimports.tokmill.engine.models.base import Model
from cython.cimports.tokmill.engine.models.unigram import Step, StepPtr
from cython.cimports.tokmill.engine.signals import heed_signals_between
from cython.cimports.tokmill.engine.stage import emit, emit_spelled, next_random
from cython.cimports.tokmill.engine.trie import ROOT, Keys, Trie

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
def _empty_lattice(work: WorkPtr, size: Size) -> StepPtr:
    work.scratch[0].extra.size = 0
    steps = cython.cast(
        StepPtr, room(cython.address(work.scratch[0].extra), (size + 1) * cython.sizeof(Step))
    )
    index: Size
    for index in range(1, size + 1):
        steps[index].score = -INFINITY
    steps[0].score = 0
    return steps


@cython.cclass
class Unigram(Model):
    memory: Memory
    # By trie value, so that a node where no token ends scores minus infinity and needs no test.
    scores: cython.p_double
    unknown_score: cython.double
    byte_fallback: Flag
    byte_values: u32[256]

    def __init__(self, model: spec.Unigram, hidden: Set[str]) -> None:
        count: Size = len(model.vocab)
        if model.unk_id is not None and not 0 <= model.unk_id < count:
            raise LoadError(f"unk_id is {model.unk_id}, but the vocabulary has {count} pieces")
        self.unk_id, self.byte_fallback = -1 if model.unk_id is None else model.unk_id, model.byte_fallback
        self.memory = Memory((count + 1) * cython.sizeof(cython.double))
        self.scores = cython.cast(cython.p_double, self.memory.buffer.data)
        self.scores[0] = -INFINITY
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
        self.unknown_score = lowest - UNKNOWN_PENALTY if count else 0
        # A cut restarts the running score, which changes no tie only if no sum is rounded. Two unknown
        # characters stay together, because they fuse.
        self.joins = Joins(keys, unknown=1) if sums_are_exact else None
        self.trie = Trie(keys)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        data, size, nodes, scores = piece.data, piece.size, self.trie.nodes, self.scores
        steps = _empty_lattice(work, size)
        start: Size = 0
        end: Size
        while start < size:
            here, char_end = steps[start].score, start + char_size(data[start])
            known: Flag = False
            node: u32 = ROOT
            for end in range(start + 1, size + 1):
                node = child_of(nodes, node, data[end - 1])
                if node == 0:
                    break
                value = nodes[node].value
                known |= (end == char_end) & (value != 0)
                _keep_better(steps + end, here + scores[value], start, value)
            if not known:
                _keep_better(steps + char_end, here + self.unknown_score, start, 0)
            heed_signals_between(start, char_end)
            start = char_end
        self.emit_path(work, piece, steps)

    @cython.cfunc
    @cython.final
    @cython.nogil
    @cython.exceptval(-1)
    def emit_path(self, work: WorkPtr, piece: PiecePtr, steps: StepPtr) -> Status:
        """Turns the links round, so that each step's `start` names its end, then follows them."""
        end: Size = piece.size
        link = steps[end]
        while end > 0:
            start: Size = link.start
            earlier = steps[start]
            steps[start].start, steps[start].value = end, link.value
            end, link = start, earlier
        while end < piece.size:
            start, end = end, steps[end].start
            if steps[start].value:
                emit(work, piece, steps[start].value - 1, start, end)
                continue
            while end < piece.size and steps[end].value == 0:
                end = steps[end].start
            self.emit_unknown(work, piece, start, end)
        work.word += 1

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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _keep_better(step: StepPtr, score: cython.double, start: u32, value: u32) -> cython.void:
    """A tie keeps the earlier start, as tokenizers does. Masks avoid a branch that could not be predicted."""
    better: u32 = -cython.cast(u32, score > step.score)
    step.score = max(step.score, score)
    step.start ^= (step.start ^ start) & better
    step.value ^= (step.value ^ value) & better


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
    def run(self, work: WorkPtr, piece: PiecePtr) -> Status:
        steps = _empty_lattice(work, piece.size)
        start: Size = 0
        end: Size
        while start < piece.size:
            here, char_end = steps[start].score, start + char_size(piece.data[start])
            known: Flag = False
            node: u32 = ROOT
            for end in range(start + 1, piece.size + 1):
                node = child_of(self.trie.nodes, node, piece.data[end - 1])
                if node == 0:
                    break
                if value := self.trie.nodes[node].value:
                    known |= end == char_end
                    self.offer(work, steps + end, here + self.alpha * self.scores[value], start, value)
            if not known:
                self.offer(work, steps + char_end, here + self.alpha * self.unknown_score, start, 0)
            heed_signals_between(start, char_end)
            start = char_end
        self.emit_path(work, piece, steps)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def offer(self, work: WorkPtr, step: StepPtr, score: cython.double, start: u32, value: u32) -> Status:
        step.score = max(step.score, score) + log1p(exp(-fabs(step.score - score)))
        if next_random(work) < exp(score - step.score):
            step.start, step.value = start, value
