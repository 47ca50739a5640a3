"""Builds the stages for each type of normalizer."""

from tokmill.engine.matchers import matcher_for
from tokmill.engine.normalizers.byte_level import ByteLetters
from tokmill.engine.stage import Stage
from tokmill.spec import normalizers as spec


def stages_for(step: spec.Normalizer) -> list[Stage]:
    """Imports only the module that the step needs, since most tokenizers need one or none."""
    match step:
        case spec.ByteLevel():
            return [ByteLetters()]
        case spec.Precompiled():
            from tokmill.engine.normalizers.precompiled import Precompiled

            return (
                [Precompiled(step.precompiled_charsmap, step.verbatim)] if step.precompiled_charsmap else []
            )
        case spec.Prepend() | spec.Replace() | spec.Strip():
            return [_edit(step)]
    return _unicode_stages(step)


def _edit(step: spec.Prepend | spec.Replace | spec.Strip) -> Stage:
    from tokmill.engine.normalizers.edits import Prepend, Replace, Strip

    match step:
        case spec.Prepend():
            return Prepend(step.prepend)
        case spec.Replace():
            return Replace(matcher_for(step.pattern), step.content)
        case spec.Strip():
            return Strip(step.strip_left, step.strip_right)


def _unicode_stages(step: spec.Normalizer) -> list[Stage]:
    from tokmill.engine.normalizers import char_map
    from tokmill.engine.normalizers.forms import NormalForm

    match step:
        case spec.BertNormalizer():
            strips = step.lowercase if step.strip_accents is None else step.strip_accents
            stages: list[Stage] = []
            if step.clean_text or step.handle_chinese_chars:
                stages.append(char_map.bert_cleaner(step.clean_text, step.handle_chinese_chars))
            if strips:
                stages.append(NormalForm(compatible=False, composes=False))
            if strips or step.lowercase:
                stages.append(char_map.folder("bert_mark" if strips else None, step.lowercase))
            return stages
        case spec.Lowercase():
            return [char_map.folder(None, lowercase=True)]
        case spec.NFC() | spec.NFD() | spec.NFKC() | spec.NFKD():
            name = type(step).__name__
            return [NormalForm(compatible="K" in name, composes=name.endswith("C"))]
        case spec.Nmt():
            return [char_map.nmt()]
        case spec.StripAccents():
            return [char_map.folder("combining", lowercase=False)]
    raise TypeError(f"{step!r} is not a normalizer")
