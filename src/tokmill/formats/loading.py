"""Finds a tokenizer's files and puts them together."""

import os
from typing import Any

from msgspec.structs import replace

from tokmill.formats import languages, overrides
from tokmill.formats.added_tokens import with_added_tokens
from tokmill.formats.classes import checked_class, choose_class, may_have_wrong_mistral_pattern
from tokmill.formats.config import (
    CONFIG_FILE,
    ENDS,
    EXTRA,
    as_special,
    check_options,
    cleaned,
    named_tokens,
    to_settings,
    with_companions,
    with_defaults,
)
from tokmill.formats.families import GENERIC, Family, family_of
from tokmill.formats.files import blaming, read_json
from tokmill.formats.locations import open_folder
from tokmill.formats.vocabularies import TOKENIZER_FILE, Vocabulary, class_by_files, read_vocabulary
from tokmill.spec import AddedToken, Pipeline, Settings, normalizers
from tokmill.spec.models import Bytes

# Options that choose among transformers' implementations, or that it passes along from a model's loader.
_IGNORED_OPTIONS = ("use_fast", "code_revision", "resume_download", "dtype", "torch_dtype", "device_map")
_UNSUPPORTED_OPTIONS = ("gguf_file", "mistral_format", "proxies", "tokenizer_type")


def load(name_or_path: str | os.PathLike[str], **options: Any) -> tuple[Pipeline, Settings]:
    """Reads a folder, a single tokenizer file, a model on the Hub, or the built-in "byt5".

    Besides the Hub's options, any key of tokenizer_config.json is an option, and beats the files.
    """
    name = os.fspath(name_or_path)
    for key in _IGNORED_OPTIONS:
        options.pop(key, None)
    for key in _UNSUPPORTED_OPTIONS:
        if options.pop(key, None):
            raise TypeError(f"from_pretrained() does not support {key}")
    wants_remote_code = bool(options.pop("trust_remote_code", False))
    given_model_config = options.pop("config", None)
    folder = open_folder(name, options)

    config_path = folder.path(CONFIG_FILE) if CONFIG_FILE in folder else folder.location
    saved = read_json(config_path) if CONFIG_FILE in folder else {}
    check_options(options, saved)
    options = cleaned(options)
    if given_model_config is not None:
        model_config = vars(given_model_config) | {"model_type": given_model_config.model_type}
    else:
        model_config = read_json(folder.path("config.json")) if "config.json" in folder else {}

    has_json = TOKENIZER_FILE in folder
    with blaming(config_path):
        if options.get("tokenizer_class"):
            class_name = checked_class(options["tokenizer_class"], has_json)
        else:
            chosen = choose_class(name, saved, model_config, has_json, wants_remote_code)
            class_name = chosen or class_by_files(folder)
        config, listed = with_companions(cleaned(saved), folder)
        if has_json:
            # The file already says what these did.
            config = {key: value for key, value in config.items() if key not in (*ENDS, "sp_model_kwargs")}
        config |= options
        model_size = config.get("vocab_size") or model_config.get("vocab_size")
        vocabulary = read_vocabulary(folder, class_name, config, listed, model_size)
        if class_name == "LlamaTokenizer" and vocabulary.is_byte_level:
            class_name = GENERIC
        if config.get("fix_mistral_regex") and may_have_wrong_mistral_pattern(model_config):
            vocabulary = replace(vocabulary, pipeline=overrides.with_mistral_words(vocabulary.pipeline))
        return _assembled(vocabulary, class_name, config, listed, name)


def _assembled(
    vocabulary: Vocabulary, class_name: str, given: dict[str, Any], listed: dict[int, str], name: str
) -> tuple[Pipeline, Settings]:
    family = family_of(class_name)
    config = with_defaults(given, family, vocabulary.defaults)
    if vocabulary.controls and EXTRA not in given:
        extras = config.get(EXTRA, []) if family.layout and family.layout.keeps_extras else []
        config[EXTRA] = vocabulary.controls + extras
    if family.template or family.languages:
        config = {key: value for key, value in config.items() if key not in ENDS}
    elif vocabulary.is_complete:
        config = {key: value for key, value in config.items() if key in given or key not in ENDS}
    settings = to_settings(config, tokenizer_class=class_name, name_or_path=name, source=vocabulary.source)

    pipeline = vocabulary.pipeline
    # A class's defaults fill in for missing files, and never contradict a tokenizer.json.
    keys = overrides.live_keys(given if vocabulary.is_complete else config, family)
    pipeline = overrides.with_keys(pipeline, family, keys, vocabulary.has_prefix)
    pipeline = overrides.with_byte_pieces(pipeline, config.get("byte_fallback"))
    pipeline = overrides.with_sampling(pipeline, config.get("sp_model_kwargs", {}))
    pipeline = _with_tokens(pipeline, vocabulary, family, config, listed)
    pipeline = overrides.with_class_template(pipeline, family, keys, settings.named_tokens)
    processors = languages.post_processors(pipeline, settings, target=False)
    return pipeline if processors is None else replace(pipeline, post_processors=processors), settings


def _with_tokens(
    pipeline: Pipeline, vocabulary: Vocabulary, family: Family, config: dict[str, Any], listed: dict[int, str]
) -> Pipeline:
    """Adds the tokens that have a declared id, in that order, and then the special tokens that have none."""
    named = named_tokens(config)
    specials: dict[str, AddedToken] = {}
    for token in (*named.values(), *config.get(EXTRA, ())):
        specials.setdefault(str(token), as_special(token))
    declared = {id: specials.get(content) or AddedToken(content) for id, content in listed.items()}
    declared |= vocabulary.declared
    flagged: dict[int, AddedToken] = config.get("added_tokens_decoder") or {}
    by_content = {token.content: token for token in flagged.values()}
    tokens = [by_content.get(token.content, token) for _, token in sorted((declared | flagged).items())]

    if isinstance(pipeline.model, Bytes):
        roles = ("pad_token", "eos_token", "unk_token")
        if not all(role in named for role in roles):
            raise ValueError("ByT5Tokenizer needs a pad_token, an eos_token and an unk_token")
        first = {id: flagged.get(id) or as_special(named[role]) for id, role in enumerate(roles)}
        pipeline = replace(pipeline, added_tokens=first)
    elif family.defaults and list(map(str, tokens)) != list(map(str, pipeline.added_tokens.values())):
        # A named class numbers the tokens afresh, so that the config may rename one of the file's.
        pipeline = replace(pipeline, added_tokens={})
    present = pipeline.added_tokens.values()
    # The generic class leaves the file's own tokens as they are, even those that have a role.
    settled = set() if family.defaults else set(present)
    contents = {token.content for token in (*tokens, *present)}
    names = set(map(str, named.values()))
    tokens = [
        as_special(token) if token.content in names else token for token in tokens if token not in settled
    ]
    tokens += [token for content, token in specials.items() if content not in contents]
    if not vocabulary.is_complete and normalizers.Prepend(" ") in pipeline.normalizers:
        # Their normalized spelling would start with the prefix, and so match only after a space.
        tokens = [replace(token, normalized=False) for token in tokens]
    return with_added_tokens(pipeline, tokens)
