"""`python -m benchmarks.shards`: the speed and memory of sharding and span corruption, beside their targets.

Each figure comes from a fresh process with two threads, and is the best of a few runs. "The job" starts with
the tokenizer loaded and the libraries imported; "the whole command" counts the process from start to exit.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import corpora, engines, environments, models

# Beside each model, the peers that can be the fastest on it.
PEERS = {"t5-small": ("tokie", "sentencepiece"), "roberta": ("gigatoken", "tokenizers-1")}
RUNS = 3
# datasets.map is too slow to be given the whole corpus.
MAP_DOCUMENTS = 4000


def shard(model: str, corpus: str, output: str) -> dict:
    from tokmill import AutoTokenizer, write_shards

    tokenizer = AutoTokenizer.from_pretrained(model)
    started = time.perf_counter()
    write_shards(tokenizer, corpus, output)
    return {"seconds": time.perf_counter() - started, "peak": engines.peak_megabytes()}


def encode_flat(model: str, corpus: str, output: str) -> dict:
    from tokmill import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    with open(corpus, "rb") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    started = time.perf_counter()
    tokenizer.encode_flat(texts, add_special_tokens=False, split_special_tokens=True)
    return {"seconds": time.perf_counter() - started}


def plain_loop(model: str, corpus: str, output: str, engine: str) -> dict:
    """What a peer's user writes: parse a thousand rows, encode them in one call, append the ids to a file."""
    encode = engines.LOADERS[engine](model)["bulk"]
    started = time.perf_counter()
    with open(corpus, "rb") as lines, open(output, "wb") as file:
        while texts := [json.loads(line)["text"] for line in islice(lines, 1000)]:
            file.write(np.asarray(encode(texts)[0], np.uint16))
    return {"seconds": time.perf_counter() - started}


def datasets_map(model: str, corpus: str, output: str) -> dict:
    from datasets import Dataset
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    dataset = Dataset.from_json(corpus, cache_dir=output)
    started = time.perf_counter()
    dataset.map(lambda rows: tokenizer(rows["text"], **engines.IDS_ONLY), batched=True, remove_columns="text")
    return {"seconds": time.perf_counter() - started}


def corruption(model: str, corpus: str, output: str) -> dict:
    from tokmill import AutoTokenizer, SpanCorruption

    objective = SpanCorruption(AutoTokenizer.from_pretrained(model))
    generator = np.random.default_rng(0)
    batches = generator.integers(3, 32_000, (100, 64, objective.raw_length))
    started = time.perf_counter()
    for rows in batches:
        objective(rows)
    middle = time.perf_counter()
    for rows in batches:
        pairs = [corrupt_row(row, objective.spans, objective.target_length, generator) for row in rows]
        assert [np.stack(side).shape[1] for side in zip(*pairs, strict=True)] == [512, 114]
    return {"seconds": (middle - started) / 6400, "per_row": (time.perf_counter() - middle) / 6400}


def corrupt_row(row: np.ndarray, spans: int, targets: int, generator: "np.random.Generator") -> tuple:
    """T5's span corruption in NumPy, a row at a time."""

    def split(total: int) -> np.ndarray:
        starts_part = generator.permutation(np.arange(total - 1) < spans - 1)
        return np.bincount(np.cumsum(np.pad(starts_part, (1, 0))))

    def replace(mask: np.ndarray) -> np.ndarray:
        is_first = mask & ~np.pad(mask[:-1], (1, 0))
        return np.append(np.where(is_first, 32_100 - np.cumsum(is_first), row)[is_first | ~mask], 1)

    hidden = targets - spans - 1
    sizes = np.stack([split(len(row) - hidden), split(hidden)], axis=1).ravel()
    is_noise = np.repeat(np.tile([False, True], spans), sizes)
    return replace(is_noise), replace(~is_noise)


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.output = folder, folder / "output"
        self.corpus = folder / "corpus.jsonl"
        self.corpus.write_bytes(b"".join(corpora.path(name).read_bytes() for name in ("prose", "code")))

    def run(self, job: str, model: str, corpus: Path, engine: str = "tokmill", runs: int = RUNS) -> dict:
        """The least of each figure over some runs, with "whole" for the seconds of the whole process."""
        request = {"model": str(models.path(model)), "corpus": str(corpus), "output": str(self.output)}
        request |= {"engine": engine} if job == "plain_loop" else {}
        environments.python(engine)
        results = []
        for _ in range(runs):
            started = self.start()
            result = environments.run(engine, "benchmarks.shards", [job, request])
            results.append(result | {"whole": time.perf_counter() - started})
        return {name: min(result[name] for result in results) for name in results[0]}

    def command(self, model: str) -> float:
        command = [
            sys.executable,
            "-m",
            "tokmill",
            "shard",
            models.path(model),
            self.corpus,
            "-o",
            self.output,
        ]
        seconds = []
        for _ in range(RUNS):
            started = self.start()
            subprocess.run(command, env=environments.variables(2), check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
        return min(seconds)

    def start(self) -> float:
        shutil.rmtree(self.output) if self.output.is_dir() else self.output.unlink(missing_ok=True)
        os.sync()
        return time.perf_counter()

    def speed(self, model: str) -> None:
        sample = self.folder / "sample.jsonl"
        with self.corpus.open("rb") as lines:
            sample.write_bytes(b"".join(islice(lines, MAP_DOCUMENTS)))
        size = self.corpus.stat().st_size / 1e6
        ours = size / self.run("shard", model, self.corpus)["seconds"]
        flat = size / self.run("encode_flat", model, self.corpus)["seconds"]
        compare(f"{model}, the job", ours, "encode_flat", flat, 0.7)
        mapped = sample.stat().st_size / 1e6 / self.run("datasets_map", model, sample, "peers", 1)["seconds"]
        compare(f"{model}, the job", ours, "datasets.map", mapped, 20)
        peers = {peer: self.run("plain_loop", model, self.corpus, peer, 2) for peer in PEERS[model]}
        whole = size / self.command(model)
        for title, speed, figure in (("the job", ours, "seconds"), ("the whole command", whole, "whole")):
            seconds, peer = min((result[figure], peer) for peer, result in peers.items())
            compare(f"{model}, {title}", speed, f"{peer} in a loop", size / seconds, 2)

    def memory(self) -> None:
        """The corpus is repeated to reach these sizes, which is why they are not timed."""
        for title, per_file in (("one file", 2000), ("files of 1 MB", 1)):
            peaks = []
            for megabytes in (200, 2000):
                self.repeat(self.folder / "large", megabytes, per_file)
                peaks.append(self.run("shard", "t5-small", self.folder / "large", runs=1)["peak"])
                shutil.rmtree(self.folder / "large")
            figures = (
                f"{peaks[0]:.0f} MB for 200 MB | {peaks[1]:.0f} MB for 2 GB | {peaks[1] / peaks[0]:.2f}×"
            )
            holds = max(peaks) < 500 and peaks[1] < 1.1 * peaks[0]
            print(f"| peak memory, {title} | {figures} | under 500 MB, and level | {verdict(holds)} |")

    def repeat(self, folder: Path, megabytes: int, per_file: int) -> None:
        folder.mkdir()
        with self.corpus.open("rb") as source:
            for number in range(megabytes):
                if not source.peek(1):
                    source.seek(0)
                with open(folder / f"{number // per_file:05}.jsonl", "ab") as file:
                    file.write(source.read(10**6) + source.readline())


def verdict(holds: bool) -> str:
    return "met" if holds else "**missed**"


def compare(title: str, ours: float, rival: str, theirs: float, target: float, unit: str = "MB/s") -> None:
    figures = f"{ours:,.0f} {unit} | {rival}: {theirs:,.1f} {unit} | {ours / theirs:.2f}×"
    print(f"| {title} | {figures} | {target}× | {verdict(ours / theirs >= target)} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        print(
            f"JSON Lines to Megatron shards: {bench.corpus.stat().st_size / 1e6:.0f} MB of prose and code\n"
        )
        print("| Workload | tokmill | Against | Ratio | Target | Result |\n" + "| --- " * 6 + "|")
        for model in PEERS:
            bench.speed(model)
        rows = bench.run("corruption", "t5-small", bench.corpus)
        title = "span corruption, 64 rows a call"
        compare(title, 1 / rows["seconds"], "NumPy by row", 1 / rows["per_row"], 20, "rows/s")
        bench.memory()


if __name__ == "__main__":
    if sys.argv[1:]:
        name, arguments = json.loads(sys.argv[1])
        jobs = {job.__name__: job for job in (shard, encode_flat, plain_loop, datasets_map, corruption)}
        print(json.dumps(jobs[name](**arguments)))
    else:
        main()
