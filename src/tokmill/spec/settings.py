"""The part of tokenizer_config.json that stays live after loading."""

from typing import Any, Literal

from msgspec import Struct

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
# What transformers writes for "no limit".
UNLIMITED = int(1e30)

Side = Literal["left", "right"]


class Settings(Struct, frozen=True):
    tokenizer_class: str = "PreTrainedTokenizerFast"
    name_or_path: str = ""
    # The file that the model came from, for the errors that only show while the engine is built.
    source: str = ""
    # Those of ROLES that are set, in that order, then the model's own, such as "image_token".
    named_tokens: dict[str, str] = {}
    extra_special_tokens: tuple[str, ...] = ()
    model_max_length: int = UNLIMITED
    padding_side: Side = "right"
    truncation_side: Side = "right"
    model_input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    clean_up_tokenization_spaces: bool = False
    split_special_tokens: bool = False
    # One template, or several by name.
    chat_template: str | dict[str, str] | None = None
    # Every other key of the config, as JSON values.
    other: dict[str, Any] = {}
