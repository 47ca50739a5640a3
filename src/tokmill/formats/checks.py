"""The rules that a pipeline's types cannot express. The engine checks merges, regexes and the charsmap."""

from math import isfinite
from operator import itemgetter

from tokmill.spec import Pipeline, decoders, models, post_processors, pre_tokenizers
from tokmill.spec.component import Component, Pattern

_LARGEST = (1 << 31) - 1


def check(pipeline: Pipeline) -> None:
    """Raises a `ValueError` that names the component at fault."""
    _check_model(pipeline.model)
    stages = (
        pipeline.normalizers,
        pipeline.pre_tokenizers,
        pipeline.post_processors,
        pipeline.decoders or (),
    )
    for components in stages:
        for component in components:
            if fault := _fault(component):
                raise ValueError(f"in {type(component).__name__}: {fault}")


def _check_model(model: models.Model) -> None:
    if isinstance(model, models.Bytes):
        return
    size = len(model.vocab)
    if not 0 < size <= models.ID_LIMIT:
        raise ValueError(f"the vocabulary has {size:,} tokens, and must have 1 to {models.ID_LIMIT:,}")
    if isinstance(model, models.BPE):
        if model.ranks and len(model.ranks) != len(model.merges):
            raise ValueError(f"there are {len(model.ranks)} ranks for {len(model.merges)} merges")
        for atom in set(model.atoms).difference(model.vocab) if model.atoms else ():
            raise ValueError(f"the user-defined symbol {atom!r} is not in the vocabulary")
    if isinstance(model, models.Unigram):
        if max((model.unk_id or 0, *model.hidden_ids)) >= size:
            raise ValueError(f"unk_id or a hidden id lies outside the vocabulary of {size:,} pieces")
        if not isfinite(sum(map(itemgetter(1), model.vocab))):
            raise ValueError("a piece's score is not a finite number")
    if isinstance(model, models.WordPiece) and model.max_input_chars_per_word >= 1 << 64:
        raise ValueError("max_input_chars_per_word is too large")


def _fault(component: Component) -> str | None:
    pattern: Pattern | None = getattr(component, "pattern", None)
    if pattern is not None and (pattern.string is None) == (pattern.regex is None):
        return 'the pattern must have either "String" or "Regex"'
    match component:
        case (
            pre_tokenizers.Metaspace(replacement=character)
            | decoders.Metaspace(replacement=character)
            | pre_tokenizers.CharDelimiterSplit(delimiter=character)
            | decoders.Strip(content=character)
        ) if len(character) != 1:
            return f"{character!r:.40} must be one character"
        case decoders.Strip(start=start, stop=stop) if min(start, stop) < 0 or max(start, stop) > _LARGEST:
            return f"start and stop must be from 0 to {_LARGEST:,}"
        case pre_tokenizers.FixedLength(length=length) if not 0 < length <= _LARGEST:
            return f"the length must be from 1 to {_LARGEST:,}"
        case post_processors.BertProcessing() | post_processors.RobertaProcessing():
            return _id_fault([component.cls[1], component.sep[1]])
        case post_processors.TemplateProcessing():
            return _template_fault(component)
    return None


def _template_fault(template: post_processors.TemplateProcessing) -> str | None:
    numbers = []
    for item in template.single + template.pair:
        slot = item.sequence or item.special_token
        if slot is None or (item.sequence and item.special_token):
            return 'an item must have either "Sequence" or "SpecialToken"'
        if item.special_token and slot.id not in template.special_tokens:
            return f"{slot.id!r:.40} is missing from special_tokens"
        numbers.append(slot.type_id)
    if {item.sequence.id for item in template.single if item.sequence} != {"A"}:
        return "the template for a single text must use A, and not B"
    for special in template.special_tokens.values():
        if len(special.ids) != len(special.tokens):
            return f"{special.id!r:.40} must have as many ids as tokens"
        numbers += special.ids
    return _id_fault(numbers)


def _id_fault(ids: list[int]) -> str | None:
    outside = [id for id in ids if not 0 <= id < models.ID_LIMIT]
    return f"the id {outside[0]} must be from 0 to {models.ID_LIMIT - 1:,}" if outside else None
