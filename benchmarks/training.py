"""Trains 32,000 tokens with tokmill and with each peer: `python -m benchmarks.training --help`.

Each run is a fresh process. All trainers of a model type get the same pipeline, and every vocabulary is
measured in that pipeline, on a megabyte of text that no trainer saw. Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from benchmarks import corpora, environments, models
from tokmill import AutoTokenizer, Tokenizer
from tokmill.spec import Pipeline, Settings
from tokmill.spec.models import Model
from tokmill.training import measure

CORPORA = ("prose", "code", "world")
PIPELINES = {"bpe": "roberta", "wordpiece": "bert", "unigram": "t5-small"}
PEERS = {"bpe": ["gigatoken", "tokenizers"], "wordpiece": ["tokenizers"], "unigram": ["sentencepiece"]}
LEAST_SPEEDUP, LEAST_COMPRESSION, MOST_TENFOLD_COST = 2, 0.995, 12
# A run is repeated, and the best time taken, until the runs have taken this many seconds.
PATIENCE = 3


class Result(NamedTuple):
    seconds: float
    megabytes: float
    bytes_per_token: float


def run(
    engine: str, model: str, texts: list[str], held_back: list[str], arguments: argparse.Namespace
) -> Result:
    like = models.path(PIPELINES[model])
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.jsonl")
        lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
        corpus.write_text("".join(lines), encoding="utf-8")
        request = {"engine": engine, "model": model, "like": str(like), "corpus": str(corpus)}
        request |= {"size": arguments.vocab_size, "threads": arguments.threads}
        runs: list[dict] = []
        while len(runs) < 3 and sum(done["seconds"] for done in runs) < PATIENCE:
            runs.append(environments.run(engine, "benchmarks.trainers", request, arguments.threads))
    best = min(runs, key=lambda done: done["seconds"])
    steps = AutoTokenizer.from_pretrained(like).pipeline
    pipeline = Pipeline(msgspec.convert(best["model"], Model))
    pipeline = replace(pipeline, normalizers=steps.normalizers, pre_tokenizers=steps.pre_tokenizers)
    report = measure(Tokenizer(pipeline, Settings()), held_back)
    return Result(best["seconds"], best["megabytes"], report.bytes_per_token)


def compare(model: str, corpus: str, arguments: argparse.Namespace) -> bool:
    """Prints one table, and returns whether every target is met."""
    held_back = corpora.documents(corpus, 1)
    texts = corpora.documents(corpus, arguments.megabytes + 1)[len(held_back) :]
    size = sum(len(text.encode()) for text in texts) / 1e6
    print(f"\n{model}, {size:.1f} MB of {corpus}\n  {'':14}{'seconds':>9}{'peak MB':>9}{'bytes/token':>13}")
    slow_peers = ["tokenizers"] if model == "unigram" and arguments.slow_peers else []
    results = []
    for engine in ["tokmill", *PEERS[model], *slow_peers]:
        result = run(engine, model, texts, held_back, arguments)
        print(
            f"  {engine:14}{result.seconds:9.2f}{result.megabytes:9.0f}{result.bytes_per_token:13.3f}",
            flush=True,
        )
        results.append(result)

    ours, *peers = results
    fastest = min(peers, key=lambda peer: peer.seconds)
    speedup, memory = fastest.seconds / ours.seconds, ours.megabytes / fastest.megabytes
    compression = ours.bytes_per_token / max(peer.bytes_per_token for peer in peers)
    tenfold = ours.seconds / run("tokmill", model, texts[: len(texts) // 10], held_back, arguments).seconds
    checks = {
        f"{speedup:.1f}x the fastest peer's speed (at least {LEAST_SPEEDUP}x)": speedup >= LEAST_SPEEDUP,
        f"{memory:.0%} of its memory (at most 100%)": memory <= 1,
        f"{compression:.1%} of the best bytes per token (at least {LEAST_COMPRESSION:.1%})": compression
        >= LEAST_COMPRESSION,
        f"{tenfold:.1f}x the time of a tenth of the text (at most {MOST_TENFOLD_COST}x)": tenfold
        <= MOST_TENFOLD_COST,
    }
    for line, met in checks.items():
        print(f"  {'met   ' if met else 'MISSED'} {line}", flush=True)
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--corpus", nargs="+", choices=[*CORPORA, "held-back"], default=CORPORA)
    parser.add_argument("--megabytes", type=float, default=30)
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--slow-peers", action="store_true", help="also run the Unigram trainer of tokenizers"
    )
    arguments = parser.parse_args()
    met = [compare(model, corpus, arguments) for model in arguments.model for corpus in arguments.corpus]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
