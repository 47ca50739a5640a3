"""The blueprint of a tokenizer that is like an existing one in all but its learned tokens."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tokmill.formats.added_tokens import token_ids
from tokmill.spec import AddedToken, Pipeline, Settings
from tokmill.spec.models import BPE, Bytes, Model, Unigram
from tokmill.spec.post_processors import ByteLevel, PostProcessor, TemplateProcessing
from tokmill.training.blueprint import Blueprint, as_special, relink, unknown_token

# The options that set a field of the model, where it has that field.
MODEL_OPTIONS = ("byte_fallback", "continuing_subword_prefix", "end_of_word_suffix")


def blueprint_like(
    pipeline: Pipeline,
    settings: Settings,
    sentinels: Iterable[str],
    new_tokens: Iterable[str | AddedToken],
    renamed: Mapping[str, str],
    model_options: Mapping[str, object],
) -> Blueprint:
    model = pipeline.model
    if isinstance(model, Bytes):
        raise ValueError("ByT5 has nothing to train: its tokens are the 256 bytes, whatever the text.")
    for name in sorted(model_options.keys() - set(model.__struct_fields__)):
        raise ValueError(f"{name} does not apply to a {type(model).__name__} model")

    kept = _kept_tokens(pipeline, settings)
    unknown = unknown_token(pipeline)
    # The unknown token and mT5's sentinels may be plain entries of the vocabulary.
    fixed = [*kept, *sentinels, *([unknown] if unknown else [])]
    names = {token: str(renamed.get(token, token)) for token in fixed}
    old_ids = token_ids(pipeline, names)
    if "" in names.values() or len(set(names.values())) < len(names):
        raise ValueError("special_tokens_map must leave each special token a spelling of its own")

    added = {names[content]: replace(token, content=names[content]) for content, token in kept.items()}
    new = {token.content: token for token in map(as_special, new_tokens)}
    by_id = sorted(old_ids, key=old_ids.__getitem__)
    leading = _count_leading([old_ids[token] for token in by_id], len(model.vocab))
    return Blueprint(
        replace(
            pipeline,
            model=replace(_emptied(model, unknown and names[unknown]), **model_options),
            added_tokens=dict(enumerate((added | new).values())),
            post_processors=tuple(
                relink(step, lambda token: (names[token], 0)) for step in pipeline.post_processors
            ),
        ),
        replace(
            settings,
            name_or_path="",
            named_tokens={role: names[token] for role, token in settings.named_tokens.items()},
            extra_special_tokens=tuple(
                dict.fromkeys([*map(names.__getitem__, settings.extra_special_tokens), *new])
            ),
        ),
        placed={names[token]: old_ids[token] for token in by_id[:leading]},
        last=tuple(names[token] for token in by_id[leading:]),
    )


def _kept_tokens(pipeline: Pipeline, settings: Settings) -> dict[str, AddedToken]:
    """As in transformers, a plain added token belongs to the old vocabulary, unless the model is Unigram."""
    needed = dict.fromkeys([*settings.named_tokens.values(), *settings.extra_special_tokens])
    for processor in pipeline.post_processors:
        needed |= dict.fromkeys(_tokens_of(processor))
    kept = {
        token.content: token
        for token in pipeline.added_tokens.values()
        if token.special or token.content in needed or isinstance(pipeline.model, Unigram)
    }
    return kept | {token: as_special(token) for token in needed if token not in kept}


def _tokens_of(processor: PostProcessor) -> list[str]:
    if isinstance(processor, TemplateProcessing):
        return [token for group in processor.special_tokens.values() for token in group.tokens]
    return [] if isinstance(processor, ByteLevel) else [processor.cls[0], processor.sep[0]]


def _count_leading(ids: list[int], vocab_size: int) -> int:
    """How many of the rising ids come before the widest stretch of learned tokens."""
    gaps = [after - before for before, after in zip([-1, *ids], [*ids, vocab_size], strict=True)]
    return max(range(len(gaps)), key=lambda index: (gaps[index], index))


def _emptied(model: Model, unknown: str | None) -> Model:
    if isinstance(model, Unigram):
        vocab = [(unknown, 0.0)] if unknown else []
        return replace(model, vocab=vocab, unk_id=0 if unknown else None, hidden_ids=())
    if isinstance(model, BPE):
        return replace(model, vocab={}, merges=[], unk_token=unknown, ranks=(), atoms=())
    return replace(model, vocab={}, unk_token=unknown)
