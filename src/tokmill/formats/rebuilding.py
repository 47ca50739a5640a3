"""What transformers makes of a saved folder when the folder names one of its classes."""

from typing import Any

from msgspec.structs import asdict, replace

from tokmill.formats import overrides
from tokmill.formats.families import Family
from tokmill.spec import Pipeline, Settings, decoders, normalizers, pre_tokenizers
from tokmill.spec.models import BPE

# transformers 4.57 refuses a class that it does not have.
NEW_CLASSES = ("Qwen3_5Tokenizer", "VideoPrismTokenizer")


def rebuilt_by_class(
    pipeline: Pipeline, settings: Settings, family: Family, blank: Pipeline, keys: dict[str, Any]
) -> Pipeline:
    """What transformers 5 makes of the saved file: it takes the vocabulary, merges and charsmap alone."""
    vocabulary = {
        name: value for name, value in asdict(pipeline.model).items() if name in ("vocab", "merges")
    }
    rebuilt = overrides.filled(blank, settings.named_tokens, **vocabulary)
    if family.marks_words:
        charsmaps = [step for step in pipeline.normalizers if isinstance(step, normalizers.Precompiled)]
        rebuilt = replace(rebuilt, normalizers=tuple(charsmaps[:1]))
    return overrides.with_keys(rebuilt, family, keys, has_prefix=False)


def essence(pipeline: Pipeline) -> list[Any]:
    """The model and the steps around it, less the fields that have no effect."""
    model = pipeline.model
    if isinstance(model, BPE):
        model = replace(
            model,
            continuing_subword_prefix=model.continuing_subword_prefix or None,
            end_of_word_suffix=model.end_of_word_suffix or None,
        )
    splitters = [
        replace(step, trim_offsets=True) if isinstance(step, pre_tokenizers.ByteLevel) else step
        for step in pipeline.pre_tokenizers
    ]
    joiners = [
        decoders.ByteLevel() if isinstance(step, decoders.ByteLevel) else step
        for step in pipeline.decoders or ()
    ]
    return [model, pipeline.normalizers, splitters, joiners]
