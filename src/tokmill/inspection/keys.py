"""Settings that do less than they seem to."""

from collections.abc import Iterator

from tokmill.formats.config import CONFIG_FILE, ENDS
from tokmill.formats.vocabularies import TOKENIZER_FILE
from tokmill.inspection.findings import FIX, Finding, quoted
from tokmill.inspection.subject import Subject, trial

# Keys that no reader obeys, and what does their job.
INERT = {
    "max_length": "model_max_length, with truncation=True in the call",
    "truncation": "truncation= in the call",
    "truncation_strategy": "truncation= in the call",
    "stride": "stride= in the call",
    "padding": "padding= in the call",
    "pad_to_multiple_of": "pad_to_multiple_of= in the call",
    "unk_id": "unk_token",
}
# Keys that only some classes obey, each with two texts that it would make alike.
_CLASS_KEYS = {"do_lower_case": ("A", "a"), "strip_accents": ("é", "e"), "add_prefix_space": ("a", " a")}
# Above this, transformers takes a length for no limit.
_NO_LIMIT = 10**20
# Models with a table of positions, and how many of its rows no token can use.
_POSITION_TABLES = {
    **dict.fromkeys(
        ("albert", "bart", "bert", "distilbert", "electra", "gpt2", "gpt_neo", "mbart", "opt"), 0
    ),
    **dict.fromkeys(("camembert", "longformer", "mpnet", "roberta", "xlm-roberta"), 2),
}


def inert_keys(subject: Subject) -> Iterator[Finding]:
    config = subject.raw_config
    if present := [key for key in INERT if config.get(key) is not None]:
        yield Finding(
            "remark",
            "inert-keys",
            f"{CONFIG_FILE} sets {', '.join(f'{key}={quoted(config[key])}' for key in present)}",
            "No call is affected, in tokmill or in transformers",
            f"Remove them. What works: {'; '.join(dict.fromkeys(INERT[key] for key in present))}",
        )
    for key in overruled_keys(subject):
        yield Finding(
            "remark",
            "inert-keys",
            f"{CONFIG_FILE} sets {key}={config[key]}, and the tokenizer does otherwise",
            f"The key has no effect here: {TOKENIZER_FILE} decides",
            f"Remove the key, or change {TOKENIZER_FILE}",
        )


def overruled_keys(subject: Subject) -> list[str]:
    """The keys that ask for something that tokenizer.json does not do."""
    if not subject.file:
        return []
    ends = [key for key in ENDS if subject.config.get(key) not in (None, getattr(subject.tokenizer, key))]
    return ends + [key for key in _CLASS_KEYS if _is_overruled(subject, key)]


def _is_overruled(subject: Subject, key: str) -> bool:
    if not subject.config.get(key) or key in subject.family.defaults:
        return False
    one, other = (trial(subject.tokenizer, text) for text in _CLASS_KEYS[key])
    if one == other or isinstance(one, str):
        return False
    # Some tokenizers put their ▁ even before a space.
    return key != "add_prefix_space" or "▁" not in "".join(subject.tokenizer.convert_ids_to_tokens(one))


def blocks(subject: Subject) -> Iterator[Finding]:
    truncation, padding = subject.blocks.truncation, subject.blocks.padding
    effects = {
        "truncation": truncation and f"cuts every text at {quoted(truncation.get('max_length'))} tokens",
        "padding": padding and "pads every batch",
    }
    for name, effect in effects.items():
        if effect:
            yield Finding(
                "remark",
                "inert-keys",
                f"{TOKENIZER_FILE} has a {name} block, left there by a call before it was saved",
                f"A call in tokmill or transformers ignores it, but the tokenizers library {effect}",
                FIX,
            )


def stale_paths(subject: Subject) -> Iterator[Finding]:
    paths = [
        f"{key}={quoted(value)}"
        for key, value in subject.raw_config.items()
        if (key.endswith("_file") or key == "name_or_path") and isinstance(value, str) and value
    ]
    if paths:
        yield Finding(
            "remark",
            "stale-paths",
            f"{CONFIG_FILE} has paths from where it was saved: {', '.join(paths)}",
            "tokmill never opens them, but they mislead readers and disclose the author's folders",
            FIX,
        )


def length_limit(subject: Subject) -> Iterator[Finding]:
    limit, model_type = subject.settings.model_max_length, str(subject.model_config.get("model_type"))
    positions = subject.model_number("max_position_embeddings") or subject.model_number("n_positions")
    positions = positions and positions - _POSITION_TABLES.get(model_type, 0)
    advice = (
        f"{positions}, as config.json has it" if positions else "the length that the model was trained on"
    )
    cure = f"Set model_max_length in {CONFIG_FILE} to {advice}"
    if limit > _NO_LIMIT:
        consequence = 'truncation=True and padding="max_length" do nothing unless the call gives max_length'
        yield Finding("remark", "length-limit", "There is no usable model_max_length", consequence, cure)
    elif limit <= subject.tokenizer.num_special_tokens_to_add():
        consequence = "truncation=True leaves no room for any text"
        yield Finding("fault", "length-limit", f"model_max_length is {limit}", consequence, cure)
    elif positions and limit > positions and model_type in _POSITION_TABLES:
        message = f"model_max_length is {limit}, and the model has {positions} positions"
        yield Finding("fault", "length-limit", message, "A long text fails even with truncation=True", cure)
