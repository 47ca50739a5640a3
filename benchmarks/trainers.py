"""Runs one trainer in this process, and prints its time, its peak memory and the model that it learned.

Every trainer reads the same JSON Lines file as it goes. Imports are not timed.
"""

import io
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Request = dict[str, Any]
# Trains, and returns a function that describes the result as the "model" of a tokenizer.json.
Job = Callable[[], Callable[[], dict[str, Any]]]


def texts(request: Request) -> Iterator[str]:
    with open(request["corpus"], encoding="utf-8") as lines:
        for line in lines:
            yield json.loads(line)["text"]


def tokmill(request: Request) -> Job:
    import msgspec

    from tokmill import AutoTokenizer
    from tokmill.training import train_like

    like = AutoTokenizer.from_pretrained(request["like"])

    def job() -> Callable[[], dict[str, Any]]:
        trained = train_like(like, texts(request), request["size"], show_progress=False)
        return lambda: msgspec.to_builtins(trained.pipeline.model)

    return job


def tokenizers(request: Request) -> Job:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    like = Tokenizer.from_file(request["like"] + "/tokenizer.json")
    model, trainer, options = {
        "bpe": (models.BPE, trainers.BpeTrainer, {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}),
        "wordpiece": (models.WordPiece, trainers.WordPieceTrainer, {"special_tokens": ["[UNK]"]}),
        "unigram": (
            models.Unigram,
            trainers.UnigramTrainer,
            {"special_tokens": ["<unk>"], "unk_token": "<unk>"},
        ),
    }[request["model"]]
    tokenizer = Tokenizer(model())
    tokenizer.normalizer, tokenizer.pre_tokenizer = like.normalizer, like.pre_tokenizer

    def job() -> Callable[[], dict[str, Any]]:
        tokenizer.train_from_iterator(
            texts(request), trainer(vocab_size=request["size"], show_progress=False, **options)
        )
        return lambda: json.loads(tokenizer.to_str())["model"]

    return job


def gigatoken(request: Request) -> Job:
    from gigatoken import JsonlFileSource, train_bpe

    def describe(vocab: dict[int, bytes], merges: list[tuple[bytes, bytes]]) -> dict[str, Any]:
        from transformers.convert_slow_tokenizer import bytes_to_unicode

        letters = bytes_to_unicode()
        spelled = {token: token.decode("latin-1").translate(letters) for token in vocab.values()}
        return {
            "type": "BPE",
            "vocab": {spelled[token]: id for id, token in vocab.items()},
            "merges": [(spelled[left], spelled[right]) for left, right in merges],
        }

    def job() -> Callable[[], dict[str, Any]]:
        result = train_bpe(JsonlFileSource([request["corpus"]]), request["size"], [])
        return lambda: describe(*result)

    return job


def sentencepiece(request: Request) -> Job:
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    model = io.BytesIO()

    def describe() -> dict[str, Any]:
        pieces = SentencePieceProcessor(model_proto=model.getvalue())
        vocab = [(pieces.id_to_piece(id), pieces.get_score(id)) for id in range(len(pieces))]
        return {"type": "Unigram", "vocab": vocab, "unk_id": pieces.unk_id()}

    def job() -> Callable[[], dict[str, Any]]:
        # Its default normalizer is T5's, whose pipeline splits at whitespace and nowhere else.
        SentencePieceTrainer.train(
            sentence_iterator=texts(request),
            model_writer=model,
            vocab_size=request["size"],
            character_coverage=1.0,
            split_by_unicode_script=False,
            split_by_number=False,
            max_sentence_length=1 << 30,
            num_threads=request["threads"],
            minloglevel=2,
        )
        return describe

    return job


def main() -> None:
    request = json.loads(sys.argv[1])
    trainer = {job.__name__: job for job in (tokmill, tokenizers, gigatoken, sentencepiece)}[
        request["engine"]
    ]
    job = trainer(request)
    start = time.perf_counter()
    describe = job()
    seconds = time.perf_counter() - start
    # getrusage would report the parent's peak where that is higher.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(
        "\n" + json.dumps({"seconds": seconds, "megabytes": int(kilobytes) * 1024 / 1e6, "model": describe()})
    )


if __name__ == "__main__":
    main()
