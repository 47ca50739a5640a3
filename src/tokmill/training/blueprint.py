"""A tokenizer that lacks only its learned tokens, and how they are fitted in."""

from collections.abc import Callable, Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from tokmill.formats.overrides import with_byte_pieces
from tokmill.spec import AddedToken, Pipeline, Settings, normalizers, pre_tokenizers
from tokmill.spec.models import BPE, Unigram, WordLevel, WordPiece
from tokmill.spec.post_processors import (
    BertProcessing,
    PostProcessor,
    RobertaProcessing,
    SpecialTokens,
    TemplateProcessing,
)

BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))


class Blueprint(Struct, frozen=True, dict=True):
    """Every id in `pipeline` is provisional. A Unigram model's vocabulary holds its unknown token at most."""

    pipeline: Pipeline
    settings: Settings
    # Tokens that keep these ids, where the new vocabulary reaches that far.
    placed: dict[str, int] = {}
    # Tokens that take the highest ids, in this order. All other added tokens take the lowest free ones.
    last: tuple[str, ...] = ()

    @property
    def byte_level(self) -> bool:
        steps = (*self.pipeline.normalizers, *self.pipeline.pre_tokenizers)
        return any(isinstance(step, normalizers.ByteLevel | pre_tokenizers.ByteLevel) for step in steps)

    @cached_property
    def fixed(self) -> dict[str, None]:
        """The tokens that are there whatever the corpus."""
        tokens = [token.content for token in self.pipeline.added_tokens.values()]
        if unknown := unknown_token(self.pipeline):
            tokens.append(unknown)
        tokens += [*self.placed, *self.last]
        if getattr(self.pipeline.model, "byte_fallback", False):
            tokens += BYTE_PIECES
        return dict.fromkeys(tokens)

    def is_reserved(self, token: str) -> bool:
        """Whether a learned token of this spelling would be mistaken for a special token or for a byte."""
        return token in self.fixed or (len(token) == 6 and token.startswith("<0x") and token.endswith(">"))

    def complete(self, learned: Mapping[str, float], merges: list[tuple[str, str]]) -> Pipeline:
        """`learned` is in order of id. Only Unigram has a use for its scores."""
        tokens = self._arrange(learned)
        ids = {token: id for id, token in enumerate(tokens)}
        model, unknown = self.pipeline.model, unknown_token(self.pipeline)
        if isinstance(model, Unigram):
            vocab = [(token, learned.get(token, 0.0)) for token in tokens]
            model = replace(model, vocab=vocab, unk_id=ids[unknown] if unknown else None)
        elif isinstance(model, BPE):
            model = replace(model, vocab=ids, merges=merges)
        else:
            model = replace(model, vocab=ids)
        added = {ids[token.content]: token for token in self.pipeline.added_tokens.values()}
        processors = [
            relink(step, lambda token: (token, ids[token])) for step in self.pipeline.post_processors
        ]
        pipeline = replace(
            self.pipeline,
            model=model,
            added_tokens=dict(sorted(added.items())),
            post_processors=tuple(processors),
        )
        return with_byte_pieces(pipeline, None)

    def _arrange(self, learned: Mapping[str, float]) -> list[str]:
        last = dict.fromkeys(self.last)
        tokens = [token for token in {**self.fixed, **learned} if token not in last]
        placed = {id: token for token, id in self.placed.items() if id < len(tokens)}
        settled = set(placed.values())
        free = (token for token in tokens if token not in settled)
        return [placed[id] if id in placed else next(free) for id in range(len(tokens))] + list(last)


def unknown_token(pipeline: Pipeline) -> str | None:
    model = pipeline.model
    if isinstance(model, Unigram):
        return None if model.unk_id is None else model.vocab[model.unk_id][0]
    return model.unk_token if isinstance(model, BPE | WordPiece | WordLevel) else None


def as_special(token: str | AddedToken) -> AddedToken:
    """Takes the AddedToken of transformers too."""
    if isinstance(token, str):
        token = AddedToken(token, special=True)
    if not isinstance(getattr(token, "content", None), str):
        raise TypeError(f"a special token must be a str or an AddedToken, not {token!r}")
    if not token.content:
        raise ValueError("a special token cannot be empty")
    return AddedToken(token.content, token.single_word, token.lstrip, token.rstrip, token.normalized, True)


def relink(processor: PostProcessor, link: Callable[[str], tuple[str, int]]) -> PostProcessor:
    """Gives each token that the processor adds the spelling and id that `link` returns for it."""
    if isinstance(processor, BertProcessing | RobertaProcessing):
        return replace(processor, cls=link(processor.cls[0]), sep=link(processor.sep[0]))
    if not isinstance(processor, TemplateProcessing):
        return processor
    groups = {}
    for key, group in processor.special_tokens.items():
        links = [link(token) for token in group.tokens]
        groups[key] = SpecialTokens(
            group.id, tuple(id for _, id in links), tuple(token for token, _ in links)
        )
    return replace(processor, special_tokens=groups)
