"""The blueprints of tokenizers that copy no other.

None normalizes or adds a prefix, and BPE and Unigram spell a space as itself or as its byte, so decoding
returns the very text that was encoded. A "▁" for a space would not: the text may hold that character too.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tokmill.formats.templates import template
from tokmill.spec import ROLES, AddedToken, Pipeline, Settings, decoders, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern
from tokmill.spec.models import BPE, ID_LIMIT, Unigram, WordPiece
from tokmill.training.blueprint import Blueprint, as_special
from tokmill.training.options import check_whole

SpecialTokens = Iterable[str | AddedToken] | Mapping[str, str | AddedToken]

MODELS = ("bpe", "unigram", "wordpiece")
# GPT-4's split, but a word goes on through its combining marks, which Indic scripts and Thai are full of.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_T5_TOKENS = ("<pad>", "</s>", "<unk>", "<s>")
_BERT_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_ROLE_NAMES = {"s": "bos", "/s": "eos", "endoftext": "eos"}


def default_blueprint(
    model: str,
    special_tokens: SpecialTokens | None,
    sentinels: int,
    byte_level: bool | None,
    byte_fallback: bool | None,
    add_bos_token: bool,
    add_eos_token: bool,
) -> Blueprint:
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}, not {model!r}")
    check_whole("sentinels", sentinels, 0, ID_LIMIT)
    wordpiece = model == "wordpiece"
    if wordpiece and (byte_level or byte_fallback):
        raise ValueError(
            "WordPiece has no bytes. Use the model bpe or unigram for byte_level or byte_fallback."
        )
    if byte_level and byte_fallback:
        raise ValueError("A byte-level vocabulary has every byte already. Leave out byte_fallback.")
    if byte_level is None:
        byte_level = model == "bpe" and byte_fallback is None
    byte_fallback = not byte_level and byte_fallback is not False

    if special_tokens is None:
        special_tokens = _BERT_TOKENS if wordpiece else _T5_TOKENS
    tokens, roles = _read_special_tokens(special_tokens)
    if "unk_token" not in roles and not (byte_level and model == "bpe"):
        unknown = roles["unk_token"] = "[UNK]" if wordpiece else "<unk>"
        tokens.setdefault(unknown, as_special(unknown))
    sentinel_names = [f"<extra_id_{number}>" for number in range(sentinels)]
    tokens = {name: as_special(name) for name in sentinel_names if name not in tokens} | tokens

    pipeline = _bare_pipeline(model, roles.get("unk_token", ""), byte_level, byte_fallback)
    pipeline = replace(pipeline, added_tokens=dict(enumerate(tokens.values())))
    settings = Settings(
        named_tokens={role: roles[role] for role in ROLES if role in roles} | roles,
        extra_special_tokens=tuple(token for token in tokens if token not in roles.values()),
    )
    bos, eos = "bos_token" * add_bos_token, "eos_token" * add_eos_token
    if bos or eos:
        processor = template(pipeline, f"{bos} A {eos}", f"{bos} A {eos} {bos} B {eos}", roles)
        pipeline = replace(pipeline, post_processors=(processor,))
    elif wordpiece and {"cls_token", "sep_token"} <= roles.keys():
        processor = template(
            pipeline, "cls_token A sep_token", "cls_token A sep_token B:1 sep_token:1", roles
        )
        pipeline = replace(pipeline, post_processors=(processor,))
        settings = replace(settings, model_input_names=("input_ids", "token_type_ids", "attention_mask"))
    return Blueprint(pipeline, settings, last=tuple(reversed(sentinel_names)))


def _read_special_tokens(given: SpecialTokens) -> tuple[dict[str, AddedToken], dict[str, str]]:
    """The tokens by their text, and the text of each role. In a list, "<pad>" or "[PAD]" is the pad token."""
    if isinstance(given, str):
        raise TypeError(f"special_tokens must be a list or a dict. For one token, pass [{given!r}].")
    if isinstance(given, Mapping):
        for role in given:
            if not role.endswith("_token"):
                raise ValueError(f"a key of special_tokens must be a role such as eos_token, not {role!r}")
        named = {role: as_special(token) for role, token in given.items()}
        return {token.content: token for token in named.values()}, {role: str(named[role]) for role in named}
    tokens = {token.content: token for token in map(as_special, given)}
    roles: dict[str, str] = {}
    for token in tokens:
        name = token.strip("<>[]|").lower()
        if (role := _ROLE_NAMES.get(name, name) + "_token") in ROLES:
            roles.setdefault(role, token)
    return tokens, roles


def _bare_pipeline(model: str, unknown: str, byte_level: bool, byte_fallback: bool) -> Pipeline:
    if model == "wordpiece":
        return Pipeline(
            WordPiece({}, unknown),
            normalizers=(normalizers.BertNormalizer(lowercase=False),),
            pre_tokenizers=(pre_tokenizers.BertPreTokenizer(),),
            decoders=(decoders.WordPiece(),),
        )
    empty = (
        BPE({}, [], unk_token=None if byte_level else unknown, byte_fallback=byte_fallback)
        if model == "bpe"
        else Unigram([(unknown, 0.0)], 0, byte_fallback)
    )
    if byte_level:
        splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
        return Pipeline(empty, pre_tokenizers=(splitter,), decoders=(decoders.ByteLevel(),))
    return Pipeline(
        empty, pre_tokenizers=(pre_tokenizers.Split(Pattern(regex=WORDS)),), decoders=(decoders.Fuse(),)
    )
