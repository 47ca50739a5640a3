"""The grid: what is timed, on what, against whom, and how fast tokmill must be."""

from math import inf
from typing import NamedTuple

from benchmarks.calls import CALLS
from benchmarks.engines import LOADERS
from benchmarks.models import KINDS

PEERS = tuple(engine for engine in LOADERS if engine != "tokmill")
# These two are tokmill itself, as a yardstick.
ONE_THREAD, TENTH = "one-thread", "tenth"
FASTEST = "fastest peer"


class Workload(NamedTuple):
    title: str
    # A key of an engine's jobs or of CALLS, or a task of program.py.
    job: str
    unit: str = "MB/s"
    # tokmill must be `factor` times as good as `baseline`. `target` has the exceptions.
    factor: float = 2
    baseline: str = FASTEST
    peers: tuple[str, ...] = PEERS
    models: tuple[str, ...] = tuple(KINDS)
    corpora: tuple[str, ...] = ("prose", "code", "world")
    megabytes: tuple[float, ...] = (1,)
    # Whether the cost of building the Python result is measured beside it.
    has_floor: bool = False


PROGRAMS = ("first_id", "first_text", "command")
_FEW = ("t5-small", "roberta")
_START = {"unit": "ms", "factor": 1, "baseline": "tokenizers-1", "corpora": ("-",), "megabytes": (0,)}
_CALL = Workload("", "", "µs", 3, "transformers", ("transformers",), _FEW, ("prose",), (0.1,))
_SPECIAL_CALLS = {
    "chat": {"models": ("smollm2",)},
    "chat_text": {"models": ("smollm2",)},
    "word_ids": {"models": ("t5-small", "bert")},
    "datasets_map": {"megabytes": (3,), "models": ("t5-small",)},
    "truncate": {"megabytes": (10,), "factor": 100, "models": ("t5-small",)},
    "chunk": {"peers": ()},
    "token_bytes": {"peers": ()},
}

WORKLOADS = {
    "bulk": Workload("All documents to one array", "bulk", megabytes=(1, inf)),
    "lists": Workload("1,000 documents a call, to lists", "lists", megabytes=(1, inf), has_floor=True),
    "short": Workload("One line a call", "short", "µs"),
    "padded": Workload("64 documents a call, cut and padded to 128, as arrays", "padded"),
    "pairs": Workload("1,000 pairs a call, to lists", "pairs", has_floor=True),
    "offsets": Workload(
        "1,000 documents a call, with offsets", "offsets", "MB/s", 15, "transformers", has_floor=True
    ),
    "count": Workload("Counting tokens, 1,000 documents a call", "count"),
    "decode": Workload("Decoding one document a call", "decode"),
    "batch_decode": Workload("Decoding 1,000 documents a call", "batch_decode"),
    "stream": Workload("One step of streamed decoding", "stream", "µs", megabytes=(0.2,)),
    "threads": Workload(
        "Two threads against one, in bulk", "bulk", "MB/s", 1.7, ONE_THREAD, (ONE_THREAD,), megabytes=(inf,)
    )._replace(corpora=("prose",)),
    "start": Workload("Process start to first id", "first_id", **_START),
    "start_text": Workload(
        "Process start to first decoded text", "first_text", peers=("tokenizers-1",), **_START
    ),
    "start_memory": Workload(
        "Peak memory at the first id", "first_id", peers=("tokenizers-1",), **_START
    )._replace(unit="MB"),
    "command": Workload(
        "`tokmill count` on a file, against a script for each peer; start-up included",
        "command",
        models=_FEW,
        corpora=("world",),
        megabytes=(inf,),
    ),
    "scaling": Workload(
        "One odd text of 10 MB against a tenth of it; 15 times the time is the limit",
        "bulk",
        factor=10 / 15,
        baseline=TENTH,
        peers=(TENTH,),
        models=("t5-small", "bert", "roberta", "llama2-style", "byt5"),
        corpora=("word", "one-character", "spaces", "cjk", "emoji", "special-tokens"),
        megabytes=(10,),
    ),
    **{name: _CALL._replace(title="Other calls", job=name, **_SPECIAL_CALLS.get(name, {})) for name in CALLS},
}


def target(name: str, model: str, transformers_value: float | None) -> tuple[float, str]:
    """How many times as good as which baseline tokmill must be."""
    workload = WORKLOADS[name]
    if KINDS[model] == "bytes" and workload.baseline in (FASTEST, "tokenizers-1"):
        # transformers is the only peer that has ByT5.
        return {"bulk": 50, "short": 50, "padded": 50, "decode": 50, "batch_decode": 50, "lists": 20}.get(
            name, 3
        ), "transformers"
    if name == "bulk" and KINDS[model] != "BPE":
        return 3, FASTEST
    if name in CALLS and transformers_value is not None and transformers_value <= 100:
        return 1, "transformers"
    return workload.factor, workload.baseline
