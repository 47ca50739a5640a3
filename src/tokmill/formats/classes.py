"""Chooses a folder's tokenizer class, or refuses it by name."""

from typing import Any

from tokmill.formats.families import FAMILIES, GENERIC, REFUSED, stem
from tokmill.formats.model_types import class_for, is_mislabelled

# Repositories whose tokenizer.json transformers runs as it is, whatever class they name.
_GENERIC_REPOSITORIES = (
    "allenai/dolma2-tokenizer",
    "deepseek-ai/deepseek-coder-",
    "deepseek-ai/deepseek-r1-distill-llama-",
    "google/umt5-small",
    "naver-clova-ix/donut-",
    "salesforce/blip2-flan-t5-",
    "salesforce/blip2-opt-",
    "salesforce/instructblip-flan-t5-",
    "stepfun-ai/step-3.7-",
)
_AS_WRITTEN = f'If its tokenizer.json alone is what you need, pass tokenizer_class="{GENERIC}"'


def choose_class(
    name: str, config: dict[str, Any], model_config: dict[str, Any], has_json: bool, wants_remote_code: bool
) -> str | None:
    """The class that transformers 5 would use, or None where nothing names one."""
    declared = _text(config, "tokenizer_class") or _text(model_config, "tokenizer_class")
    encoder = model_config.get("encoder")
    if model_config.get("model_type") == "encoder-decoder" and isinstance(encoder, dict) and not declared:
        model_config = encoder
    model_type = _text(model_config, "model_type")
    registered = class_for(model_type)
    known = stem(declared) in FAMILIES or declared in (
        "TokenizersBackend",
        "BloomTokenizer",
        "BloomTokenizerFast",
    )

    code = config.get("auto_map")
    code = code.get("AutoTokenizer") if isinstance(code, dict) else code
    if code and (wants_remote_code or not (known or (has_json and is_mislabelled(model_type)))):
        raise ValueError(
            f"{declared or 'its tokenizer'} is remote code ({code!r:.100}), which tokmill never runs"
            + (f". {_AS_WRITTEN}" if has_json else "")
        )
    if not declared:
        return checked_class(registered, has_json) if registered else None
    if has_json and name.lower().startswith(_GENERIC_REPOSITORIES):
        return GENERIC
    if registered and not code and stem(declared) not in REFUSED:
        if registered == "PreTrained":
            # Without a tokenizer.json, only the declared class knows how to read the files.
            declared = GENERIC if has_json else declared
        elif is_mislabelled(model_type) or is_mislabelled(str(model_config.get("model_name"))):
            declared = registered
    return checked_class(declared, has_json)


def checked_class(class_name: str, has_json: bool) -> str:
    name = stem(class_name)
    if name in REFUSED:
        shown = class_name if "Tokenizer" in class_name or "Backend" in class_name else f"{name}Tokenizer"
        hint = f". {_AS_WRITTEN}" if has_json else ". Use transformers for this model"
        raise ValueError(f"{shown} is not supported, because it needs {REFUSED[name]}{hint}")
    return f"{name}Tokenizer" if name in FAMILIES and name != "PreTrained" else GENERIC


def may_have_wrong_mistral_pattern(model_config: dict[str, Any]) -> bool:
    """Where `fix_mistral_regex` has an effect: in Mistral's models, as transformers 4 saved them."""
    is_mistral = model_config.get("model_type") in ("ministral", "mistral", "mistral3", "pixtral", "voxtral")
    return is_mistral and str(model_config.get("transformers_version") or "4.").startswith("4.")


def _text(config: dict[str, Any], key: str) -> str:
    value = config.get(key) or ""
    if not isinstance(value, str):
        raise ValueError(f"{key} must be a string, not {value!r:.40}")
    return value
