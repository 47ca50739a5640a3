"""The one place that gives ids to added tokens."""

from collections.abc import Collection, Iterable, Mapping
from itertools import compress

from msgspec.structs import replace

from tokmill.formats.long_lists import piece_ids
from tokmill.spec import AddedToken, Pipeline
from tokmill.spec.models import ID_LIMIT, Bytes, Model, Unigram


def with_added_tokens(
    pipeline: Pipeline, tokens: Iterable[AddedToken], model_ids: Mapping[str, int] | None = None
) -> Pipeline:
    """A token that is known keeps its id and takes the new flags. Any other gets the next free id."""
    tokens = [token for token in tokens if token.content]
    ids = token_ids(pipeline, {token.content for token in tokens}, model_ids)
    added = dict(pipeline.added_tokens)
    next_id = max(_model_size(pipeline.model), max(added, default=-1) + 1)
    for token in tokens:
        if token.content not in ids:
            ids[token.content] = next_id
            next_id += 1
        added[ids[token.content]] = token
    if next_id > ID_LIMIT:
        raise ValueError(f"the added tokens would need ids past the limit of {ID_LIMIT:,}")
    return replace(pipeline, added_tokens=dict(sorted(added.items())))


def token_ids(
    pipeline: Pipeline, tokens: Collection[str], model_ids: Mapping[str, int] | None = None
) -> dict[str, int]:
    """The ids of those tokens that have one. `model_ids` saves a pass over a Unigram's list of pieces."""
    ids = {token.content: id for id, token in pipeline.added_tokens.items() if token.content in tokens}
    wanted = set(tokens) - ids.keys()
    model = pipeline.model
    if not wanted:
        return ids
    if isinstance(model, Bytes):
        return ids | {
            token: ord(token) + model.offset for token in wanted if len(token) == 1 and token < "\x80"
        }
    if not isinstance(model, Unigram):
        model_ids = model.vocab
    elif model_ids is None:
        model_ids = piece_ids(model.vocab, wanted)
    return ids | {token: model_ids[token] for token in wanted if token in model_ids}


def token_of(pipeline: Pipeline, id: int) -> str:
    if id in pipeline.added_tokens:
        return pipeline.added_tokens[id].content
    vocab = getattr(pipeline.model, "vocab", {})
    if isinstance(vocab, list) and 0 <= id < len(vocab):
        return vocab[id][0]
    for token in compress(vocab, map(id.__eq__, vocab.values())) if isinstance(vocab, dict) else ():
        return token
    raise ValueError(f"no token has the id {id}")


def _model_size(model: Model) -> int:
    return model.offset + 256 if isinstance(model, Bytes) else len(model.vocab)
