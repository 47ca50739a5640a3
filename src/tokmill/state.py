"""The half of a Tokenizer that holds its settings, and the plans that follow from them."""

import operator
import os
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, Self

from msgspec.structs import asdict, replace

from tokmill.calls import Calls
from tokmill.engine.engine import Engine
from tokmill.formats import languages
from tokmill.formats.families import family_of
from tokmill.options import choose
from tokmill.plan import Plan
from tokmill.spec import Pipeline, Settings
from tokmill.tokens import Tokens

if TYPE_CHECKING:
    from tokmill.engine.decoding.decoder import Decoder

# The settings that are plain attributes.
ATTRIBUTES = (
    "name_or_path",
    "model_max_length",
    "padding_side",
    "truncation_side",
    "clean_up_tokenization_spaces",
    "split_special_tokens",
    "chat_template",
)
# The attributes that decide which special tokens go around a text.
TEMPLATE_KEYS = (
    "src_lang",
    "tgt_lang",
    "language",
    "task",
    "predict_timestamps",
    "add_bos_token",
    "add_eos_token",
)
FORCED_CLEAN_UP = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
# The keys that a config may leave out, and that are saved again when they are set.
OPTIONAL_KEYS = {FORCED_CLEAN_UP: False, "sanitize_control_tokens": False, "chat_control_tokens": None}
SEED_MIX = 0x9E3779B97F4A7C15


class State(Calls, Tokens):
    """The config's other keys, and the model's own tokens such as `image_token`, are attributes too."""

    name_or_path: str
    model_max_length: int
    model_input_names: list[str]
    padding_side: str
    truncation_side: str
    clean_up_tokenization_spaces: bool
    split_special_tokens: bool
    chat_template: Any
    verbose = False
    # Hides the config's key: given a template, transformers' pipelines would call `parse_response`.
    response_template = None
    _loaded: Settings
    _sampling_seed: int | None

    def __init__(self, pipeline: Pipeline, settings: Settings | None = None) -> None:
        if not isinstance(pipeline, Pipeline):
            raise TypeError(f"to load a tokenizer, call AutoTokenizer.from_pretrained({pipeline!r})")
        self._adopt(Engine(pipeline), settings or Settings())

    def _adopt(self, engine: Engine, settings: Settings) -> None:
        vars(self).update(
            {name: getattr(settings, name) for name in ATTRIBUTES},
            model_input_names=list(settings.model_input_names),
            _named=settings.named_tokens,
            _extra=settings.extra_special_tokens,
            _engine=engine,
            _loaded=settings,
            _sampling_seed=None,
            _draws=count(),
        )
        self._forget_plans(self.model_input_names)

    @property
    def settings(self) -> Settings:
        """The attributes as they are now."""
        return replace(
            self._loaded,
            named_tokens=self._named,
            extra_special_tokens=self._extra,
            model_input_names=tuple(self.model_input_names),
            **{name: getattr(self, name) for name in ATTRIBUTES},
        )

    @property
    def digest(self) -> str:
        """Changes with everything that affects results, and with nothing else."""
        from hashlib import sha256

        settings = replace(self.settings, name_or_path="", source="")
        return sha256(
            f"{self._engine.digest} {settings!r} {self._sampling_seed}".encode(errors="replace")
        ).hexdigest()

    @property
    def init_kwargs(self) -> dict[str, Any]:
        """The config's keys. A change to this dict has no effect."""
        own = {"name_or_path": self.name_or_path, "model_max_length": self.model_max_length}
        return self._loaded.other | self._named | own

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            role, other = name.removesuffix("_id"), self._loaded.other
            if role in self._named:
                return self._named[role] if role == name else self._named_id(role)
            if name in ("add_bos_token", "add_eos_token"):
                return languages.adds_token(self.pipeline, self.settings, name.removeprefix("add_"))
            defaults = family_of(self._loaded.tokenizer_class).defaults
            # Collators write to `deprecation_warnings`, which must not change how this object pickles.
            for keys in (
                other,
                OPTIONAL_KEYS,
                defaults,
                {"add_prefix_space": False, "deprecation_warnings": {}},
            ):
                if name in keys:
                    return keys[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in TEMPLATE_KEYS:
            self._reframe({name: value})
        elif name in OPTIONAL_KEYS:
            self._loaded = replace(self._loaded, other=self._loaded.other | {name: value})
        elif name in self._named:
            self._name(name, value)
        elif name.removesuffix("_id") in self._named:
            self._name_by_id(name.removesuffix("_id"), value)
        else:
            super().__setattr__(name, value)
        self._forget_plans(self.model_input_names)

    def _reframe(self, keys: Mapping[str, Any]) -> None:
        """Sets keys of TEMPLATE_KEYS, or changes nothing if one is refused."""
        settings = replace(self.settings, other=self._loaded.other | dict(keys))
        steps = languages.post_processors(self.pipeline, settings, target=False)
        languages.post_processors(self.pipeline, settings, target=True)
        self._loaded = settings
        if steps is not None:
            self._engine = Engine(replace(self.pipeline, post_processors=steps), self._engine)

    def set_prefix_tokens(
        self, language: str | None = None, task: str | None = None, predict_timestamps: bool | None = None
    ) -> None:
        """Changes the tokens that Whisper puts before a text."""
        given = {"language": language, "task": task, "predict_timestamps": predict_timestamps}
        self._reframe({name: value for name, value in given.items() if value is not None})

    def __getstate__(self) -> dict[str, Any]:
        """Holds no cache, so it is the same before and after any call. datasets hashes it."""
        own = {
            name: value
            for name, value in vars(self).items()
            if not name.startswith("_") and name not in ATTRIBUTES
        }
        return {
            "engine": self._engine,
            "settings": asdict(self.settings),
            "attributes": own | {"_sampling_seed": self._sampling_seed},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(state["engine"], Settings(**state["settings"]))
        vars(self).update(state["attributes"], model_input_names=self.model_input_names)

    def __repr__(self) -> str:
        shown = ("name_or_path", "vocab_size", "model_max_length", "padding_side", "truncation_side")
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__name__}({fields}, special_tokens={self._named!r})"

    def _new_plan(self, options: Mapping[str, Any], target: bool) -> Plan:
        engine = self._engine
        choices = choose(options, self, target)
        steps = languages.post_processors(engine.pipeline, self.settings, target=True) if target else None
        return Plan(engine, choices, engine.pipeline.post_processors if steps is None else steps)

    def _decoder(self) -> "Decoder":
        plans = self._plans
        if (decoder := plans.get("decoder")) is None:
            if family_of(self._loaded.tokenizer_class).languages == "whisper":
                from tokmill.whisper import TranscriptDecoder

                decoder = TranscriptDecoder(self._engine)
            else:
                decoder = self._engine.decoder
            plans["decoder"] = decoder
        return decoder

    def _seed(self) -> int:
        """Fresh randomness for a call. Without a seed it differs between forked workers too."""
        if not self._engine.is_random:
            return 0
        if self._sampling_seed is None:
            return int.from_bytes(os.urandom(8))
        mixed = (self._sampling_seed * SEED_MIX + next(self._draws)) * SEED_MIX
        return (mixed ^ mixed >> 64) % (1 << 64)

    def _with_engine(self, engine: Engine, seed: int | None) -> Self:
        state = self.__getstate__()
        state["attributes"]["_sampling_seed"] = None if seed is None else operator.index(seed)
        copy = type(self).__new__(type(self))
        copy.__setstate__(state | {"engine": engine})
        return copy
