"""Five small tokenizer folders, each in a shape in which published ones come.

byt5     a config alone, with tokens written as dictionaries and stale paths
codet5   vocab.json and merges.txt under the RoBERTa class, with sentinels that count down
generic  a byte-level tokenizer.json with no post-processor, as transformers 4 saves it
mt5      SentencePiece with byte pieces and "▁<extra_id_N>" sentinels, as transformers 5 saves it
t5       SentencePiece with 100 sentinels, an old tokenizer.json and a truncation block left in it
"""

import argparse
import functools
import inspect
import io
import json
from pathlib import Path

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

NO_LIMIT = int(1e30)
SENTINELS = [f"<extra_id_{number}>" for number in range(100)]


@functools.cache
def training_lines() -> list[str]:
    lines = [line.strip() for line in inspect.getsource(argparse).splitlines()]
    foreign = ["Grüße aus Köln, déjà vu.", "Привет, мир!", "こんにちは世界", "tiếng Việt"]
    return [line for line in lines if line] + foreign * 20


@functools.cache
def train_sentencepiece(**options) -> bytes:
    model = io.BytesIO()
    defaults = {"vocab_size": 600, "character_coverage": 1.0, "num_threads": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(training_lines()), model_writer=model, **(defaults | options)
    )
    return model.getvalue()


def train_byte_level(special_tokens: list[str], vocab_size: int = 700) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=special_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(training_lines(), trainer)
    return tokenizer


def write_json(path: Path, value) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")


def read_json(path: Path):
    return json.loads(path.read_text(encoding="utf-8"))


def flagged(content: str, **flags) -> dict:
    plain = {"content": content, "lstrip": False, "rstrip": False, "single_word": False, "normalized": True}
    return plain | flags


def _typed(content: str, **flags) -> dict:
    return {"__type": "AddedToken"} | flagged(content, **flags)


def _write_byt5(folder: Path) -> None:
    config = {
        "tokenizer_class": "ByT5Tokenizer",
        "eos_token": _typed("</s>"),
        "unk_token": _typed("<unk>"),
        "pad_token": _typed("<pad>"),
        "extra_ids": 125,
        "additional_special_tokens": [f"<extra_id_{number}>" for number in range(125)],
        "name_or_path": "an-earlier-run/checkpoint-1",
        "special_tokens_map_file": "/a/path/on/another/machine",
        "tokenizer_file": None,
    }
    write_json(folder / "tokenizer_config.json", config)


def _write_codet5(folder: Path) -> None:
    train_byte_level(["<pad>", "<s>", "</s>", "<unk>", "<mask>"]).model.save(str(folder))
    roles = {"bos": "<s>", "cls": "<s>", "eos": "</s>", "sep": "</s>", "pad": "<pad>", "unk": "<unk>"}
    config = {f"{role}_token": _typed(token) for role, token in roles.items()} | {
        "tokenizer_class": "RobertaTokenizer",
        "mask_token": _typed("<mask>", lstrip=True),
        "additional_special_tokens": SENTINELS[::-1],
        "add_prefix_space": False,
        "trim_offsets": True,
        "errors": "replace",
        "model_max_length": 512,
        "name_or_path": "/a/path/on/another/machine",
        "special_tokens_map_file": "/a/path/on/another/machine",
    }
    write_json(folder / "tokenizer_config.json", config)


def _write_generic(folder: Path) -> None:
    specials = ["<unk>", "<s>", "</s>", "<pad>", "<mask>", *(f"<special_{number}>" for number in range(11))]
    train_byte_level(specials).save(str(folder / "tokenizer.json"))
    roles = {"bos": 1, "cls": 1, "eos": 2, "sep": 2, "unk": 0, "pad": 3, "mask": 4}
    config = {f"{role}_token": specials[id] for role, id in roles.items()} | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "added_tokens_decoder": {
            id: flagged(token, normalized=False, special=True) for id, token in enumerate(specials)
        },
        "clean_up_tokenization_spaces": False,
        "extra_special_tokens": {},
        "model_max_length": NO_LIMIT,
    }
    write_json(folder / "tokenizer_config.json", config)


def _t5_model(**options):
    data = train_sentencepiece(pad_id=0, eos_id=1, unk_id=2, bos_id=-1, **options)
    return sentencepiece_model_pb2.ModelProto.FromString(data)


def _write_t5_files(folder: Path, model, appended: list[str], sentinels: list[str], **config) -> None:
    (folder / "spiece.model").write_bytes(model.SerializeToString())
    vocab = [(piece.piece, piece.score) for piece in model.pieces] + [(token, 0.0) for token in appended]
    tokenizer = Tokenizer(models.Unigram(vocab, 2, False))
    tokenizer.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    splitters = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    tokenizer.save(str(folder / "tokenizer.json"))
    roles = {"eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    config = {"tokenizer_class": "T5Tokenizer", "backend": "tokenizers"} | roles | config
    write_json(folder / "tokenizer_config.json", config)


def _write_mt5(folder: Path) -> None:
    model = _t5_model(vocab_size=800, byte_fallback=True)
    sentinels = [f"▁{token}" for token in reversed(SENTINELS)]
    for token in sentinels:
        model.pieces.add(piece=token, score=0.0)
    _write_t5_files(
        folder,
        model,
        [],
        sentinels,
        extra_ids=0,
        extra_special_tokens=["<pad>", "</s>", *sentinels],
        is_local=False,
        model_max_length=NO_LIMIT,
        unk_id=2,
    )


def _write_t5(folder: Path) -> None:
    _write_t5_files(
        folder,
        _t5_model(),
        SENTINELS[::-1],
        SENTINELS,
        extra_ids=100,
        extra_special_tokens=SENTINELS,
        is_local=True,
        local_files_only=False,
        max_length=8,
        model_max_length=96,
        stride=0,
        truncation_side="right",
        truncation_strategy="longest_first",
    )
    document = read_json(folder / "tokenizer.json")
    old_metaspace = {"type": "Metaspace", "replacement": "▁", "str_rep": "▁", "add_prefix_space": True}
    document["pre_tokenizer"]["pretokenizers"][1] = document["decoder"] = old_metaspace
    document["model"] = {"unk_id": 2, "vocab": document["model"]["vocab"]}
    document["truncation"] = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    write_json(folder / "tokenizer.json", document)


def write_all(root: Path) -> dict[str, Path]:
    writers = {
        "byt5": _write_byt5,
        "codet5": _write_codet5,
        "generic": _write_generic,
        "mt5": _write_mt5,
        "t5": _write_t5,
    }
    for name, write in writers.items():
        (root / name).mkdir(parents=True)
        write(root / name)
    return {name: root / name for name in writers}
