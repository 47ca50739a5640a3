"""Measures one cell of the grid: tokmill and its peers in turn, on one model and one text."""

import json
import subprocess
import time
from functools import cache
from typing import Any

from benchmarks import corpora, environments, models
from benchmarks.calls import CALLS
from benchmarks.engines import SENTENCEPIECE_FILES
from benchmarks.workloads import FASTEST, ONE_THREAD, PEERS, PROGRAMS, TENTH, WORKLOADS, target

FLOOR = "floor"
# Screening forks from a process that has loaded the tokenizer, and takes at most this many megabytes.
# The slow peers are always run that way: the fork's page faults are nothing beside their time.
SLOW_PEERS = {"transformers": 0.25, "tokenizers": 0.25}
SCREENING_MEGABYTES = 4
# A peer runs again if it is at most this far behind the best one: after screening, and after a full run.
CLOSE_IN_SCREENING, CLOSE = 2, 1.3


class Workers:
    """The running worker processes, started on demand."""

    def __init__(self) -> None:
        self._running: dict[tuple[str, str | None, int], subprocess.Popen[str]] = {}

    def ask(self, engine: str, preload: str | None, threads: int, request: dict) -> dict:
        key = engine, preload, threads
        if key not in self._running:
            setup = json.dumps({"engine": engine, "preload": preload})
            self._running[key] = subprocess.Popen(
                [environments.python(engine), "-m", "benchmarks.worker", setup],
                cwd=environments.REPOSITORY,
                env=environments.variables(threads),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        worker = self._running[key]
        print(json.dumps(request), file=worker.stdin, flush=True)
        if answer := worker.stdout.readline():
            return json.loads(answer)
        raise SystemExit(f"cannot import {engine} in {environments.python(engine)}")

    def stop(self) -> None:
        while self._running:
            self._running.popitem()[1].communicate()


def has_model(engine: str, model: str) -> bool:
    if engine == "sentencepiece":
        return any((models.path(model) / name).exists() for name in SENTENCEPIECE_FILES)
    if engine == "gigatoken":
        return models.KINDS[model] == "BPE"
    return engine not in PEERS or engine == "transformers" or models.KINDS[model] != "bytes"


@cache
def _special_ids(model: str) -> list[int]:
    """What the comparison of ids leaves out, since some peers do not add special tokens."""
    file = models.path(model) / "tokenizer.json"
    added = json.loads(file.read_bytes())["added_tokens"] if file.exists() else []
    return [token["id"] for token in added if token["special"]]


class Cell:
    def __init__(self, name: str, model: str, corpus: str, megabytes: float, workers: Workers) -> None:
        self.name, self.model, self.corpus, self.megabytes = name, model, corpus, megabytes
        self.workload, self.workers = WORKLOADS[name], workers
        self.best: dict[str, dict] = {}
        self.errors: dict[str, str] = {}

    def measure(self, engines: list[str], repeats: int) -> dict[str, dict]:
        """Each engine's best run. Every peer is screened once, and those that matter then run in turns."""
        peers = [
            p for p in self.workload.peers if (p in engines or p not in PEERS) and has_model(p, self.model)
        ]
        if self.workload.job in (*PROGRAMS, *CALLS) or not set(peers) <= set(PEERS):
            rivals = peers
        else:
            for peer in peers:
                self._run(peer, screening=True)
            rivals = self._close(peers, CLOSE_IN_SCREENING)
        ours = ["tokmill", *[FLOOR] * self.workload.has_floor] if "tokmill" in engines else []
        for turn in range(repeats):
            for engine in ours[: 1 if turn else 2] + rivals:
                self._run(engine, screening=False)
            rivals = self._close(rivals, CLOSE)
        return self._results()

    def _close(self, peers: list[str], margin: float) -> list[str]:
        """The peers that the ratio may yet be taken against."""
        costs = {peer: self.best[peer]["cost"] for peer in peers if peer in self.best}
        baseline = target(self.name, self.model, None)[1]
        if baseline != FASTEST:
            return [peer for peer in costs if peer == baseline]
        return [peer for peer, cost in costs.items() if cost <= margin * min(costs.values())]

    def _run(self, engine: str, screening: bool) -> None:
        if engine in self.errors:
            return
        answer = self._run_program(engine) if self.workload.job in PROGRAMS else self._ask(engine, screening)
        if "error" in answer:
            self.errors[engine] = answer["error"]
        elif "unsupported" not in answer:
            amount = answer["bytes"] if self.workload.unit == "MB/s" else answer["calls"]
            answer["cost"] = answer["peak"] if self.workload.unit == "MB" else answer["seconds"] / amount
            known = self.best.get(engine, answer)
            self.best[engine] = min(known, answer, key=lambda run: (run["screened"], run["cost"]))

    def _ask(self, engine: str, screening: bool) -> dict:
        folder = str(models.path(self.model))
        screening |= engine in SLOW_PEERS and self.workload.job not in CALLS
        limit = SLOW_PEERS.get(engine, SCREENING_MEGABYTES) if screening else self.megabytes
        request = {
            "job": self.workload.job,
            "folder": folder,
            "corpus": self.corpus,
            "megabytes": min(self.megabytes, limit) / (10 if engine == TENTH else 1),
            "floor": engine == FLOOR,
            "special_ids": _special_ids(self.model),
        }
        library, threads = engine if engine in PEERS else "tokmill", 1 if engine == ONE_THREAD else 2
        answer = self.workers.ask(library, folder if screening else None, threads, request)
        return answer | {"screened": screening}

    def _run_program(self, engine: str) -> dict:
        files = [corpora.path(self.corpus)] if self.workload.job == "command" else []
        arguments = [engine, models.path(self.model), self.workload.job, *files]
        command = [environments.python(engine), "-m", "benchmarks.program", *arguments]
        options: Any = {"cwd": environments.REPOSITORY, "env": environments.variables(2)}
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, **options)
        seconds = time.perf_counter() - start
        if done.returncode:
            return {"error": done.stderr}
        size = sum(file.stat().st_size for file in files)
        peak = float(done.stdout.split()[-1])
        return {"seconds": seconds, "calls": 1, "bytes": size, "peak": peak, "screened": False}

    def _results(self) -> dict[str, dict]:
        results: dict[str, dict] = {engine: {"error": error} for engine, error in self.errors.items()}
        ours = self.best.get("tokmill", {}).get("fingerprints")
        for engine, run in self.best.items():
            cost, unit = run["cost"], self.workload.unit
            value = {"MB/s": 1e-6 / cost, "µs": cost * 1e6, "ms": cost * 1e3, "MB": cost}[unit]
            results[engine] = {"value": value, "peak": run["peak"], "screened": run["screened"]}
            if engine in PEERS and ours and "fingerprints" in run:
                same = [a == b for a, b in zip(ours, run["fingerprints"], strict=False)]
                results[engine]["agree"] = sum(same) / len(same)
        return results
