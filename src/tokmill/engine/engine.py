"""Everything that runs one pipeline. An engine never changes, so threads and results can share it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from msgspec import msgpack

from tokmill.engine import models, normalizers
from tokmill.engine.buffer import Memory
from tokmill.engine.chain import reads_bytes
from tokmill.engine.collector import collector_paused
from tokmill.engine.encoder import Encoder
from tokmill.engine.stage import Stage
from tokmill.engine.trials import rewrite
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import Pipeline
from tokmill.spec.models import Bytes, Unigram
from tokmill.spec.normalizers import Normalizer

if TYPE_CHECKING:
    from tokmill.engine.decoding.decoder import Decoder


class _Normalizer:
    """Normalizes short texts with stages of its own, which it builds on first use."""

    def __init__(self, steps: tuple[Normalizer, ...]) -> None:
        self.steps = steps

    @cached_property
    def stages(self) -> list[Stage]:
        return [stage for step in self.steps for stage in normalizers.stages_for(step)]

    def __call__(self, text: str) -> str:
        return rewrite(self.stages, text)


def restore(packed: bytes) -> "Engine":
    with collector_paused():
        return Engine(msgpack.decode(packed, type=Pipeline))


class Engine:
    """Its parts are built on first use.

    It shares the models and memos of an `earlier` engine with other added tokens or post-processors.
    """

    def __init__(self, pipeline: Pipeline, earlier: "Engine | None" = None, memoized: bool = True) -> None:
        self.pipeline, self.memoized = pipeline, memoized
        self.vocabulary: Vocabulary = Vocabulary(
            pipeline, _Normalizer(pipeline.normalizers), earlier.vocabulary if earlier else None
        )
        # By the tokens that it hides: a model, and what the chains that end in it share.
        self._models: dict[frozenset[str], tuple[Stage, dict]] = {} if earlier is None else earlier._models
        self._encoders: dict[bool, Encoder] = {}

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return restore, (msgpack.encode(self.pipeline),)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def digest(self) -> str:
        from hashlib import sha256

        return sha256(msgpack.encode(self.pipeline)).hexdigest()

    @cached_property
    def decoder(self) -> "Decoder":
        from tokmill.engine.decoding.decoder import Decoder

        return Decoder(self.pipeline, self.vocabulary)

    @cached_property
    def is_random(self) -> bool:
        model = self.pipeline.model
        return bool(getattr(model, "dropout", None)) or getattr(model, "sampling_alpha", None) is not None

    def encoder(self, split_special: bool) -> Encoder:
        if split_special not in self._encoders:
            hidden = self._hidden(split_special)
            if hidden not in self._models:
                self._models[hidden] = (
                    models.stage_for(self.pipeline.model, hidden, reads_bytes(self.pipeline)),
                    {},
                )
            model, shared = self._models[hidden]
            self._encoders[split_special] = Encoder(
                self.pipeline, model, split_special, self.memoized, shared
            )
        return self._encoders[split_special]

    @cached_property
    def edge_spaces(self) -> Memory:
        """What trimming offsets needs to know of each token."""
        from tokmill.engine.speller import edges_by_id

        return edges_by_id(self.vocabulary.tokens)

    def _hidden(self, split_special: bool) -> frozenset[str]:
        """The special tokens that the model must not make of ordinary text.

        Those are the ones in brackets, or all when they are to be split. A single character has no other
        spelling, so it stays.
        """
        model = self.pipeline.model
        if isinstance(model, Bytes):
            return frozenset()
        size, is_list = len(model.vocab), isinstance(model, Unigram)
        return frozenset(
            [
                text
                for id, token in self.pipeline.added_tokens.items()
                if token.special
                and len(text := token.content) > 1
                and (id < size if is_list else text in model.vocab)
                and (split_special or (text[0] in "<[" and text[-1] in ">]"))
            ]
        )
