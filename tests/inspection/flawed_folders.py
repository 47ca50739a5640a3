"""The reference folders, each with one thing changed, and the findings that the change must add."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reference_folders import SENTINELS, flagged, read_json, train_sentencepiece, write_json

CONFIG, FILE, MAP = "tokenizer_config.json", "tokenizer.json", "special_tokens_map.json"
NEW = flagged("<new>", normalized=False, special=False)


class Flaw(NamedTuple):
    base: str
    edits: tuple[Callable[[Path], None], ...]
    # Each is "level code", in any order.
    adds: tuple[str, ...]


def edit(name, change):
    def apply(folder):
        document = read_json(folder / name) if (folder / name).exists() else {}
        change(document)
        write_json(folder / name, document)

    return apply


def put(name=CONFIG, **keys):
    return edit(name, lambda document: document.update(keys))


def drop(key):
    return edit(CONFIG, lambda config: config.pop(key))


def remove(name):
    return lambda folder: (folder / name).unlink()


def write(name, content):
    return lambda folder: (folder / name).write_bytes(content() if callable(content) else content)


def flaw(base, *edits, adds):
    return Flaw(base, edits, tuple(adds.split(", ")) if adds else ())


def build(name, locate, target):
    """T5 folders first get the spelling of their sentinels' list that transformers 4 can read."""
    base = FLAWS[name].base
    start(base, locate, target)
    for change in FLAWS[name].edits:
        change(target)
    return target


def start(base, locate, target):
    shutil.copytree(locate(base), target)
    if base in ("t5", "mt5"):
        listed = read_json(target / CONFIG)["extra_special_tokens"]
        drop("extra_special_tokens")(target)
        put(additional_special_tokens=listed)(target)
    return target


def _byte_level(**fields):
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True} | fields


def _template(id):
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [id], "tokens": ["<s>"]}},
    }


def _declare(id, token=NEW):
    return edit(CONFIG, lambda config: config["added_tokens_decoder"].update({id: token}))


def _add_to_file(id):
    return edit(FILE, lambda file: file["added_tokens"].append({"id": id} | NEW))


def _unlist_sentinels(file):
    file["added_tokens"] = file["added_tokens"][:3]
    file["model"]["vocab"] = file["model"]["vocab"][:-100]


def _other_model():
    return train_sentencepiece(pad_id=0, eos_id=1, unk_id=2, bos_id=-1, vocab_size=500)


_DIGITS = {
    "type": "Sequence",
    "pretokenizers": [{"type": "Digits", "individual_digits": True}, _byte_level()],
}
_STRAY_MARK = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
_GREEDY = [flagged(token, lstrip=True) for token in SENTINELS[::-1]]
_NO_SENTINELS = put(extra_ids=0, additional_special_tokens=[])
FAILS_4, DIFFERS_4 = "fault transformers-4-fails", "fault transformers-4-differs"
FAILS_5, DIFFERS_5 = "fault transformers-5-fails", "fault transformers-5-differs"
DISAGREE = "fault files-disagree"

FLAWS = {
    "list of extra tokens": flaw("generic", put(extra_special_tokens=["<mask>"]), adds=FAILS_4),
    "empty list of extra tokens": flaw("generic", put(extra_special_tokens=[]), adds=FAILS_4),
    "class of version 5": flaw("generic", put(tokenizer_class="TokenizersBackend"), adds=FAILS_4),
    "no class": flaw("generic", drop("tokenizer_class"), adds=FAILS_4),
    "null tokenizer_file": flaw("generic", put(tokenizer_file=None), adds=FAILS_4),
    "stale tokenizer_file": flaw(
        "generic", put(tokenizer_file="/gone"), adds=f"{FAILS_4}, remark stale-paths"
    ),
    "stale tokenizer_file with a class": flaw(
        "t5", put(tokenizer_file="/gone"), adds=f"{FAILS_4}, remark stale-paths"
    ),
    "null tokenizer_file with a class": flaw("t5", put(tokenizer_file=None), adds=DIFFERS_4),
    "null tokenizer_file with no other": flaw(
        "t5", put(tokenizer_file=None), remove("spiece.model"), adds=FAILS_4
    ),
    "extra_ids off": flaw("t5", put(extra_ids=50), adds=FAILS_4),
    "extra_ids off in byt5": flaw("byt5", put(extra_ids=50), adds=FAILS_4),
    "objects only in the map": flaw(
        "codet5", drop("additional_special_tokens"), put(MAP, additional_special_tokens=_GREEDY), adds=FAILS_5
    ),
    "flags only in the map": flaw("codet5", put(MAP, additional_special_tokens=_GREEDY), adds=DIFFERS_5),
    "step that the class drops": flaw(
        "generic", put(tokenizer_class="GPT2Tokenizer"), put(FILE, pre_tokenizer=_DIGITS), adds=DIFFERS_5
    ),
    "step that no text shows": flaw(
        "generic",
        put(tokenizer_class="GPT2Tokenizer"),
        put(FILE, normalizer={"type": "Replace", "pattern": {"Regex": "q{9}"}, "content": ""}),
        adds="remark transformers-5-differs",
    ),
    "step that the generic class keeps": flaw("generic", put(FILE, pre_tokenizer=_DIGITS), adds=""),
    "byte fallback": flaw(
        "mt5", edit(FILE, lambda file: file["model"].update(byte_fallback=True)), adds=DIFFERS_5
    ),
    "sentencepiece with bytes": flaw("mt5", remove(FILE), adds=f"{DIFFERS_4}, {DIFFERS_5}"),
    "not legacy": flaw("t5", remove(FILE), put(legacy=False), adds=DIFFERS_5),
    "token missing from the table": flaw(
        "generic", put(tokenizer_class="GPT2Tokenizer"), _add_to_file(700), adds=DIFFERS_5
    ),
    "stray word mark": flaw("t5", put(FILE, pre_tokenizer=_STRAY_MARK), adds=DIFFERS_4),
    "prefix only in the file": flaw(
        "generic", put(FILE, pre_tokenizer=_byte_level(add_prefix_space=True)), adds=DIFFERS_4
    ),
    "prefix only in the config": flaw(
        "generic", put(add_prefix_space=True), adds=f"{DIFFERS_4}, remark inert-keys"
    ),
    "start token that only 4 adds": flaw(
        "generic",
        put(tokenizer_class="GPTNeoXTokenizer", add_bos_token=True, pad_token="<pad>"),
        adds=f"{DIFFERS_4}, remark inert-keys, {DIFFERS_5}",
    ),
    "token missing from the file": flaw("generic", _declare(700), adds=DISAGREE),
    "another sentencepiece model": flaw("t5", write("spiece.model", _other_model), adds=DISAGREE),
    "pointer beside the file": flaw(
        "t5",
        write("spiece.model", b"version https://git-lfs.github.com/spec/v1\n"),
        adds="remark unreadable-file",
    ),
    "broken map that is not read": flaw("generic", write(MAP, b"{"), adds="remark unreadable-file"),
    "map that wins": flaw("codet5", put(MAP, pad_token="<unk>"), adds=DISAGREE),
    "map that loses": flaw("generic", put(MAP, pad_token="<unk>"), adds="remark files-disagree"),
    "two chat templates": flaw(
        "generic", put(chat_template="a"), write("chat_template.jinja", b"b"), adds="remark files-disagree"
    ),
    "two classes": flaw(
        "codet5", put("config.json", tokenizer_class="T5Tokenizer"), adds="remark files-disagree"
    ),
    "other end token": flaw("generic", put("config.json", eos_token_id=1), adds=DISAGREE),
    "one of the end tokens": flaw("generic", put("config.json", eos_token_id=[1, 2]), adds=""),
    "id past a gap": flaw(
        "generic", _declare(705), _add_to_file(705), adds="fault declared-ids, fault declared-ids"
    ),
    "id that is taken": flaw("codet5", put("added_tokens.json", **{"<new>": 9}), adds="fault declared-ids"),
    "id that holds": flaw("generic", _declare(700), _add_to_file(700), adds=""),
    "wrong id in the template": flaw(
        "generic", put(FILE, post_processor=_template(7)), adds="fault template-ids"
    ),
    "shared id": flaw(
        "generic",
        edit(FILE, lambda file: file["model"]["vocab"].update({"twin": 99})),
        adds="fault shared-ids",
    ),
    "invented token": flaw("codet5", put(pad_token="[PAD]"), adds="remark invented-tokens"),
    "small model": flaw("generic", put("config.json", vocab_size=699), adds="fault beyond-vocab-size"),
    "small text model": flaw(
        "generic", put("config.json", text_config={"vocab_size": 699}), adds="fault beyond-vocab-size"
    ),
    "model that fits": flaw("generic", put("config.json", vocab_size=700), adds=""),
    "no limit": flaw("codet5", drop("model_max_length"), adds="remark length-limit"),
    "no room": flaw("codet5", put(model_max_length=2), adds="fault length-limit"),
    "too few positions": flaw(
        "codet5",
        put("config.json", model_type="roberta", max_position_embeddings=512),
        adds="fault length-limit",
    ),
    "inert keys": flaw(
        "generic", put(max_length=4, padding="max_length", truncation=True), adds="remark inert-keys"
    ),
    "inert start token": flaw("generic", put(add_bos_token=True), adds="remark inert-keys"),
    "inert lowercasing": flaw("generic", put(do_lower_case=True), adds="remark inert-keys"),
    "no sentinels": flaw("t5", edit(FILE, _unlist_sentinels), _NO_SENTINELS, adds="remark sentinels-missing"),
    "gap in the sentinels": flaw(
        "codet5",
        put(additional_special_tokens=SENTINELS[:5:-1] + SENTINELS[3::-1]),
        put("config.json", model_type="t5"),
        adds="fault sentinels-missing",
    ),
    "rising sentinels": flaw(
        "codet5", put(additional_special_tokens=SENTINELS), adds="fault sentinels-misnumbered"
    ),
    "doubled sentinels": flaw(
        "mt5",
        drop("additional_special_tokens"),
        put(extra_ids=100),
        adds=f"fault sentinels-misnumbered, {DISAGREE}",
    ),
}
