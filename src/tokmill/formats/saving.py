"""Writes a folder that gives the same ids in tokmill, in transformers 4.57 and in transformers 5."""

import os
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from tokmill.formats import languages, overrides, tokenizer_json
from tokmill.formats.config import CONFIG_FILE, ENDS, EXTRA
from tokmill.formats.families import GENERIC, Family, family_of
from tokmill.formats.files import TEMPLATE_FILE, TEMPLATE_FOLDER, Folder
from tokmill.formats.rebuilding import NEW_CLASSES, essence, rebuilt_by_class
from tokmill.formats.templates import layouts
from tokmill.formats.vocabularies import TOKENIZER_FILE
from tokmill.spec import ROLES, Pipeline, Settings, pre_tokenizers
from tokmill.spec.models import Bytes


def save(pipeline: Pipeline, settings: Settings, folder: str | os.PathLike[str]) -> tuple[str, ...]:
    """Returns the paths written. Files of an earlier tokenizer that would still count are removed."""
    folder = os.fspath(folder)
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is a file, and a tokenizer is saved to a folder")
    files = render(pipeline, settings)
    paths = {name: os.path.join(folder, name) for name in files}
    suffix = f".{os.urandom(6).hex()}.tmp"
    try:
        # Nothing is replaced until all is written, so a full disk leaves the earlier tokenizer whole.
        for name, path in paths.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path + suffix, "xb") as file:
                file.write(files[name])
        for path in paths.values():
            os.replace(path + suffix, path)
    finally:
        for path in paths.values():
            with suppress(OSError):
                os.remove(path + suffix)
    templates = [f"{TEMPLATE_FOLDER}/{name}" for name in Folder(folder).names_in(TEMPLATE_FOLDER)]
    for name in stale_files(os.listdir(folder) + templates, files):
        os.remove(os.path.join(folder, name))
    return tuple(paths.values())


def stale_files(present: list[str], written: dict[str, bytes]) -> list[str]:
    """The files that would still be read beside the written ones. All others lose to those."""
    live = rf"{re.escape(TOKENIZER_FILE)}|{re.escape(TEMPLATE_FILE)}|{TEMPLATE_FOLDER}/[^/]+\.jinja"
    return [name for name in present if name not in written and re.fullmatch(live, name)]


def render(pipeline: Pipeline, settings: Settings) -> dict[str, bytes]:
    """Each file's content, by its path in the folder."""
    family = family_of(settings.tokenizer_class)
    class_keys = _class_keys(pipeline, settings, family)
    config = _config(pipeline, settings, class_keys)
    files = {}
    templates = settings.chat_template
    if isinstance(templates, str):
        files[TEMPLATE_FILE] = templates.encode()
    elif (
        templates
        and list(templates) != ["default"]
        and all(re.fullmatch(r"[a-z0-9_-]+", name) for name in templates)
    ):
        for name, text in templates.items():
            files[TEMPLATE_FILE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja"] = text.encode()
    elif templates:
        config["chat_template"] = [{"name": name, "template": text} for name, text in templates.items()]
    if not isinstance(pipeline.model, Bytes):
        if class_keys is not None and family.decoder_tail and pipeline.decoders:
            pipeline = replace(pipeline, decoders=pipeline.decoders[: -len(family.decoder_tail)])
        files[TOKENIZER_FILE] = tokenizer_json.serialize(pipeline)
    return {
        CONFIG_FILE: msgspec.json.format(msgspec.json.encode(dict(sorted(config.items())))) + b"\n"
    } | files


def _config(pipeline: Pipeline, settings: Settings, class_keys: dict[str, Any] | None) -> dict[str, Any]:
    # Some classes of transformers 4 take add_prefix_space as an order to read a SentencePiece model.
    config = {key: value for key, value in settings.other.items() if key not in (*ENDS, "add_prefix_space")}
    for step in pipeline.pre_tokenizers:
        if isinstance(step, pre_tokenizers.ByteLevel):
            config["add_prefix_space"] = step.add_prefix_space
    if own := {role: token for role, token in settings.named_tokens.items() if role not in ROLES}:
        config[EXTRA] = own
    return {
        **config,
        # A null keeps a class from filling in its own default.
        **dict.fromkeys(ROLES),
        **settings.named_tokens,
        "tokenizer_class": GENERIC if class_keys is None else settings.tokenizer_class,
        "additional_special_tokens": settings.extra_special_tokens,
        "added_tokens_decoder": {id: asdict(token) for id, token in pipeline.added_tokens.items()},
        "clean_up_tokenization_spaces": settings.clean_up_tokenization_spaces,
        "model_input_names": settings.model_input_names,
        "model_max_length": settings.model_max_length,
        "padding_side": settings.padding_side,
        "split_special_tokens": settings.split_special_tokens,
        "truncation_side": settings.truncation_side,
        **(class_keys or {}),
    }


def _class_keys(pipeline: Pipeline, settings: Settings, family: Family) -> dict[str, Any] | None:
    """The keys under which the original class builds this very pipeline, or None if there are none."""
    if isinstance(pipeline.model, Bytes):
        return {"tokenizer_class": "ByT5Tokenizer", "extra_ids": 0}
    if family.blank is None:
        # No other class can switch languages.
        return {} if family.languages else None
    if settings.tokenizer_class in NEW_CLASSES or type(pipeline.model) is not type(family.blank.model):
        return None
    keys = overrides.live_keys(family.defaults | settings.other, family)
    if not isinstance(family.blank.pre_tokenizers[-1], pre_tokenizers.ByteLevel):
        keys.pop("add_prefix_space", None)
    if family.marks_words:
        keys.pop("legacy", None)
    if essence(rebuilt_by_class(pipeline, settings, family, family.blank, keys)) != essence(pipeline):
        return None

    written: dict[str, Any] = {}
    if family.has_sentinels:
        count = sum("<extra_id_" in token for token in settings.extra_special_tokens)
        written["extra_ids"] = count if count == keys["extra_ids"] else 0
    if family.languages:
        return written
    try:
        if family.template:
            processors = overrides.class_processors(pipeline, family, keys, settings.named_tokens)
            return written if processors == pipeline.post_processors else None
        # transformers 4 builds these classes' post-processors from the two flags.
        flags = {key: languages.adds_token(pipeline, settings, key.removeprefix("add_")) for key in ENDS}
        processors = languages.post_processors(pipeline, replace(settings, other=flags), target=False) or ()
    except ValueError:
        return None
    return flags if layouts(processors) == layouts(pipeline.post_processors) else None
