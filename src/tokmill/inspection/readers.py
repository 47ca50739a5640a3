"""What other libraries make of a folder: transformers 4.57, transformers 5.27 and tokenizers.

None of them is imported. The pipeline that each would build is run in this engine, and a difference counts
as a fault only where a text shows it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from tokmill.formats import languages, overrides
from tokmill.formats.config import CONFIG_FILE, ENDS, EXTRA, SPECIAL_TOKENS_FILE
from tokmill.formats.families import FAMILIES, stem
from tokmill.formats.rebuilding import NEW_CLASSES, essence, rebuilt_by_class
from tokmill.formats.vocabularies import TOKENIZER_FILE
from tokmill.inspection.findings import FIX, Finding, quoted
from tokmill.inspection.subject import OLDER_FILES, Subject, trial
from tokmill.spec import AddedToken, Pipeline, normalizers
from tokmill.spec.models import Bytes
from tokmill.tokenizer import Tokenizer

# The classes of transformers 4 that build their post-processor from these two keys, with their defaults.
_ENDS_IN_4 = {
    **dict.fromkeys(("CodeLlama", "Cohere", "Gemma", "Llama"), (True, False)),
    "GPTNeoX": (False, False),
}


def refusals(subject: Subject) -> Iterator[Finding]:
    for cause, error in _refusals_of_4(subject):
        consequence = f"transformers 4 cannot load the folder: it raises {error}"
        yield Finding("fault", "transformers-4-fails", cause, consequence, FIX)
    listed = () if subject.has_token_table else subject.special_tokens_map.get(EXTRA, ())
    if EXTRA not in subject.config and any(isinstance(token, AddedToken) for token in listed):
        cause = f"Only {SPECIAL_TOKENS_FILE} lists the additional special tokens, and as objects"
        consequence = "transformers 5 cannot load the folder: it raises TypeError"
        yield Finding("fault", "transformers-5-fails", cause, consequence, FIX)
    if subject.blocks.version != "1.0":
        cause = f"{TOKENIZER_FILE} has version {subject.blocks.version}"
        consequence = "tokenizers before version 1 cannot read it, and so neither can transformers 4"
        yield Finding("fault", "transformers-4-fails", cause, consequence, FIX)


def _refusals_of_4(subject: Subject) -> Iterator[tuple[str, str]]:
    config = subject.raw_config
    if isinstance(config.get(EXTRA), list):
        yield f"{EXTRA} in {CONFIG_FILE} is a list, as transformers 5 saves it", "AttributeError"
    declared = config.get("tokenizer_class") or subject.model_config.get("tokenizer_class")
    if declared and (declared in NEW_CLASSES or stem(declared) not in (*FAMILIES, "Bloom")):
        yield f"The class {quoted(declared)} does not exist in transformers 4", "ValueError"
    elif not declared and CONFIG_FILE in subject.folder and not subject.model_config.get("model_type"):
        yield "No file names a tokenizer_class or a model_type", "ValueError"
    if subject.file and "tokenizer_file" in config:
        # It opens that path in place of the folder's own file. After a null, a class reads its older files.
        path = config["tokenizer_file"]
        if path or not _has_older_files(subject):
            yield f"{CONFIG_FILE} has tokenizer_file={quoted(path)}", "an error unless a file is at that path"
    if subject.family.has_sentinels and "additional_special_tokens" in config:
        wanted = config.get("extra_ids", subject.family.defaults["extra_ids"])
        count = sum("<extra_id_" in str(token) for token in config["additional_special_tokens"] or ())
        if wanted and count and count != wanted:
            yield f"extra_ids is {wanted}, and additional_special_tokens has {count} sentinels", "ValueError"


def _has_older_files(subject: Subject) -> bool:
    return bool(subject.family.defaults) and any(name in subject.folder for name in OLDER_FILES)


def null_path(subject: Subject) -> Iterator[Finding]:
    if subject.file and subject.raw_config.get("tokenizer_file", "") is None and _has_older_files(subject):
        is_t5 = subject.family.has_sentinels
        yield Finding(
            "fault" if is_t5 else "remark",
            "transformers-4-differs",
            f"{CONFIG_FILE} has tokenizer_file=None",
            f"transformers 4 passes over {TOKENIZER_FILE} and converts the older files"
            + ", leaving out the first word's ▁" * is_t5,
            FIX,
        )


def differences(subject: Subject) -> Iterator[Finding]:
    if isinstance(subject.pipeline.model, Bytes) or subject.tokenizer.engine.is_random:
        return
    consequence = "A model that is trained with one and served with the other sees different ids"
    if rebuilt := in_transformers_5(subject):
        message = f"transformers 5 builds a pipeline of its own for {subject.settings.tokenizer_class}"
        if example := first_difference(subject, Tokenizer(rebuilt, subject.settings)):
            yield Finding("fault", "transformers-5-differs", f"{message}: {example}", consequence, FIX)
        elif essence(rebuilt)[:3] != essence(subject.pipeline)[:3]:
            unproven = "Its steps differ from the folder's, though no trial text got other ids"
            yield Finding("remark", "transformers-5-differs", message, unproven, FIX)
    in_4 = first_difference(subject, Tokenizer(in_transformers_4(subject)))
    if in_4:
        message = f"transformers 4 reads the files in another way: {in_4}"
        yield Finding("fault", "transformers-4-differs", message, consequence, FIX)
    if not subject.file:
        return
    # Classes with languages set their special tokens for each call.
    template = subject.pipeline if subject.family.languages else subject.file.pipeline
    alone = replace(subject.file.pipeline, post_processors=template.post_processors)
    if (example := first_difference(subject, Tokenizer(alone))) and example != in_4:
        message = f"The config or the class overrides {TOKENIZER_FILE}: {example}"
        consequence = f"Programs that read only {TOKENIZER_FILE}, as many servers do, give other ids"
        yield Finding("fault", "files-disagree", message, consequence, FIX)


def in_transformers_5(subject: Subject) -> Pipeline | None:
    """None where it runs the file as it is, or where the class's own pipeline is not known."""
    pipeline, family, settings = subject.pipeline, subject.family, subject.settings
    if family.blank is None or type(pipeline.model) is not type(family.blank.model):
        return None
    keys = overrides.live_keys(family.defaults | settings.other, family)
    if family.marks_words:
        keys.pop("legacy", None)
    rebuilt = rebuilt_by_class(pipeline, settings, family, family.blank, keys)
    added = pipeline.added_tokens
    if not subject.has_token_table and EXTRA in subject.config:
        # It takes the config's list of special tokens, without the flags in special_tokens_map.json.
        in_file = set(map(str, subject.file.declared.values())) if subject.file else set()
        plain = {token for token in subject.config[EXTRA] if isinstance(token, str)} - in_file
        plain -= set(settings.named_tokens.values())
        added = {
            id: AddedToken(token.content, special=True) if token.content in plain else token
            for id, token in added.items()
        }
    try:
        processors = overrides.class_processors(pipeline, family, keys, settings.named_tokens)
    except ValueError:
        # The config unsets a token of the class's template.
        processors = pipeline.post_processors
    return replace(rebuilt, added_tokens=added, post_processors=processors)


def in_transformers_4(subject: Subject) -> Pipeline:
    """It runs tokenizer.json, but for the added tokens and a few keys."""
    if not subject.file:
        # The T5 and XLM-R classes convert a SentencePiece model without its byte fallback.
        return overrides.with_byte_pieces(subject.pipeline, False if subject.family.marks_words else None)
    written = subject.file.pipeline
    config, pipeline = subject.config, replace(written, added_tokens=subject.pipeline.added_tokens)
    if any(isinstance(step, normalizers.BertNormalizer) for step in written.normalizers):
        pipeline = replace(pipeline, normalizers=subject.pipeline.normalizers)
    if (subject.blocks.pre_tokenizer or {}).get("type") == "ByteLevel":
        default = subject.family.defaults.get("add_prefix_space", False)
        prefix = bool(config.get("add_prefix_space", default))
        pipeline = replace(
            pipeline, pre_tokenizers=(replace(written.pre_tokenizers[0], add_prefix_space=prefix),)
        )
    if subject.family.languages:
        return replace(pipeline, post_processors=subject.pipeline.post_processors)
    if defaults := _ENDS_IN_4.get(stem(subject.settings.tokenizer_class)):
        flags = {key: config.get(key, default) for key, default in zip(ENDS, defaults, strict=True)}
        processors = languages.post_processors(pipeline, replace(subject.settings, other=flags), target=False)
        return replace(pipeline, post_processors=processors or ())
    return pipeline


def first_difference(subject: Subject, other: Tokenizer) -> str | None:
    for text in subject.probes:
        here, there = trial(subject.tokenizer, text), trial(other, text)
        if here != there:
            return f"{quoted(text)} is {there} there and {here} in tokmill"
    return None
