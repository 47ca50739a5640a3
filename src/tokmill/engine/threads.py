"""How many threads to use."""

import os
from _thread import _local

_this_thread = _local()


def work_alone(alone: bool) -> None:
    """Says whether this thread's calls do without helpers, because others like it keep the cores busy."""
    _this_thread.alone = alone


def thread_count() -> int:
    """TOKMILL_NUM_THREADS, else one under TOKENIZERS_PARALLELISM=false, else this process's cores."""
    if getattr(_this_thread, "alone", False):
        return 1
    if cap := os.environ.get("TOKMILL_NUM_THREADS", "").strip():
        if not cap.isdecimal() or int(cap) < 1:
            raise ValueError(f"TOKMILL_NUM_THREADS must be a positive whole number, not {cap!r}")
        return int(cap)
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0", "off", "no", "f", "n"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
