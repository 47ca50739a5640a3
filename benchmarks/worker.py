"""Times one engine. Reads a JSON job a line, runs each in a process of its own, and answers with a line.

Each job's process is forked before the engine has seen any text, which saves importing it again.
"""

import contextlib
import gc
import importlib
import json
import marshal
import os
import random
import signal
import sys
import time
import traceback
import zlib
from itertools import filterfalse
from typing import Any

import numpy as np

from benchmarks import corpora
from benchmarks.calls import CALLS, Timed, batches, lines
from benchmarks.engines import LOADERS, peak_megabytes

TIMEOUT_SECONDS = 120
COMPARED_ROWS = 100
WARM_UP = ["Hello there, world.\nNothing else is like it."] * 2
SHAPES = {
    "word": "abcdefghijklmnopqrstuvwxyz",
    "one-character": "a",
    "spaces": " ",
    "cjk": [chr(code) for code in range(0x4E00, 0x5A00)],
    "emoji": [chr(code) for code in range(0x1F600, 0x1F650)],
    "special-tokens": None,
}


def documents_of(jobs: dict, corpus: str, megabytes: float) -> list[str]:
    if corpus not in SHAPES:
        return corpora.documents(corpus, megabytes)
    units = SHAPES[corpus] or [jobs["tokenizer"].pad_token]
    return ["".join(random.Random(0).choices(units, k=int(megabytes * 1e6 / len(units[0].encode()))))]


def prepare(jobs: dict, job: str, documents: list[str], special_ids: set[int]) -> Timed:
    if job in CALLS:
        return CALLS[job](jobs["tokenizer"], documents)
    function = jobs[job]
    if job in ("decode", "batch_decode", "stream"):
        rows = [list(filterfalse(special_ids.__contains__, row)) for row in jobs["lists"](documents)]
        # Every engine gets lists whose ints are laid out alike, whatever its own encoder returns.
        rows = marshal.loads(marshal.dumps(rows, 2))
        return function, batches(rows, 1000) if job == "batch_decode" else rows
    if job == "pairs":
        return function, [
            ([text[:80] for text in b], [text[80:] or "." for text in b]) for b in batches(documents, 1000)
        ]
    if job == "short":
        return function, lines(documents)
    return function, batches(documents, {"bulk": len(documents), "padded": 64}.get(job, 1000))


def floor(function: Any, inputs: list, job: str) -> Timed:
    """Only building the result's lists and tuples, in the interpreter's compiled code, from existing ints."""
    results = list(map(function, inputs))
    if job != "offsets":
        return lambda rows: list(map(list.copy, rows)), results
    columns = [[list(zip(*row, strict=True)) for row in rows] for rows in results]
    return lambda rows: [list(zip(*row, strict=True)) for row in rows], columns


def rows_of(job: str, result: Any, count: int) -> list:
    """One call's result, a row for each of its `count` texts."""
    if job == "bulk":
        ids, bounds = result
        starts = bounds if len(bounds) > count else [0, *np.cumsum(bounds)]
        return [
            ids[int(starts[at]) : int(starts[at + 1])].tolist() for at in range(min(count, COMPARED_ROWS))
        ]
    if job == "padded":
        # Some peers add no special tokens, and so keep a little more of the text.
        return [ids[mask > 0][:100].tolist() for ids, mask in zip(*result, strict=True)]
    if job == "stream":
        return ["".join(filter(None, result))]
    return [result] if job in ("short", "decode") else list(result)


def fingerprint(job: str, row: Any, special_ids: set[int], shift: int) -> int:
    if job in ("bulk", "lists", "short", "padded", "pairs"):
        row = [token_id + shift for token_id in row if token_id not in special_ids][
            : 90 if job == "padded" else None
        ]
    elif job == "offsets":
        row = [tuple(span) for span in row if span[1]]
    elif isinstance(row, str):
        row = row.replace(" ", "")  # Most peers cannot clean up spaces.
    return zlib.crc32(str(row).encode())


def measure(jobs: dict, request: dict) -> dict:
    job = request["job"]
    if job not in jobs and job not in CALLS:
        return {"unsupported": True}
    shift = jobs.get("shift", 0)
    special_ids = {token_id - shift for token_id in request["special_ids"]}
    # One tiny call pays for what an engine puts off until first use. The start-up workloads count that.
    function, inputs = prepare(jobs, job, WARM_UP, special_ids)
    function(inputs[0])
    documents = documents_of(jobs, request["corpus"], request["megabytes"])
    function, inputs = prepare(jobs, job, documents, special_ids)
    if request["floor"]:
        function, inputs = floor(function, inputs, job)
        gc.disable()

    kept_calls = COMPARED_ROWS if job in ("short", "decode", "stream") else 1
    compared, others = inputs[:kept_calls], inputs[kept_calls:]
    # Or a collection that loading has left due would fall into some engines' time, by chance.
    gc.collect()
    start = time.perf_counter()
    results = list(map(function, compared))
    for argument in others:
        function(argument)
    seconds = time.perf_counter() - start

    answer = {
        "seconds": seconds,
        "peak": peak_megabytes(),
        "bytes": sum(len(text.encode()) for text in documents),
    }
    answer["calls"] = sum(map(len, inputs)) if job == "stream" else len(inputs)
    if job not in CALLS and request["corpus"] not in SHAPES:
        rows = [row for result in results for row in rows_of(job, result, len(documents))][:COMPARED_ROWS]
        if rows.count(None) > len(rows) / 4:
            return {"error": f"it returned None for {rows.count(None)} of {len(rows)} rows"}
        answer["fingerprints"] = [fingerprint(job, row, special_ids, shift) for row in rows]
    return answer


def serve(engine: str, preload: str | None) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = importlib.import_module(engine.removesuffix("-1"))
    getattr(module, "AutoTokenizer", None)
    loaded = None
    if preload:
        # If this fails, each job tries again and answers with the error.
        with contextlib.suppress(Exception):
            loaded = LOADERS[engine](preload)
    for line in sys.stdin:
        if child := os.fork():
            if status := os.waitpid(child, 0)[1]:
                print(
                    json.dumps({"error": f"the process ended with status {status}"}), file=answers, flush=True
                )
            continue
        signal.alarm(TIMEOUT_SECONDS)
        request = json.loads(line)
        try:
            answer = measure(loaded or LOADERS[engine](request["folder"]), request)
        except BaseException:  # A panic in Rust is not an Exception.
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)
        os._exit(0)


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
