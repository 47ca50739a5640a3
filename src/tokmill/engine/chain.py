"""Lays out the stages for a pipeline."""

from collections.abc import Sequence
from itertools import pairwise

from tokmill.engine import normalizers, pre_tokenizers
from tokmill.engine.added_tokens import AddedTokens, Sought, TokenFinder
from tokmill.engine.byte_alphabet import ALPHABET
from tokmill.engine.cut_rules import CutRules, provable_from
from tokmill.engine.joins import Joins
from tokmill.engine.memo import Memo
from tokmill.engine.models.base import Model
from tokmill.engine.models.bytes import Bytes
from tokmill.engine.pre_tokenizers.metaspace import MarkSpaces
from tokmill.engine.stage import Stage
from tokmill.engine.trials import rewrite
from tokmill.engine.verdicts import SMALL_LETTERS
from tokmill.engine.workspace import STAGE_LIMIT
from tokmill.errors import LoadError
from tokmill.spec import Pipeline
from tokmill.spec import models as model_spec
from tokmill.spec import normalizers as normalizer_spec
from tokmill.spec import pre_tokenizers as pre_tokenizer_spec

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

    Chains that differ only in their added tokens can be given one `shared` dict, at first empty.
    """

    def __init__(
        self, pipeline: Pipeline, model: Model, split_special: bool, memoized: bool, shared: dict
    ) -> None:
        steps = (*pipeline.normalizers, *pipeline.pre_tokenizers)
        if sum(isinstance(step, DOUBLING_STEPS) for step in steps) > MOST_DOUBLINGS:
            raise LoadError(f"the pipeline has more than {MOST_DOUBLINGS} ByteLevel and Metaspace steps")
        rewriters = [stage for step in pipeline.normalizers for stage in normalizers.stages_for(step)]
        raw, normalized = _sought(pipeline, rewriters, shared.setdefault("spellings", {}))
        marker = None if normalized else _space_marker(pipeline.normalizers[-1:])
        if marker:
            # The tail does the same rewriting, but behind the memo.
            rewriters.pop()
        if ("frame", marker) not in shared:
            shared["frame", marker] = _Frame(rewriters, _tail(pipeline, model, marker, memoized), memoized)
        frame: _Frame = shared["frame", marker]
        before = frame.search(raw, split_special, normalized=False)
        after = frame.search(normalized, split_special, normalized=True)
        own = [*before.stages(), *rewriters, *after.stages()]
        self.stages: list[Stage] = [*own, *frame.tail]
        if len(self.stages) > STAGE_LIMIT:
            raise LoadError(f"the pipeline has more than {STAGE_LIMIT} steps")
        _link([*own, frame.tail[0]])
        self.seams = frame.seams if before.spares_seams and after.spares_seams else [False, False]


def _link(stages: Sequence[Stage]) -> None:
    for later, earlier in pairwise(reversed(stages)):
        earlier.hand_to(later)


class _Search:
    """The search for the raw or for the normalized added tokens."""

    def __init__(self, tokens: list[Sought], split_special: bool, spares_seams: bool) -> None:
        self.tokens, self.split_special, self.spares_seams = tokens, split_special, spares_seams
        self.finder = TokenFinder(tokens, split_special) if tokens else None

    def stages(self) -> list[Stage]:
        return [AddedTokens(self.finder)] if self.finder else []


class _Frame:
    """What outlasts a change of the added tokens: the tail, and the seams that all other stages allow."""

    def __init__(self, rewriters: Sequence[Stage], tail: list[Stage], memoized: bool) -> None:
        # Only once, since threads may be running the tail when the next chain is laid out.
        _link(tail)
        self.tail = tail
        self.space = _space_at_seams(rewriters) if memoized else None
        self.marks_starts = _treats_starts_apart(rewriters) or any(stage.adds_prefix() for stage in tail)
        self.seams = [_cuts_at_seams(tail[0], self.space, aligned) for aligned in (False, True)]
        self.last_searches: dict[bool, _Search] = {}

    def search(self, tokens: list[Sought], split_special: bool, normalized: bool) -> _Search:
        """New tokens are mostly of one kind, so that the search for the other kind stays."""
        search = self.last_searches.get(normalized)
        if search is None or search.tokens != tokens or search.split_special != split_special:
            space = self.space if normalized else " "
            spares_seams = bool(space and _spares_seams(tokens, space, self.marks_starts))
            search = self.last_searches[normalized] = _Search(tokens, split_special, spares_seams)
        return search


def _sought(
    pipeline: Pipeline, rewriters: Sequence[Stage], spellings: dict[str, str]
) -> tuple[list[Sought], list[Sought]]:
    """The raw and the normalized added tokens. `spellings` keeps what the normalizers made of each."""
    raw, normalized = [], []
    for id, token in pipeline.added_tokens.items():
        text = token.content
        if token.normalized:
            if text not in spellings:
                spellings[text] = rewrite(rewriters, text)
            if spellings[text]:
                normalized.append((id, token, spellings[text]))
        elif text:
            raw.append((id, token, text))
    return raw, normalized


def _tail(pipeline: Pipeline, model: Model, marker: str | None, memoized: bool) -> list[Stage]:
    """The stages after the added tokens."""
    stages: list[Stage] = [MarkSpaces(marker, "never")] if marker else []
    stages += [stage for step in pipeline.pre_tokenizers for stage in pre_tokenizers.stages_for(step)]
    if model.reads_bytes:
        stages.pop()
    if memoized and not isinstance(model, Bytes) and not model.is_random:
        start = provable_from(stages)
        stages.insert(start, _memo(stages[start:], model.joins))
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


def _memo(stages: Sequence[Stage], joins: Joins | None) -> Memo:
    return Memo(
        *CutRules(stages, joins).cutters(joins),
        prefixes=any(stage.adds_prefix() for stage in stages),
        reads_head=any(isinstance(stage, MarkSpaces) and stage.first for stage in stages),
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


def _cuts_at_seams(first: Stage, space: str | None, aligned: bool) -> bool:
    """Whether the tail that begins with `first` allows a cut before the space of every seam."""
    if not space:
        return False
    if isinstance(first, Memo):
        return all(first.cuts_between(letter, space, aligned) for letter in SMALL_LETTERS)
    return isinstance(first, Bytes) and not aligned


def _treats_starts_apart(rewriters: Sequence[Stage]) -> bool:
    """Whether the normalizers would change what follows a seam if it began a text."""
    return any(rewrite(rewriters, text) != rewrite(rewriters, text, continues=True) for text in (" aa", " "))


def _spares_seams(tokens: Sequence[Sought], space: str, marks_starts: bool) -> bool:
    """Whether no added token can span a seam, swallow its space from the left, or look across it.

    The text after a token is a true start. With `marks_starts` that shows, so no token may end at a seam.
    """
    return not any(
        (space in spelling and any(letter + space in spelling for letter in SMALL_LETTERS))
        or ((marks_starts or token.rstrip or token.single_word) and spelling[-1] in SMALL_LETTERS)
        or (token.single_word and spelling[0] == space)
        for _, token, spelling in tokens
    )
