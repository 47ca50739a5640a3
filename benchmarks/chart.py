"""Draws bulk speed by model and text. Runs in the peers' environment, which has matplotlib."""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

from benchmarks.models import KINDS
from benchmarks.results import Key, Results, number, read, verdict

PANELS = {"prose": "Prose", "code": "Code", "world": "Many languages"}
OURS, THEIRS, INK, FAINT = "#0969da", "#afb8c1", "#1f2328", "#59636e"


def draw(results: Results, chart: Path) -> bool:
    """Returns whether there was anything to draw."""
    cells = {
        key: judged for key in results if key.workload == "bulk" and (judged := verdict(key, results[key]))
    }
    size = "whole" if any(key.size == "whole" for key in cells) else "1 MB"
    cells = {key: judged for key, judged in cells.items() if key.size == size and key.corpus in PANELS}
    # ByT5 has no fast peer, and its bars would dwarf the others.
    cells = {key: judged for key, judged in cells.items() if KINDS[key.model] != "bytes"}
    if not cells:
        return False
    models = [model for model in KINDS if any(key.model == model for key in cells)]
    longest = max(
        results[key][engine]["value"] for key in cells for engine in ("tokmill", cells[key].against)
    )

    pyplot.rcParams.update({"font.size": 9, "text.color": INK, "svg.hashsalt": "tokmill"})
    figure, panels = pyplot.subplots(
        1, 3, sharey=True, figsize=(10, 1.1 + 0.45 * len(models)), layout="constrained"
    )
    title = "Documents to ids in MB/s, on two cores: tokmill (blue) and the fastest other tokenizer (grey)"
    figure.suptitle(title, x=0.01, ha="left", fontsize=11)
    for panel, (corpus, heading) in zip(panels, PANELS.items(), strict=True):
        panel.set_title(heading, loc="left", fontweight="bold", fontsize=10)
        panel.set(xlim=(0, longest * 1.4), ylim=(len(models) - 0.5, -0.5), xticks=[])
        panel.set_yticks(range(len(models)), models)
        panel.tick_params(length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.spines["left"].set_color(THEIRS)
        for row, model in enumerate(models):
            if judged := cells.get(key := Key("bulk", model, corpus, size)):
                ours, theirs = (results[key][engine]["value"] for engine in ("tokmill", judged.against))
                bar = panel.barh(row - 0.19, ours, 0.36, color=OURS)
                panel.bar_label(bar, [f"{number(ours)}  ({number(judged.ratio)}×)"], padding=3, fontsize=8)
                bar = panel.barh(row + 0.19, theirs, 0.36, color=THEIRS)
                panel.bar_label(
                    bar, [f"{number(theirs)}  {judged.against}"], padding=3, fontsize=8, color=FAINT
                )
    figure.savefig(chart, metadata={"Date": None, "Creator": None})
    return True


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    print(json.dumps(draw(read(Path(request["results"])), Path(request["chart"]))))
