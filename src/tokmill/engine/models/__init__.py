"""The last stages, which turn words into ids."""

from collections.abc import Set

from tokmill.engine.models.bytes import Bytes
from tokmill.engine.stage import Stage
from tokmill.spec import models as spec


def stage_for(model: spec.Model, hidden: Set[str], byte_level: bool) -> Stage:
    """No text reaches the `hidden` tokens. With `byte_level`, BPE reads bytes in place of their letters."""
    match model:
        case spec.BPE():
            from tokmill.engine.models.bpe import BPE

            return BPE(model, hidden, byte_level)
        case spec.Bytes():
            return Bytes(model.offset)
        case spec.Unigram():
            from tokmill.engine.models.unigram import SampledUnigram, Unigram

            return (Unigram if model.sampling_alpha is None else SampledUnigram)(model, hidden)
        case spec.WordLevel() | spec.WordPiece():
            from tokmill.engine.models.word_piece import WordLevel, WordPiece

            return WordLevel(model, hidden) if isinstance(model, spec.WordLevel) else WordPiece(model, hidden)
