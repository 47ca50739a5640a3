"""The file of results, and what a cell's figures say about its target."""

import json
from math import inf
from pathlib import Path
from typing import NamedTuple

from benchmarks.workloads import FASTEST, PEERS, WORKLOADS, target

# A cell that returns lists also holds at this share of the speed of only building them.
FLOOR_SHARE = 0.8


class Key(NamedTuple):
    workload: str
    model: str
    corpus: str
    size: str


class Verdict(NamedTuple):
    ratio: float
    against: str
    factor: float
    holds: bool


Figures = dict[str, dict]
Results = dict[Key, Figures]


def size_name(megabytes: float) -> str:
    return "whole" if megabytes == inf else f"{megabytes:g} MB" if megabytes else "-"


def read(file: Path) -> Results:
    cells = json.loads(file.read_bytes()) if file.exists() else {}
    return {Key(*key.split("|")): figures for key, figures in cells.items()}


def merge(file: Path, key: Key, figures: Figures) -> Figures:
    """Replaces those engines' figures in the file, and returns all that the cell now has."""
    results = read(file)
    results[key] = results.get(key, {}) | figures
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps({"|".join(key): figures for key, figures in results.items()}))
    partial.replace(file)
    return results[key]


def verdict(key: Key, figures: Figures) -> Verdict | None:
    """None where tokmill or its baseline has no figure."""
    values = {engine: figure["value"] for engine, figure in figures.items() if "value" in figure}
    higher_is_better = WORKLOADS[key.workload].unit == "MB/s"
    speeds = {engine: value if higher_is_better else 1 / value for engine, value in values.items()}
    factor, against = target(key.workload, key.model, values.get("transformers"))
    if against == FASTEST:
        against = max((peer for peer in PEERS if peer in speeds), key=speeds.__getitem__, default=FASTEST)
    if "tokmill" not in speeds or against not in speeds:
        return None
    ratio = speeds["tokmill"] / speeds[against]
    return Verdict(
        ratio, against, factor, ratio >= factor or speeds["tokmill"] >= FLOOR_SHARE * speeds.get("floor", inf)
    )


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def figure_text(figure: dict, with_peak: bool) -> str:
    """As in "57† (98%, 310 MB)": the value, whether only screened, rows that agree, and peak memory."""
    if "error" in figure:
        return "failed"
    notes = [f"{figure['agree']:.0%}"] if figure.get("agree", 1) < 1 else []
    if with_peak and not figure["screened"]:
        notes.append(f"{figure['peak']:,.0f} MB")
    return number(figure["value"]) + "†" * figure["screened"] + (f" ({', '.join(notes)})" if notes else "")


def shows_peak(key: Key) -> bool:
    return key.workload in ("bulk", "start", "command", "truncate")
