"""Lays out the stages for a pipeline."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tokmill.engine import normalizers, pre_tokenizers
from tokmill.engine.added_tokens import AddedTokens
from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.cut_rules import CutRules, provable_from
from tokmill.engine.joins import Joins
from tokmill.engine.memo import Memo
from tokmill.engine.models.bpe import BPE
from tokmill.engine.models.bytes import Bytes
from tokmill.engine.models.whole_words import WholeWords
from tokmill.engine.pre_tokenizers.metaspace import MarkSpaces
from tokmill.engine.pre_tokenizers.split import Split
from tokmill.engine.stage import Stage
from tokmill.engine.verdicts import SMALL_LETTERS
from tokmill.engine.workspace import STAGE_LIMIT, rewrite
from tokmill.errors import LoadError
from tokmill.spec import AddedToken, Pipeline
from tokmill.spec import models as model_spec
from tokmill.spec import normalizers as normalizer_spec
from tokmill.spec import pre_tokenizers as pre_tokenizer_spec

# The memo behind WholeWords is for the words that the first one cannot store.
LEAST_SIZE_TO_CUT_AGAIN = 256
# Each of these steps may double a text. Published tokenizers have one.
DOUBLING_STEPS = normalizer_spec.ByteLevel, pre_tokenizer_spec.ByteLevel, pre_tokenizer_spec.Metaspace
MOST_DOUBLINGS = 8


def reads_bytes(pipeline: Pipeline) -> bool:
    """Whether BPE can take bytes directly, so that a final ByteLevel need not spell them."""
    model, last = pipeline.model, pipeline.pre_tokenizers[-1:]
    if not (isinstance(model, model_spec.BPE) and last and isinstance(last[0], pre_tokenizer_spec.ByteLevel)):
        return False
    if model.continuing_subword_prefix or model.end_of_word_suffix or model.atoms:
        return False
    return (model.unk_token is None and not model.byte_fallback) or model.vocab.keys() >= set(ALPHABET)


class Chain:
    """Added tokens, normalizers, normalized added tokens, pre-tokenizers with a memo, and the model.

    A seam is a space between a small ASCII letter and two more. `seams[aligned]` says whether a text may be
    encoded in parts that are divided just before such spaces.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        model: Stage,
        split_special: bool,
        memoized: bool,
        tails: dict[str | None, list[Stage]],
    ) -> None:
        steps = (*pipeline.normalizers, *pipeline.pre_tokenizers)
        if sum(isinstance(step, DOUBLING_STEPS) for step in steps) > MOST_DOUBLINGS:
            raise LoadError(f"the pipeline has more than {MOST_DOUBLINGS} ByteLevel and Metaspace steps")
        rewriters = [stage for step in pipeline.normalizers for stage in normalizers.stages_for(step)]
        raw: list[tuple[int, AddedToken, str]] = []
        normalized: list[tuple[int, AddedToken, str]] = []
        for id, token in pipeline.added_tokens.items():
            if spelling := rewrite(rewriters, token.content) if token.normalized else token.content:
                (normalized if token.normalized else raw).append((id, token, spelling))
        marker = None if normalized else _space_marker(pipeline.normalizers[-1:])
        if marker:
            # The tail does the same rewriting, but behind the memo.
            rewriters.pop()
        space = _space_at_seams(rewriters)
        if marker not in tails:
            tails[marker] = _tail(pipeline, model, marker, memoized)
        tail = tails[marker]
        marks_starts = _treats_starts_apart(rewriters) or any(stage.adds_prefix() for stage in tail)
        self.stages: list[Stage] = [
            *([AddedTokens(raw, split_special)] if raw else []),
            *rewriters,
            *([AddedTokens(normalized, split_special)] if normalized else []),
            *tail,
        ]
        if len(self.stages) > STAGE_LIMIT:
            raise LoadError(f"the pipeline has more than {STAGE_LIMIT} steps")
        for later, earlier in pairwise(reversed(self.stages)):
            earlier.hand_to(later)

        self.seams = [False, False]
        if (
            memoized
            and space
            and _spares_seams(raw, " ", marks_starts)
            and _spares_seams(normalized, space, marks_starts)
        ):
            first = tail[0]
            for aligned in False, True:
                if isinstance(first, Memo):
                    self.seams[aligned] = all(
                        first.cuts_between(ord(x), ord(space), aligned) for x in SMALL_LETTERS
                    )
                else:
                    self.seams[aligned] = isinstance(first, Bytes) and not aligned


def _tail(pipeline: Pipeline, model: Stage, marker: str | None, memoized: bool) -> list[Stage]:
    """The stages after the added tokens."""
    stages: list[Stage] = [MarkSpaces(marker, "never")] if marker else []
    stages += [stage for step in pipeline.pre_tokenizers for stage in pre_tokenizers.stages_for(step)]
    if isinstance(model, BPE) and reads_bytes(pipeline):
        stages.pop()
    if isinstance(model, BPE) and model.whole_words:
        stages.append(WholeWords(model.whole_words))
    if memoized and not isinstance(model, Bytes) and not getattr(model, "is_random", False):
        stages = _with_memos(stages, getattr(model, "joins", None))
    return [*stages, model]


def _space_marker(steps: Sequence[normalizer_spec.Normalizer]) -> str | None:
    for step in steps:
        if (
            isinstance(step, normalizer_spec.Replace)
            and step.pattern.string == " "
            and len(step.content) == 1
        ):
            return step.content
    return None


def _with_memos(stages: list[Stage], joins: Joins | None) -> list[Stage]:
    start = provable_from(stages)
    laid_out: list[Stage] = [*stages[:start], _memo(stages[start:], joins, 0), *stages[start:]]
    if joins is not None and stages and isinstance(stages[-1], WholeWords):
        laid_out.append(_memo([], joins, LEAST_SIZE_TO_CUT_AGAIN))
    return laid_out


def _memo(stages: Sequence[Stage], joins: Joins | None, least_size: int) -> Memo:
    rules = CutRules(stages, joins)
    cutter = rules.cutter(joins)
    one_word = not any(isinstance(stage, Split) for stage in stages)
    return Memo(
        cutter,
        cutter if one_word or joins is None else rules.cutter(None),
        one_word,
        prefixes=any(stage.adds_prefix() for stage in stages),
        reads_head=any(isinstance(stage, MarkSpaces) and stage.first for stage in stages),
        least_size=least_size,
    )


def _space_at_seams(rewriters: Sequence[Stage]) -> str | None:
    """What the normalizers make of a seam's space, if they keep its letters and look at each side alone."""
    space = " "
    words = [2 * letter for letter in SMALL_LETTERS]
    for stage in rewriters:
        result = rewrite([stage], space.join(words), continues=True)
        # An added token may follow the space, which then ends a text.
        at_end = rewrite([stage], space, continues=True)
        space = result[2:3]
        if not stage.is_local() or space in SMALL_LETTERS or result != space.join(words):
            return None
        if at_end not in ("", space):
            return None
    return space


def _treats_starts_apart(rewriters: Sequence[Stage]) -> bool:
    """Whether the normalizers would change what follows a seam if it began a text."""
    return any(rewrite(rewriters, text) != rewrite(rewriters, text, continues=True) for text in (" aa", " "))


def _spares_seams(tokens: Sequence[tuple[int, AddedToken, str]], space: str, marks_starts: bool) -> bool:
    """Whether no added token can span a seam, swallow its space from the left, or look across it.

    The text after a token is a true start. With `marks_starts` that shows, so no token may end at a seam.
    """
    spanning = re.compile(f"[a-z]{re.escape(space)}")
    return not any(
        spanning.search(spelling)
        or ((marks_starts or token.rstrip or token.single_word) and spelling[-1] in SMALL_LETTERS)
        or (token.single_word and spelling[0] == space)
        for _, token, spelling in tokens
    )
