"""Everything that runs one pipeline. An engine never changes, so threads and results can share it."""

from functools import cached_property

from tokmill.engine import models
from tokmill.engine.chain import reads_bytes
from tokmill.engine.decoding import Decoder
from tokmill.engine.encoder import Encoder
from tokmill.engine.stage import Stage
from tokmill.engine.template import Template
from tokmill.engine.vocabulary import Vocabulary
from tokmill.spec import Pipeline
from tokmill.spec.models import Bytes, Unigram



class Engine:
    """Its parts are built on first use. It borrows the built models of an `earlier` engine where they fit."""

    def __init__(self, pipeline: Pipeline, earlier: "Engine | None" = None, memoized: bool = True) -> None:
        self.pipeline, self.memoized = pipeline, memoized
        self.vocabulary = Vocabulary(pipeline)
        same_model = earlier is not None and earlier.pipeline.model is pipeline.model
        self._models: dict[frozenset[str], Stage] = earlier._models if earlier and same_model else {}
        self._encoders: dict[bool, Encoder] = {}
        self._templates: dict[tuple[bool, bool], Template] = {}

    def __reduce__(self) -> tuple[type, tuple[Pipeline]]:
        return Engine, (self.pipeline,)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.pipeline, self.vocabulary)

    @cached_property
    def is_random(self) -> bool:
        model = self.pipeline.model
        return bool(getattr(model, "dropout", None)) or getattr(model, "sampling_alpha", None) is not None

    def encoder(self, split_special: bool) -> Encoder:
        if split_special not in self._encoders:
            hidden = self._hidden(split_special)
            if hidden not in self._models:
                self._models[hidden] = models.stage_for(self.pipeline.model, hidden, reads_bytes(self.pipeline))
            self._encoders[split_special] = Encoder(self.pipeline, self._models[hidden], split_special, self.memoized)
        return self._encoders[split_special]

    def template(self, pair: bool, add_special: bool) -> Template:
        if (pair, add_special) not in self._templates:
            absorbs = isinstance(self.pipeline.model, Bytes)
            self._templates[pair, add_special] = Template(self.pipeline.post_processors, pair, add_special, absorbs)
        return self._templates[pair, add_special]

    def _hidden(self, split_special: bool) -> frozenset[str]:
        """The special tokens that the model must not make of ordinary text.

        Those are the ones in brackets, or all when they are to be split. A single character has no other
        spelling, so it stays.
        """
        model = self.pipeline.model
        if isinstance(model, Bytes):
            return frozenset()
        return frozenset(
            token.content
            for id, token in self.pipeline.added_tokens.items()
            if token.special
            and (id < len(model.vocab) if isinstance(model, Unigram) else token.content in model.vocab)
            and len(token.content) > 1
            and (split_special or (token.content[0] in "<[" and token.content[-1] in ">]"))
        )
