"""Reads and writes tokenizer.json."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tokmill.engine.collector import collector_paused
from tokmill.engine.lists import untrack_entries
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.formats.checks import check
from tokmill.formats.files import blaming, check_depth, parse_json
from tokmill.spec import AddedToken, Pipeline, decoders, models, normalizers, post_processors, pre_tokenizers
from tokmill.spec.component import Component, Pattern

Id = Annotated[int, Meta(ge=0, lt=models.ID_LIMIT)]

# For each stage: the key of a Sequence's children, and the stage's components by type name.
_STAGES: dict[str, tuple[str, dict[str, type]]] = {
    stage: (children, {kind.__name__: kind for kind in union.__args__})
    for stage, children, union in (
        ("normalizer", "normalizers", normalizers.Normalizer),
        ("pre_tokenizer", "pretokenizers", pre_tokenizers.PreTokenizer),
        ("post_processor", "processors", post_processors.PostProcessor),
        ("decoder", "decoders", decoders.Decoder),
    )
}


class _ModelFields(Struct):
    """The fields of every model type at once. Old files name no type, and the file is parsed only once."""

    vocab: dict[str, Id] | list[tuple[str, float]]
    type: str | None = None
    merges: list[str | tuple[str, str]] | None = None
    dropout: Annotated[float, Meta(ge=0, le=1)] | None = None
    unk_token: str | None = None
    unk_id: Id | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool | None = None
    byte_fallback: bool | None = None
    ignore_merges: bool | None = None
    max_input_chars_per_word: Annotated[int, Meta(ge=0)] | None = None
    byte_level: bool = False
    ranks: tuple[Annotated[int, Meta(ge=0, lt=1 << 31)], ...] | None = None
    atoms: tuple[Annotated[str, Meta(min_length=1)], ...] | None = None
    hidden_ids: tuple[Id, ...] | None = None
    sampling_alpha: Annotated[float, Meta(ge=0, le=1e6)] | None = None


class _Document(Struct):
    model: _ModelFields
    version: str = "1.0"
    truncation: dict[str, Any] | None = None
    padding: dict[str, Any] | None = None
    added_tokens: list[dict[str, Any]] = []
    role_to_token: dict[str, str] | None = None
    normalizer: Any = None
    piece_normalizer: Any = None
    pre_tokenizer: Any = None
    post_processor: Any = None
    decoder: Any = None


class TokenizerFile(Struct, frozen=True):
    pipeline: Pipeline
    # The added tokens by the ids that the file states, which only give their order.
    declared: dict[int, AddedToken] = {}
    # Config keys that the file implies, for where the config is silent.
    defaults: dict[str, Any] = {}


def parse(data: bytes) -> Pipeline:
    """The pipeline exactly as the file has it."""
    with blaming("tokenizer.json"):
        return parse_file(data).pipeline


def parse_file(data: bytes) -> TokenizerFile:
    with collector_paused():
        document: _Document = parse_json(data, _Document)
        for entries in document.model.vocab, document.model.merges:
            if isinstance(entries, list):
                untrack_entries(entries)
    if document.version not in ("1.0", "2.0"):
        raise ValueError(f'its version is {document.version!r}, and only "1.0" and "2.0" can be read')
    stages = {stage: getattr(document, stage) for stage in (*_STAGES, "piece_normalizer")}
    check_depth(stages)
    steps = {stage: _flattened(stage, stages[stage]) for stage in _STAGES}
    model = _model(document.model)
    tokens = _converted("added_tokens", document.added_tokens, list[AddedToken])
    ids = _converted("added_tokens", [token.get("id") for token in document.added_tokens], list[Id])
    pipeline = with_added_tokens(Pipeline(model), tokens)
    if document.version == "2.0":
        from tokmill.formats.tokenizer_json_2 import downgrade

        downgrade(steps, document.piece_normalizer, document.model.byte_level, pipeline)
    parts = {stage: tuple(_component(stage, step) for step in steps[stage]) for stage in _STAGES}
    if isinstance(model, models.BPE) and model.atoms and parts["pre_tokenizer"][-1:] == (_atom_split(model),):
        model, parts["pre_tokenizer"] = replace(model, ignore_merges=False), parts["pre_tokenizer"][:-1]
    pipeline = Pipeline(
        model,
        pipeline.added_tokens,
        normalizers=parts["normalizer"],
        pre_tokenizers=parts["pre_tokenizer"],
        post_processors=parts["post_processor"],
        decoders=None if document.decoder is None else parts["decoder"],
    )
    check(pipeline)
    return TokenizerFile(pipeline, dict(zip(ids, tokens, strict=True)), _implied_config(document))


def serialize(pipeline: Pipeline) -> bytes:
    """Version "1.0". The spec's own fields are written where set, and tokenizers passes over them."""
    model, splitters = pipeline.model, pipeline.pre_tokenizers
    if isinstance(model, models.BPE) and model.atoms:
        model, splitters = replace(model, ignore_merges=True), (*splitters, _atom_split(model))
    fields = {"type": type(model).__name__, **msgspec.structs.asdict(model)}
    for name in ("ranks", "atoms", "hidden_ids", "sampling_alpha"):
        if fields.get(name) in (None, ()):
            fields.pop(name, None)
    if isinstance(model, models.BPE) and len(set(map(type, model.merges))) > 1:
        # tokenizers reads either spelling, but not both in one file.
        fields["merges"] = [merge.split(" ") if isinstance(merge, str) else merge for merge in model.merges]
    added = [{"id": id, **msgspec.structs.asdict(token)} for id, token in pipeline.added_tokens.items()]
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added,
        "normalizer": _nested("normalizer", pipeline.normalizers or None),
        "pre_tokenizer": _nested("pre_tokenizer", splitters or None),
        "post_processor": _nested("post_processor", pipeline.post_processors or None),
        "decoder": _nested("decoder", pipeline.decoders),
        "model": fields,
    }
    return msgspec.json.format(msgspec.json.encode(document))


def component_json(components: Sequence[Component] | None, stage: str = "decoder") -> bytes:
    """One stage as tokenizer.json has it: null, a component or a Sequence."""
    return msgspec.json.encode(_nested(stage, components))


def _nested(stage: str, components: Sequence[Component] | None) -> Any:
    if components is None:
        return None
    return components[0] if len(components) == 1 else {"type": "Sequence", _STAGES[stage][0]: components}


def _atom_split(model: models.BPE) -> pre_tokenizers.Split:
    """With `ignore_merges`, this keeps atoms whole in tokenizers, which knows no such field."""
    import re

    longest_first = sorted(model.atoms, key=len, reverse=True)
    return pre_tokenizers.Split(Pattern(regex="|".join(map(re.escape, longest_first))))


def _flattened(stage: str, step: Any) -> list[dict[str, Any]]:
    if step is None:
        return []
    if not isinstance(step, dict):
        raise ValueError(f"a {stage} must be an object, not {step!r:.40}")
    children = _STAGES[stage][0]
    if step.get("type") == "Precompiled" and not step.get("precompiled_charsmap"):
        return []
    if step.get("type", "Sequence") != "Sequence" or not isinstance(step.get(children), list):
        return [step]
    return [leaf for child in step[children] for leaf in _flattened(stage, child)]


def _component(stage: str, step: dict[str, Any]) -> Any:
    kinds = _STAGES[stage][1]
    name = step.get("type") or _implied_type(kinds, step)
    if not isinstance(name, str) or name not in kinds:
        raise ValueError(f"the {stage} {name or step!r:.60} is unknown or incomplete")
    if name == "Metaspace" and step.get("add_prefix_space") is False:
        step = step | {"prepend_scheme": "never"}
    if name == "Metaspace" and step.get("split") is None:
        step = step | {"split": True}
    return _converted(f"the {stage} {name}", step, kinds[name])


def _implied_type(kinds: dict[str, Any], step: dict[str, Any]) -> str | None:
    """Early files name no types. Their components are known by their fields."""
    matches = (name for name, kind in kinds.items() if step and step.keys() == set(kind.__struct_fields__))
    return next(matches, None)


def _converted(place: str, value: Any, shape: Any) -> Any:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"in {place}: {error}") from None


def _model(fields: _ModelFields) -> models.Model:
    if fields.type is not None:
        name = fields.type
    elif isinstance(fields.vocab, list):
        name = "Unigram"
    elif fields.merges is not None:
        name = "BPE"
    else:
        name = "WordLevel" if fields.continuing_subword_prefix is None else "WordPiece"
    if name not in ("BPE", "Unigram", "WordPiece", "WordLevel"):
        raise ValueError(f"the model type {name!r:.60} is unknown")
    if isinstance(fields.vocab, list) != (name == "Unigram"):
        raise ValueError(f"the vocabulary does not have the form of a {name} model's")
    if name == "BPE" and fields.merges is None:
        raise ValueError("the BPE model has no merges")
    kind = getattr(models, name)
    return kind(
        **{key: value for key in kind.__struct_fields__ if (value := getattr(fields, key)) is not None}
    )


def _implied_config(document: _Document) -> dict[str, Any]:
    roles = document.role_to_token or {}
    config: dict[str, Any] = {role.removesuffix("_token") + "_token": token for role, token in roles.items()}
    for block, key in ((document.truncation, "truncation_side"), (document.padding, "padding_side")):
        if block and block.get("direction") in ("Left", "Right"):
            config[key] = block["direction"].lower()
    if document.padding and isinstance(document.padding.get("pad_token"), str):
        config["pad_token"] = document.padding["pad_token"]
    return config
