"""How many threads to use."""

import os


def thread_count() -> int:
    """TOKMILL_NUM_THREADS, else one under TOKENIZERS_PARALLELISM=false, else this process's cores."""
    if cap := os.environ.get("TOKMILL_NUM_THREADS", "").strip():
        if not cap.isdecimal() or int(cap) < 1:
            raise ValueError(f"TOKMILL_NUM_THREADS must be a positive whole number, not {cap!r}")
        return int(cap)
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("false", "0", "off", "no", "f", "n"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
