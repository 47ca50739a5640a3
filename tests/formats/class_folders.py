"""A small folder for each supported tokenizer class, holding only vocabulary files and a config."""

import functools
import json

from reference_folders import train_byte_level, train_sentencepiece, training_lines, write_json
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tokmill.formats.config import cleaned, named_tokens
from tokmill.formats.families import FAMILIES
from tokmill.spec.models import BPE, WordPiece

WHISPER_TOKENS = [
    f"<|{name}|>"
    for name in ("startoftranscript", "en", "zh", "de", "translate", "transcribe", "notimestamps")
]
NLLB_CODES = ["deu_Latn", "eng_Latn", "fra_Latn"]

_T5 = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
_BERT_CONTROLS = {"bos_id": -1, "eos_id": -1, "control_symbols": "[CLS],[SEP],[MASK]"}
_ALBERT = {"pad_id": 0, "unk_id": 1} | _BERT_CONTROLS
LLAMA = {
    "model_type": "bpe",
    "vocab_size": 800,
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
}
_GEMMA = LLAMA | {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "add_dummy_prefix": False}
_GEMMA |= {"bos_piece": "<bos>", "eos_piece": "<eos>"}

# The file that each class reads, and how its model is trained.
SENTENCEPIECE = {
    "Albert": ("spiece.model", _ALBERT),
    "Barthez": ("sentencepiece.bpe.model", {"bos_id": 0, "pad_id": 1, "eos_id": 2, "unk_id": 3}),
    "BertGeneration": ("spiece.model", {"pad_id": 3, "user_defined_symbols": "<::::>"}),
    "BigBird": ("spiece.model", _T5 | {"bos_id": 3, "control_symbols": "[CLS],[SEP],[MASK]"}),
    "Camembert": ("sentencepiece.bpe.model", {}),
    "CodeLlama": ("tokenizer.model", LLAMA),
    "DebertaV2": ("spm.model", _ALBERT | {"unk_piece": "[UNK]", "pad_piece": "[PAD]"}),
    "Ergo": ("tokenizer.model", _GEMMA),
    "FNet": ("spiece.model", _ALBERT),
    "Gemma": ("tokenizer.model", _GEMMA),
    "Llama": ("tokenizer.model", LLAMA),
    "MBart": ("sentencepiece.bpe.model", {}),
    "MBart50": ("sentencepiece.bpe.model", {}),
    "MT5": ("spiece.model", _T5),
    "Nllb": ("sentencepiece.bpe.model", {"model_type": "bpe"}),
    "Pegasus": ("spiece.model", _T5),
    "PreTrained": ("tokenizer.model", LLAMA),
    "Reformer": ("spiece.model", {"model_type": "bpe"}),
    "RemBert": ("sentencepiece.model", _ALBERT | {"unk_id": 2}),
    "Siglip2": ("tokenizer.model", _GEMMA),
    "T5": ("spiece.model", _T5),
    "Tipsv2": (
        "tokenizer.model",
        {"model_type": "bpe", "vocab_size": 800, "byte_fallback": True, "pad_id": 3},
    ),
    "VideoPrism": ("spiece.model", _T5),
    "XGLM": ("tokenizer.model", {}),
    "XLMRoberta": ("sentencepiece.bpe.model", {}),
    "XLNet": (
        "spiece.model",
        {"control_symbols": "<cls>,<sep>,<pad>,<mask>,<eod>", "user_defined_symbols": "<eop>"},
    ),
}
_CONFIGS = {
    "CodeLlama": {"fill_token": None},
    "Nllb": {"additional_special_tokens": NLLB_CODES},
    "Whisper": {"additional_special_tokens": WHISPER_TOKENS},
}


@functools.cache
def _trained(kind: str) -> dict:
    if kind == "bytes":
        return json.loads(train_byte_level([]).to_str())["model"]
    options = {"vocab_size": 600, "show_progress": False}
    if kind == "WordPiece":
        tokenizer, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer(**options)
    else:
        tokenizer, trainer = (
            Tokenizer(models.BPE()),
            trainers.BpeTrainer(end_of_word_suffix="</w>", **options),
        )
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.train_from_iterator(training_lines(), trainer)
    return json.loads(tokenizer.to_str())["model"]


def write_class_folder(folder, name, **config):
    """`name` is a key of FAMILIES."""
    folder.mkdir(exist_ok=True)
    family = FAMILIES[name]
    class_name = "PreTrainedTokenizerFast" if name == "PreTrained" else f"{name}Tokenizer"
    write_json(
        folder / "tokenizer_config.json", {"tokenizer_class": class_name} | _CONFIGS.get(name, {}) | config
    )
    if name in SENTENCEPIECE:
        file, options = SENTENCEPIECE[name]
        (folder / file).write_bytes(train_sentencepiece(**options))
        return folder
    model = family.blank.model if family.blank else BPE({}, [])
    specials = ["<s>", "<pad>", "</s>", *map(str, named_tokens(cleaned(family.defaults)).values())]
    if isinstance(model, WordPiece):
        tokens = dict.fromkeys([*specials, *_trained("WordPiece")["vocab"]])
        (folder / "vocab.txt").write_text("".join(f"{token}\n" for token in tokens), encoding="utf-8")
    elif isinstance(model, BPE):
        trained = _trained("suffixed" if model.end_of_word_suffix else "bytes")
        tokens = dict.fromkeys([*specials, *trained["vocab"]])
        write_json(folder / "vocab.json", {token: id for id, token in enumerate(tokens)})
        lines = ["#version: 0.2", *map(" ".join, trained["merges"]), ""]
        (folder / "merges.txt").write_text("\n".join(lines), encoding="utf-8")
    return folder
