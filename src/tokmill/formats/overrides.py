"""Applies the config keys and the class rules that change a pipeline."""

from typing import Any

from msgspec.structs import replace

from tokmill.formats.added_tokens import token_ids
from tokmill.formats.families import Family
from tokmill.formats.templates import layouts, template
from tokmill.spec import Pipeline, decoders, normalizers, post_processors, pre_tokenizers
from tokmill.spec.component import Pattern, PrependScheme
from tokmill.spec.models import BPE, Unigram, WordPiece

_BERT_FIELDS = {
    "clean_text": "clean_text",
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_SPACE_RULES = (" {2,}", r"\A +", r" +\z", r"[ ▁]+\z")
_MISTRAL_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_ESCAPE_SPACES = normalizers.Replace(Pattern(" "), "▁")
_STRIP_PREFIX = decoders.Strip(" ", 1, 0)


def live_keys(config: dict[str, Any], family: Family) -> dict[str, Any]:
    return {key: config[key] for key in family.defaults if config.get(key) is not None}


def prefix_scheme(keys: dict[str, Any]) -> PrependScheme:
    if not keys.get("add_prefix_space", True):
        return "never"
    return "always" if keys.get("legacy", True) else "first"


def filled(blank: Pipeline, config: dict[str, Any], **vocabulary: Any) -> Pipeline:
    """A family's blank pipeline around a vocabulary."""
    model = blank.model
    if isinstance(model, BPE | WordPiece) and model.unk_token and config.get("unk_token"):
        vocabulary["unk_token"] = str(config["unk_token"])
    return replace(blank, model=replace(model, **vocabulary))


def with_keys(pipeline: Pipeline, family: Family, keys: dict[str, Any], has_prefix: bool) -> Pipeline:
    pipeline = _with_normalizer_keys(pipeline, keys)
    if not has_prefix:
        pipeline = _with_prefix_keys(pipeline, keys)
    if family.marks_words:
        pipeline = _with_marked_words(pipeline, prefix_scheme(keys))
    steps, tail = pipeline.decoders, family.decoder_tail
    if tail and steps and steps[-len(tail) :] != tail:
        pipeline = replace(pipeline, decoders=steps + tail)
    return pipeline


def _with_normalizer_keys(pipeline: Pipeline, keys: dict[str, Any]) -> Pipeline:
    steps = pipeline.normalizers
    if any(isinstance(step, normalizers.BertNormalizer) for step in steps):
        fields = {field: keys[key] for key, field in _BERT_FIELDS.items() if key in keys}
        steps = tuple(
            replace(step, **fields) if isinstance(step, normalizers.BertNormalizer) else step
            for step in steps
        )
    else:
        if "keep_accents" in keys:
            steps = _toggled(
                steps, (normalizers.NFKD(), normalizers.StripAccents()), not keys["keep_accents"]
            )
        if "do_lower_case" in keys:
            steps = _toggled(steps, (normalizers.Lowercase(),), keys["do_lower_case"])
    splitters = pipeline.pre_tokenizers
    if keys.get("split_by_punct") and pre_tokenizers.Punctuation() not in splitters:
        splitters = (pre_tokenizers.Punctuation(), *splitters)
    return replace(pipeline, normalizers=steps, pre_tokenizers=splitters)


def _toggled(steps: tuple[Any, ...], group: tuple[Any, ...], on: bool) -> tuple[Any, ...]:
    """Removes a group of normalizers, or puts it before the charsmap and the rules about spaces."""
    if (group[-1] in steps) == on:
        return steps
    if not on:
        return tuple(step for step in steps if step not in group)
    place = next((n for n, step in enumerate(steps) if isinstance(step, normalizers.Precompiled)), 0)
    return (*steps[:place], *group, *steps[place:])


def _with_prefix_keys(pipeline: Pipeline, keys: dict[str, Any]) -> Pipeline:
    """Applies `add_prefix_space` and `legacy`."""
    if not keys.keys() & {"add_prefix_space", "legacy"}:
        return pipeline
    scheme = prefix_scheme(keys)
    if pipeline.normalizers == (normalizers.Prepend("▁"), _ESCAPE_SPACES) and scheme != "always":
        # Llama 2's way to write a Metaspace that always prepends.
        metaspace = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
        pipeline = replace(pipeline, normalizers=(), pre_tokenizers=(metaspace, *pipeline.pre_tokenizers))

    def changed(step: Any) -> Any:
        if isinstance(step, pre_tokenizers.ByteLevel) and "add_prefix_space" in keys:
            return replace(step, add_prefix_space=keys["add_prefix_space"])
        if isinstance(step, pre_tokenizers.Metaspace | decoders.Metaspace):
            # Each key settles only its own question: whether there is a prefix, or where.
            if step.prepend_scheme == "never":
                return replace(step, prepend_scheme=scheme) if "add_prefix_space" in keys else step
            return replace(step, prepend_scheme=scheme) if "legacy" in keys or scheme == "never" else step
        return step

    splitters = tuple(map(changed, pipeline.pre_tokenizers))
    if (
        scheme == "never"
        and pre_tokenizers.WhitespaceSplit() in splitters
        and splitters != pipeline.pre_tokenizers
    ):
        pipeline = _with_marked_words(pipeline, scheme)
        splitters = pipeline.pre_tokenizers
    steps = pipeline.decoders and tuple(
        changed(step) for step in pipeline.decoders if not (scheme == "never" and step == _STRIP_PREFIX)
    )
    return replace(pipeline, pre_tokenizers=splitters, decoders=steps)


def _with_marked_words(pipeline: Pipeline, scheme: PrependScheme) -> Pipeline:
    """Makes whitespace separate words, each with its ▁. `scheme` is for one with no space before it."""
    if not any(isinstance(step, pre_tokenizers.Metaspace) for step in pipeline.pre_tokenizers):
        return pipeline
    steps = [step for step in pipeline.normalizers if not _is_about_spaces(step)]
    splitters: list[pre_tokenizers.PreTokenizer] = []
    for step in pipeline.pre_tokenizers:
        if isinstance(step, pre_tokenizers.Metaspace):
            if scheme == "always":
                splitters.append(pre_tokenizers.WhitespaceSplit())
            splitters.append(replace(step, prepend_scheme=scheme, split=True))
        elif not isinstance(step, pre_tokenizers.WhitespaceSplit):
            splitters.append(step)
    if scheme != "always":
        # WhitespaceSplit would forget which words had a space before them.
        steps += [normalizers.Replace(Pattern(regex=r"\s+"), " "), normalizers.Strip(strip_left=False)]
    return replace(pipeline, normalizers=tuple(steps), pre_tokenizers=tuple(splitters))


def _is_about_spaces(step: normalizers.Normalizer) -> bool:
    if isinstance(step, normalizers.Replace):
        return step.pattern.regex in _SPACE_RULES or step == normalizers.Replace(Pattern(regex=r"\s+"), " ")
    return isinstance(step, normalizers.Strip)


def with_byte_pieces(pipeline: Pipeline, byte_fallback: bool | None) -> Pipeline:
    """Byte pieces always decode to their text. `byte_fallback` says whether text encodes to them."""
    model, steps = pipeline.model, pipeline.decoders
    has_pieces = isinstance(model, BPE | Unigram) and bool(token_ids(pipeline, ["<0x80>"]))
    if byte_fallback and not has_pieces:
        raise ValueError("byte_fallback is on, but the vocabulary has no byte pieces such as <0x80>")
    if not has_pieces:
        return pipeline
    if byte_fallback is not None:
        model = replace(model, byte_fallback=byte_fallback)
    if steps is not None and not any(
        isinstance(step, decoders.ByteFallback | decoders.ByteLevel) for step in steps
    ):
        place = steps.index(decoders.Fuse()) if decoders.Fuse() in steps else len(steps)
        steps = (*steps[:place], decoders.ByteFallback(), *steps[place:])
    return replace(pipeline, model=model, decoders=steps)


def with_sampling(pipeline: Pipeline, options: dict[str, Any]) -> Pipeline:
    """As in sentencepiece, alpha is the power of the likelihood for Unigram, and the dropout for BPE."""
    if not options.get("enable_sampling"):
        return pipeline
    model, alpha = pipeline.model, options.get("alpha", 0.1)
    if options.get("nbest_size", -1) != -1 or not isinstance(alpha, int | float) or not 0 <= alpha <= 1:
        raise ValueError("sampling with sp_model_kwargs needs nbest_size=-1 and an alpha from 0 to 1")
    if not isinstance(model, Unigram | BPE):
        raise ValueError("sampling with sp_model_kwargs needs a Unigram or a BPE model")
    field = "sampling_alpha" if isinstance(model, Unigram) else "dropout"
    return replace(pipeline, model=replace(model, **{field: float(alpha)}))


def with_mistral_words(pipeline: Pipeline) -> Pipeline:
    """For `fix_mistral_regex`: some of Mistral's files split with another model's pattern."""
    first = pipeline.pre_tokenizers[:1]
    if not first or not isinstance(first[0], pre_tokenizers.Split):
        return pipeline
    split = pre_tokenizers.Split(Pattern(regex=_MISTRAL_WORDS))
    return replace(pipeline, pre_tokenizers=(split, *pipeline.pre_tokenizers[1:]))


def class_processors(
    pipeline: Pipeline, family: Family, keys: dict[str, Any], names: dict[str, str]
) -> tuple[post_processors.PostProcessor, ...]:
    """The post-processor that the class sets in place of the file's."""
    if family.template is None:
        return pipeline.post_processors
    built = template(pipeline, *family.template, names)
    if family.processor is None:
        return (built,) if built.special_tokens else ()
    slots = [item.special_token.id for item in built.single if item.special_token]
    cls, sep = ((token, built.special_tokens[token].ids[0]) for token in slots)
    if family.processor == "bert":
        return (post_processors.BertProcessing(sep, cls),)
    trims = family.processor == "roberta"
    for step in pipeline.post_processors:
        if isinstance(step, post_processors.RobertaProcessing) and "trim_offsets" in family.defaults:
            trims = step.trim_offsets
    prefixed = any(getattr(step, "add_prefix_space", False) for step in pipeline.pre_tokenizers)
    return (post_processors.RobertaProcessing(sep, cls, keys.get("trim_offsets", trims), prefixed),)


def with_class_template(
    pipeline: Pipeline, family: Family, keys: dict[str, Any], names: dict[str, str]
) -> Pipeline:
    """The class decides type ids and offsets, but a file that adds other special tokens is followed."""
    written = layouts(pipeline.post_processors)
    is_silent = written == layouts(())
    try:
        processors = class_processors(pipeline, family, keys, names)
    except ValueError:
        if is_silent:
            raise
        return pipeline
    return (
        replace(pipeline, post_processors=processors)
        if is_silent or layouts(processors) == written
        else pipeline
    )
