"""Trains vocabularies with the pipeline and size of well-known models. Runs in the peers' environment."""

import json
import sys
from pathlib import Path
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from benchmarks import corpora

LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTE_PIECES = decoders.Sequence(
    [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
)


def codet5(folder: Path) -> dict[str, Any]:
    roles = {
        "pad_token": "<pad>",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "mask_token": "<mask>",
    }
    words = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = _byte_level_bpe(
        words, 32_000, list(roles.values()), filter(str.isascii, corpora.documents("training"))
    )
    sentinels = [f"<extra_id_{number}>" for number in reversed(range(100))]
    tokenizer.add_special_tokens([AddedToken(sentinel, lstrip=True) for sentinel in sentinels])
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1), add_prefix_space=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    return {"tokenizer_class": "RobertaTokenizer", "additional_special_tokens": sentinels, **roles}


def llama3(folder: Path) -> dict[str, Any]:
    split = pre_tokenizers.Split(Regex(LLAMA_3_WORDS), "isolated")
    words = pre_tokenizers.Sequence(
        [split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    tokenizer = _byte_level_bpe(words, 128_000, [], corpora.documents("training"))
    tokenizer.model.ignore_merges = True
    begin, end = "<|begin_of_text|>", "<|end_of_text|>"
    tokenizer.add_special_tokens(
        [begin, end, *(f"<|reserved_special_token_{number}|>" for number in range(254))]
    )
    _save(tokenizer, folder, f"{begin} $A", f"{begin} $A {begin}:1 $B:1", begin)
    return {"bos_token": begin, "eos_token": end, "pad_token": end}


def llama2(folder: Path) -> dict[str, Any]:
    from transformers.tokenization_utils_base import generate_merges

    keep_spaces = {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True}
    options = {"normalization_rule_name": "identity", "split_digits": True, **keep_spaces}
    pieces = _sentencepiece(
        folder / "tokenizer.model", 12, model_type="bpe", vocab_size=32_000, **options
    ).pieces
    vocab = {piece.piece: piece_id for piece_id, piece in enumerate(pieces)}
    merges = generate_merges(vocab, {piece.piece: piece.score for piece in pieces})
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = BYTE_PIECES
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    _save(tokenizer, folder, "<s> $A", "<s> $A <s>:1 $B:1", "<s>")
    return {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>"}


def mt5(folder: Path) -> dict[str, Any]:
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    model = _sentencepiece(folder / "spiece.model", 40, vocab_size=250_000, hard_vocab_limit=False, **ids)
    scores = [(piece.piece, piece.score) for piece in model.pieces]
    tokenizer = Tokenizer(models.Unigram(scores, unk_id=2, byte_fallback=True))
    tokenizer.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.decoder = BYTE_PIECES
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>"])
    _save(tokenizer, folder, "$A </s>", "$A </s> $B </s>", "</s>")
    return {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}


def byt5(folder: Path) -> dict[str, Any]:
    return {"tokenizer_class": "ByT5Tokenizer"}


def _byte_level_bpe(words: Any, size: int, special_tokens: list[str], texts: Any) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = words, decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=special_tokens, initial_alphabet=alphabet)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def _sentencepiece(file: Path, megabytes: int, **options: Any) -> Any:
    lines = dict.fromkeys(
        line for text in corpora.documents("training", megabytes) for line in text.splitlines()
    )
    with file.open("wb") as writer:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=writer, byte_fallback=True, num_threads=2, **options
        )
    return sentencepiece_model_pb2.ModelProto.FromString(file.read_bytes())


def _save(tokenizer: Tokenizer, folder: Path, single: str, pair: str, marker: str) -> None:
    tokenizer.post_processor = processors.TemplateProcessing(
        single, pair, [(marker, tokenizer.token_to_id(marker))]
    )
    tokenizer.save(str(folder / "tokenizer.json"))


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    train = {
        "codet5-style": codet5,
        "llama2-style": llama2,
        "llama3-style": llama3,
        "mt5-style": mt5,
        "byt5": byt5,
    }
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **train[request["name"]](Path(request["folder"]))}
    Path(request["folder"], "tokenizer_config.json").write_text(json.dumps(config, indent=2))
    print(json.dumps(config))
