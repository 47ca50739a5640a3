"""Merges tokenizer_config.json, its older companions and the caller's options."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tokmill.formats.families import FAMILIES, Family
from tokmill.formats.files import TEMPLATE_FILE, TEMPLATE_FOLDER, Folder, blaming, read_json, read_text
from tokmill.formats.tokenizer_json import Id
from tokmill.spec import ROLES, UNLIMITED, AddedToken, Settings
from tokmill.spec.settings import Side

CONFIG_FILE = "tokenizer_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
EXTRA = "extra_special_tokens"
ENDS = ("add_bos_token", "add_eos_token")

Token = str | AddedToken


class _NamedTemplate(Struct):
    name: str
    template: str


_SIDES = ("padding_side", "truncation_side")
_FLAGS = (
    "add_bos_token add_eos_token add_prefix_space byte_fallback clean_text clean_up_tokenization_spaces "
    "do_lower_case fix_mistral_regex keep_accents legacy legacy_behaviour predict_timestamps "
    "return_token_type_ids split_by_punct split_special_tokens strip_accents tokenize_chinese_chars "
    "trim_offsets"
)
# The keys that take effect while loading, with their types. Each may also be null.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(_FLAGS.split(), bool),
    **dict.fromkeys(("language", "task", "src_lang", "tgt_lang", "tokenizer_class"), str),
    **dict.fromkeys(("model_max_length", "max_len"), int | float),
    **dict.fromkeys(_SIDES, Side),
    "chat_template": str | dict[str, str] | list[_NamedTemplate],
    "extra_ids": Annotated[int, Meta(ge=0, le=100_000)],
    "model_input_names": tuple[str, ...],
    "pad_token_type_id": Id,
    "sp_model_kwargs": dict[str, Any],
    "vocab_size": int,
}
# Keys about the machine, the user or the library that saved the folder. Paths among them are never opened.
_STALE = (
    "_commit_hash _from_auto _from_pipeline auto_map backend fast_tokenizer_files files_loaded from_slow "
    "full_tokenizer_file is_local local_files_only merges_file name_or_path normalizer_file "
    "special_tokens_map_file token tokenizer_file use_auth_token vocab_file"
)
# Keys that are kept as they are, for the tokenizer's attributes and for saving.
_KEPT = (
    "added_tokens_decoder additional_special_tokens chat_control_tokens do_basic_tokenize errors "
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output extra_special_tokens "
    "mask_token_sent max_length model_specific_special_tokens never_split offset pad_to_multiple_of padding "
    "processor_class remove_space response_template sanitize_control_tokens spaces_between_special_tokens "
    "stride truncation truncation_strategy unk_id use_default_system_prompt verbose"
)


def check_options(options: dict[str, Any], saved: dict[str, Any]) -> None:
    """An option is any key that a config may have, or that this one has."""
    known = {*_TYPES, *_STALE.split(), *_KEPT.split(), *ROLES, *saved}
    for key in options.keys() - known:
        from difflib import get_close_matches

        # A model may name tokens of its own, such as image_token, but "pda_token" is a slip.
        is_slip = any(sorted(key) == sorted(role) for role in ROLES)
        if key.endswith("_token") and not is_slip and not isinstance(options[key], bool | int):
            continue
        known.update(
            ("cache_dir", "force_download", "revision", "subfolder", "trust_remote_code", "use_fast")
        )
        hint = "".join(f". Did you mean {match!r}?" for match in get_close_matches(key, known, 1))
        raise TypeError(f"from_pretrained() got an unexpected keyword argument {key!r}{hint}")


def cleaned(config: dict[str, Any]) -> dict[str, Any]:
    """Checks the values, and leaves one spelling of each key. Tokens become strings or `AddedToken`s."""
    config = dict(config)
    for key in _STALE.split():
        config.pop(key, None)
    listed = config.pop("additional_special_tokens", None)
    for key in ("model_specific_special_tokens", EXTRA):
        if isinstance(config.get(key), dict):
            named = config.pop(key)
            config |= {_role(name): _token(name, token) for name, token in named.items()}
    listed = config.pop(EXTRA, None) or listed if listed is not None else config.pop(EXTRA, None)
    for key, value in config.items():
        if value is None:
            continue
        if key in _TYPES:
            config[key] = _typed(key, value, _TYPES[key])
        elif key in ROLES or (key.endswith("_token") and _is_token(value)):
            config[key] = _token(key, value)
        elif key == "added_tokens_decoder":
            if not isinstance(value, dict):
                raise ValueError(f"{key} must map ids to tokens")
            ids = _typed(key, list(value), list[Id], strict=False)
            config[key] = dict(zip(ids, (_added_token(key, token) for token in value.values()), strict=True))
    if listed is not None:
        if not isinstance(listed, list | tuple):
            raise ValueError(f"additional_special_tokens must be a list, not {listed!r:.40}")
        config[EXTRA] = [_token("additional_special_tokens", token) for token in listed]
    if "max_len" in config:
        config.setdefault("model_max_length", config.pop("max_len"))
    return config


def with_companions(config: dict[str, Any], folder: Folder) -> tuple[dict[str, Any], dict[int, str]]:
    """Applies the folder's other config files. Also returns added_tokens.json, by id."""
    config = config | _chat_templates(folder)
    if config.get("added_tokens_decoder") is not None:
        return config, {}
    if SPECIAL_TOKENS_FILE in folder:
        path = folder.path(SPECIAL_TOKENS_FILE)
        with blaming(path):
            specials = cleaned(read_json(path))
        if config.get(EXTRA) and EXTRA in specials:
            # The config's list says which tokens there are, and this one has their flags.
            flagged = {str(token): token for token in specials[EXTRA] if isinstance(token, AddedToken)}
            specials[EXTRA] = [flagged.get(str(token), token) for token in config[EXTRA]]
        config |= {key: value for key, value in specials.items() if key == EXTRA or isinstance(value, Token)}
    if ADDED_TOKENS_FILE not in folder:
        return config, {}
    ids = read_json(folder.path(ADDED_TOKENS_FILE), dict[str, Id])
    return config, {id: token for token, id in ids.items()}


def with_defaults(config: dict[str, Any], family: Family, implied: dict[str, Any]) -> dict[str, Any]:
    """A null unsets a token, and stands for the default anywhere else."""
    given = {key: value for key, value in config.items() if value is not None or key.endswith("_token")}
    config = (
        implied | cleaned(family.defaults) | {key: implied[key] for key in implied.keys() & _SIDES} | given
    )
    if family is FAMILIES["CodeLlama"] and config["fill_token"] is not None:
        raise ValueError(
            "CodeLlamaTokenizer rearranges a text that has its fill_token, and tokmill does not. "
            "Pass fill_token=None to load it without infilling"
        )
    if family is FAMILIES["CodeGen"] and config["return_token_type_ids"]:
        config.setdefault("model_input_names", ("input_ids", "attention_mask", "token_type_ids"))
    if family.has_sentinels and EXTRA not in config:
        config[EXTRA] = sentinels(config)
    return config


def sentinels(config: dict[str, Any]) -> list[str]:
    return [f"<extra_id_{number}>" for number in range(config["extra_ids"])]


def named_tokens(config: dict[str, Any]) -> dict[str, Token]:
    own = [key for key in config if key.endswith("_token") and key not in ROLES]
    return {
        key: config[key] for key in (*ROLES, *own) if isinstance(config.get(key), Token) and str(config[key])
    }


def as_special(token: Token) -> AddedToken:
    return AddedToken(token, special=True) if isinstance(token, str) else replace(token, special=True)


def to_settings(config: dict[str, Any], **identity: str) -> Settings:
    named = named_tokens(config)
    other = {key: value for key, value in config.items() if key not in named and key not in ROLES}
    for key in ("added_tokens_decoder", "byte_fallback", "tokenizer_class", "vocab_size"):
        other.pop(key, None)
    length = other.pop("model_max_length", UNLIMITED)
    chat_template = other.pop("chat_template", None)
    if isinstance(chat_template, list):
        chat_template = {entry.name: entry.template for entry in chat_template}
    plain = (
        "padding_side",
        "truncation_side",
        "model_input_names",
        "clean_up_tokenization_spaces",
        "split_special_tokens",
    )
    fields: dict[str, Any] = {key: other.pop(key) for key in plain if key in other}
    fields |= identity
    return Settings(
        named_tokens={key: str(token) for key, token in named.items()},
        extra_special_tokens=tuple(dict.fromkeys(map(str, other.pop(EXTRA, ())))),
        model_max_length=int(length) if abs(length) < UNLIMITED else UNLIMITED,
        chat_template=chat_template,
        other={key: str(value) if isinstance(value, AddedToken) else value for key, value in other.items()},
        **fields,
    )


def _chat_templates(folder: Folder) -> dict[str, Any]:
    files = {"default": TEMPLATE_FILE} if TEMPLATE_FILE in folder else {}
    for name in folder.names_in(TEMPLATE_FOLDER):
        if name.endswith(".jinja"):
            files[name.removesuffix(".jinja")] = f"{TEMPLATE_FOLDER}/{name}"
    templates = {name: read_text(folder.path(file)) for name, file in files.items()}
    if not templates:
        return {}
    return {"chat_template": templates["default"] if list(templates) == ["default"] else templates}


def _role(name: str) -> str:
    return name if name.endswith("_token") else f"{name}_token"


def _is_token(value: Any) -> bool:
    return (
        isinstance(value, str)
        or hasattr(value, "content")
        or (isinstance(value, dict) and "content" in value)
    )


def _token(key: str, value: Any) -> Token:
    return value if isinstance(value, str) else _added_token(key, value, special=True)


def _added_token(key: str, value: Any, **defaults: bool) -> AddedToken:
    """Takes a dictionary, or an object such as transformers' own `AddedToken`."""
    if not isinstance(value, dict):
        if not hasattr(value, "content"):
            raise ValueError(f"{key} must hold a string or an added token, not {value!r:.40}")
        value = {name: getattr(value, name) for name in AddedToken.__struct_fields__}
    return _typed(key, defaults | value, AddedToken)


def _typed(key: str, value: Any, shape: Any, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise ValueError(f"{key} is {value!r:.60}: {error}") from None
