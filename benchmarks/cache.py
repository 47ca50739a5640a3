"""The folder that keeps corpora, models and environments between runs."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(os.environ.get("TOKMILL_BENCHMARK_CACHE") or Path.home() / ".cache" / "tokmill-benchmarks")


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The file or folder `name`, which `build` writes on first use. An interrupted build leaves nothing."""
    target = ROOT / name
    if not target.exists():
        print(f"preparing {target}", file=sys.stderr)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            build(Path(scratch, target.name))
            Path(scratch, target.name).rename(target)
    return target
