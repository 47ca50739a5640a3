"""Times tokmill beside its peers, by default on the whole grid. docs/performance.md has the method."""

import argparse
import os
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import cache, corpora, environments, report, results
from benchmarks.calls import CALLS
from benchmarks.engines import LOADERS
from benchmarks.models import KINDS
from benchmarks.results import Figures, Key, figure_text, number
from benchmarks.runner import Cell, Workers
from benchmarks.workloads import PROGRAMS, WORKLOADS

ODD_TEXTS = WORKLOADS["scaling"].corpora


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    filters = {
        "models": [*KINDS],
        "corpora": ["prose", "code", "world", "held-back", *ODD_TEXTS],
        "workloads": [*WORKLOADS, "calls"],
        "engines": [*LOADERS],
    }
    for name, choices in filters.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, metavar="NAME", help=", ".join(choices))
    sizes = "megabytes of text, or 'whole' (default: each workload's own)"
    parser.add_argument("--sizes", nargs="+", type=megabytes, metavar="MB", help=sizes)
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of tokmill and its closest peers (default: 3)"
    )
    parser.add_argument(
        "--results", type=Path, default=cache.ROOT / "results.json", help="default: %(default)s"
    )
    page = environments.REPOSITORY / "docs" / "performance.md"
    rewrite = "measure nothing; rewrite the page's tables and chart (default: docs/performance.md)"
    parser.add_argument("--report", nargs="?", type=Path, const=page, metavar="PAGE", help=rewrite)
    return parser.parse_args()


def megabytes(text: str) -> float:
    return float("inf") if text == "whole" else float(text)


def cells_of(model: str, options: argparse.Namespace) -> Iterator[tuple[str, str, float]]:
    for name, workload in WORKLOADS.items():
        wanted = (
            not options.workloads
            or name in options.workloads
            or (name in CALLS and "calls" in options.workloads)
        )
        if not wanted or model not in workload.models:
            continue
        texts, sizes = workload.corpora, workload.megabytes
        if options.corpora and texts != ("-",):
            texts = [corpus for corpus in options.corpora if (corpus in ODD_TEXTS) == (name == "scaling")]
        if options.sizes and workload.job not in PROGRAMS:
            # These would take too long on more text than their own.
            limit = max(sizes) if name in CALLS or name == "scaling" else float("inf")
            sizes = sorted({min(size, limit) for size in options.sizes})
        yield from ((name, corpus, size) for corpus in texts for size in sizes)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(
        (line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine()
    )
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, with Python {platform.python_version()}"


def show(key: Key, figures: Figures) -> None:
    judged, outcome = results.verdict(key, figures), ""
    if judged:
        outcome = f"{number(judged.ratio):>6}x {judged.against:13} target {number(judged.factor):>4}x "
        outcome += "ok" if judged.holds else "MISS"
    engines = [engine for engine in report.COLUMNS if engine in figures]
    values = ", ".join(
        f"{engine} {figure_text(figures[engine], results.shows_peak(key))}" for engine in engines
    )
    unit = WORKLOADS[key.workload].unit
    print(
        f"{key.workload:19} {key.model:12} {key.corpus:9} {key.size:6} {outcome:39} {unit}: {values}",
        flush=True,
    )
    for engine in engines:
        if error := figures[engine].get("error"):
            causes = re.findall(r"^\S*(?:Error|Exception): .*", error, re.MULTILINE)
            print(f"    {engine}: {causes[-1] if causes and engine != 'tokmill' else error}")


def main() -> None:
    options = parse_options()
    if options.report:
        return report.write(options.results, options.report)
    # Some peers size their pools by the cores that they see.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    environments.compile_own_code()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    stamp = {"run": time.strftime("%Y-%m-%dT%H:%M:%S"), "machine": machine()}
    workers, verdicts, failures, start = Workers(), [], 0, time.monotonic()
    for model in options.models or KINDS:
        try:
            for name, corpus, size in cells_of(model, options):
                if corpus in corpora.SOURCES:
                    corpora.path(corpus)
                measured = Cell(name, model, corpus, size, workers).measure(
                    options.engines or [*LOADERS], options.repeats
                )
                key = Key(name, model, corpus, results.size_name(size))
                figures = results.merge(
                    options.results, key, {e: figure | stamp for e, figure in measured.items()}
                )
                show(key, figures)
                verdicts += filter(None, [results.verdict(key, figures)])
                failures += "error" in measured.get("tokmill", ())
        finally:
            workers.stop()
    held, seconds = sum(judged.holds for judged in verdicts), time.monotonic() - start
    print(f"{held} of {len(verdicts)} cells on target, in {seconds:.0f} s. Results are in {options.results}")
    raise SystemExit(f"tokmill failed in {failures} cells" if failures else 0)


if __name__ == "__main__":
    main()
