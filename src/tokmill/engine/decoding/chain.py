"""A pipeline's decoders, sorted into steps on tokens, a spelling, and edits to the joined text."""

import codecs
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from tokmill.engine.decoding import spelling
from tokmill.engine.decoding.edits import CLEAN_UP, Edit, Edits, Whole, edits_of, swaps
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import Pipeline, decoders, models, normalizers

# None joins tokens by spaces.
Step = decoders.Decoder | None


class Chain:
    def __init__(self, pipeline: Pipeline, vocabulary: Vocabulary) -> None:
        steps = _steps(pipeline, vocabulary)
        fusing = (at for at, step in enumerate(steps) if isinstance(step, decoders.Fuse | decoders.ByteLevel))
        fuse_at = next(fusing, len(steps))
        self.token_steps, self.text_steps = steps[:fuse_at], steps[fuse_at + 1 :]
        self._added = list(_added_as_text(pipeline, vocabulary))

        if isinstance(pipeline.model, models.Bytes):
            self.spelling = spelling.raw_bytes(self._added)
        elif steps[fuse_at:] and isinstance(steps[fuse_at], decoders.ByteLevel):
            self.spelling = spelling.byte_level(self._added)
        elif self.token_steps[-1:] == [decoders.ByteFallback()]:
            self.token_steps.pop()
            self.spelling = spelling.BytePieces()
        else:
            self.spelling = spelling.Spelling()

        # Whether a token's bytes depend on nothing but the token and its being first or last.
        self.is_local = not any(isinstance(s, decoders.CTC | decoders.ByteFallback) for s in self.token_steps)
        self.marks_first = any(
            isinstance(s, decoders.Metaspace | decoders.WordPiece | None) for s in self.token_steps
        )
        self.marks_last = any(isinstance(step, decoders.BPEDecoder) for step in self.token_steps)
        self.token_edits = _edits_by_position([s for s in self.token_steps if s != decoders.ByteFallback()])

    def join(self, tokens: list[str]) -> str:
        """The text of any tokens, before the edits to the joined text."""
        if len(tokens) > 2 and self.ignores_boundaries(0):
            tokens = [tokens[0], "".join(tokens[1:])]
        return TokenRun(self).feed(tokens, final=True).decode("utf-8", self.spelling.errors)

    def ignores_boundaries(self, start: int) -> bool:
        """Whether, from that step on, it makes no difference where the tokens after the first one end."""
        is_plain = type(self.spelling) is spelling.Spelling
        return is_plain and all(map(_edits_characters_alone, self.token_steps[start:]))

    def text_edits(self, clean_up: bool) -> Edits:
        """New edits for the joined text, ready to be fed."""
        edits: list[Edit] = []
        for step in self.text_steps:
            if isinstance(step, decoders.ByteLevel):
                edits.append(Whole(spelling.byte_level(self._added).reread))
            elif isinstance(step, decoders.ByteFallback):
                edits.append(Whole(spelling.BytePieces().reread))
            elif not isinstance(step, decoders.Fuse):
                edits += edits_of(step, first=True, last=True)
        return Edits(edits + swaps(CLEAN_UP if clean_up else ()))


def _steps(pipeline: Pipeline, vocabulary: Vocabulary) -> list[Step]:
    if pipeline.decoders is None:
        return [] if isinstance(pipeline.model, models.Bytes) else [None]
    steps: list[Step] = list(pipeline.decoders)
    if decoders.ByteFallback() not in steps and _has_byte_pieces(pipeline.model, vocabulary):
        # Converters often leave this step out, and the bytes would come out as "<0xF0><0x9F>".
        others = (
            at for at, s in enumerate(steps) if not isinstance(s, decoders.Metaspace | decoders.Replace)
        )
        steps.insert(next(others, len(steps)), decoders.ByteFallback())
    return steps


def _has_byte_pieces(model: models.Model, vocabulary: Vocabulary) -> bool:
    if isinstance(model, models.Unigram):
        return model.byte_fallback or "<0xF0>" in vocabulary.tokens
    if isinstance(model, models.BPE) and model.byte_fallback:
        return any(f"<0x{byte:02X}>" in model.vocab for byte in range(256))
    return isinstance(model, models.BPE) and "<0xF0>" in model.vocab


def _added_as_text(pipeline: Pipeline, vocabulary: Vocabulary) -> Iterator[str]:
    """The added tokens that are plain text, though a byte alphabet may have all their letters."""
    model = pipeline.model
    normalizes_to_bytes = normalizers.ByteLevel() in pipeline.normalizers
    merged: set[str] | None = None
    for token_id, added in pipeline.added_tokens.items():
        token = vocabulary.tokens[token_id] or ""
        if token.isascii() or (added.normalized and normalizes_to_bytes and token != added.content):
            continue
        if isinstance(model, models.BPE) and token in model.vocab:
            # The model also emits such a token, say "Ġthe", for ordinary text, which must come back.
            merged = merged or {"".join(m.split(" ") if isinstance(m, str) else m) for m in model.merges}
            if token in merged:
                continue
        yield token


def _edits_by_position(steps: Sequence[Step]) -> list[list[Edits]]:
    """Indexed by whether the token is the first, then by whether it is the last."""
    return [
        [Edits(edit for step in steps for edit in edits_of(step, first, last)) for last in (False, True)]
        for first in (False, True)
    ]


@lru_cache(maxsize=64)
def _edits_of_step(step: Step) -> list[list[Edits]]:
    return _edits_by_position([step])


class TokenRun:
    """One sequence of tokens on its way to bytes, step by step. It serves where the table cannot."""

    def __init__(self, chain: Chain) -> None:
        self._spelling = chain.spelling
        self._stages: list[_EachToken | _Collapse | _ByteRuns] = []
        for at, step in reversed(list(enumerate(chain.token_steps))):
            stage: _EachToken | _Collapse | _ByteRuns
            if isinstance(step, decoders.ByteFallback):
                later = [stage for stage in self._stages if isinstance(stage, _EachToken)]
                stage = _ByteRuns(chain.ignores_boundaries(at + 1), later)
            else:
                stage = _Collapse(step) if isinstance(step, decoders.CTC) else _EachToken(step)
            self._stages.insert(0, stage)

    def feed(self, tokens: list[str], final: bool) -> bytes:
        for stage in self._stages:
            tokens = stage.feed(tokens, final)
        return self._spelling.spell_all(tokens)


def _edits_characters_alone(step: Step) -> bool:
    if isinstance(step, decoders.Replace):
        return len(step.pattern.string or "") == 1
    return isinstance(step, decoders.Metaspace)


class _EachToken:
    def __init__(self, step: Step) -> None:
        self._edits = _edits_of_step(step)
        self._waits = isinstance(step, decoders.BPEDecoder)
        self._started = False
        self._held: list[str] = []

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        tokens = self._held + tokens
        if self._waits and not final:
            tokens, self._held = tokens[:-1], tokens[-1:]
        edited = list(map(self._edits[False][False].apply, tokens))
        if tokens and final:
            edited[-1] = self._edits[False][True].apply(tokens[-1])
        if tokens and not self._started:
            edited[0] = self._edits[True][final and len(tokens) == 1].apply(tokens[0])
            self._started = True
        return edited

    def resume_first(self) -> None:
        """The next token is more of the first one."""
        self._started = False


class _Collapse:
    """CTC: drops a token that repeats the one before, and any that the edits leave empty."""

    def __init__(self, step: decoders.CTC) -> None:
        self._edits = Edits(edits_of(step, first=False, last=False))
        self._previous: list[str] = []

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        distinct = [token for token, _ in groupby(self._previous + tokens)][len(self._previous) :]
        self._previous = tokens[-1:] or self._previous
        return [text for text in map(self._edits.apply, distinct) if text]


class _ByteRuns:
    """ByteFallback before other steps on tokens: a run of byte pieces becomes one token.

    With `by_character`, those steps cannot tell a run from its parts, so it is passed on as it grows.
    Metaspace treats all of the first token differently, so the `later` steps are told of each part of it.
    """

    def __init__(self, by_character: bool, later: list[_EachToken]) -> None:
        self._by_character, self._later = by_character, later
        self._started = False
        self._spelling = spelling.BytePieces()
        self._run = bytearray()

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        out = []
        for token in tokens:
            if spelling.is_byte_piece(token):
                self._run += self._spelling.spell(token)
            else:
                out += [*self._release(final=True), token]
                self._started = True
        if final or self._by_character:
            out += self._release(final)
        return out

    def _release(self, final: bool) -> list[str]:
        text, used = codecs.utf_8_decode(self._run, self._spelling.errors, final)
        del self._run[:used]
        if text and self._by_character and not self._started:
            for stage in self._later:
                stage.resume_first()
        return [text] if text else []
