"""Rewrites the tables in docs/performance.md and draws its chart, from the file of results."""

import re
from itertools import groupby
from pathlib import Path
from statistics import median

from benchmarks import environments
from benchmarks.models import KINDS
from benchmarks.results import Key, Results, figure_text, number, read, shows_peak, verdict
from benchmarks.workloads import ONE_THREAD, PEERS, TENTH, WORKLOADS

COLUMNS = ("tokmill", "floor", ONE_THREAD, TENTH, *PEERS)


def write(file: Path, page: Path) -> None:
    found = read(file)
    if not found:
        raise SystemExit(f"{file} has no results; run `python -m benchmarks` first")
    order = [*WORKLOADS, *KINDS]
    keys = sorted(found, key=lambda key: (order.index(key.workload), order.index(key.model)))
    sections = {
        title: {key: found[key] for key in group}
        for title, group in groupby(keys, lambda key: WORKLOADS[key.workload].title)
    }
    chart = page.with_suffix(".svg")
    request = {"results": str(file.resolve()), "chart": str(chart.resolve())}
    drawn = environments.run("peers", "benchmarks.chart", request)
    blocks = {
        "summary": f"![Bulk encoding speed by model and text]({chart.name})\n\n" * drawn
        + _summary(sections, found),
        "grid": "\n\n".join(_section(title, cells) for title, cells in sections.items()),
    }
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
        before, _, after = re.split(f"{start}|{end}", text)
        text = f"{before}{start}\n{block}\n{end}{after}"
    page.write_text(text, encoding="utf-8")


def _table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _summary(sections: dict[str, Results], found: Results) -> str:
    rows = [["Workload", "Cells on target", "Median ratio", "Lowest ratio"]]
    for title, cells in sections.items():
        verdicts = {key: judged for key, figures in cells.items() if (judged := verdict(key, figures))}
        failed = sum("error" in figures.get("tokmill", ()) for figures in cells.values())
        if verdicts:
            worst = min(verdicts, key=lambda key: verdicts[key].ratio)
            held = f"{sum(judged.holds for judged in verdicts.values())} of {len(verdicts) + failed}"
            middle = median(judged.ratio for judged in verdicts.values())
            lowest = f"{number(verdicts[worst].ratio)}× ({', '.join(_names(worst, cells))})"
            rows.append([title, held, f"{number(middle)}×", lowest])
    machines = sorted({figure["machine"] for figures in found.values() for figure in figures.values()})
    mixed = sum(len({figure["run"] for figure in figures.values()}) > 1 for figures in found.values())
    caveat = f" {mixed} cells combine figures from different runs." if mixed else ""
    return f"{_table(rows)}\n\nMeasured on {'; '.join(machines)}.{caveat}"


def _names(key: Key, cells: Results) -> list[str]:
    """The cell's name, as far as it differs from the others in its table."""
    return [part for at, part in enumerate(key) if at == 1 or len({other[at] for other in cells}) > 1]


def _section(title: str, cells: Results) -> str:
    engines = [engine for engine in COLUMNS if any(engine in figures for figures in cells.values())]
    rows = [["Cell", "Ratio", "Target", *engines]]
    for key, figures in cells.items():
        judged, ratio, goal = verdict(key, figures), "", ""
        if judged:
            ratio = f"{number(judged.ratio)}×" if judged.holds else f"**{number(judged.ratio)}×**"
            goal = f"{number(judged.factor)}× {judged.against}"
        values = [
            figure_text(figures[engine], shows_peak(key)) if engine in figures else "" for engine in engines
        ]
        rows.append([", ".join(_names(key, cells)), ratio, goal, *values])
    heading = re.sub("`(.*?)`", r"<code>\1</code>", title)
    unit = WORKLOADS[next(iter(cells)).workload].unit
    return f"<details>\n<summary>{heading} ({unit})</summary>\n\n{_table(rows)}\n\n</details>"
