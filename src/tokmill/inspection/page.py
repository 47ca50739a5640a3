"""Draws tokens as HTML that needs no script and no other file."""

from collections.abc import Sequence
from html import escape

from tokmill.engine.engine import Engine
from tokmill.inspection.labels import Label, labels_of
from tokmill.inspection.tracing import Panel, Step
from tokmill.result import BatchEncoding
from tokmill.wording import counted

NOTEBOOK_ROWS, NOTEBOOK_TOKENS = 8, 256
# Colours are translucent and text keeps the page's colour, so that dark notebooks work too.
_STYLE = """
.tokmill{display:grid;gap:1em 2em;font:14px/1.4 system-ui,sans-serif}
.tokmill.wide{grid-template-columns:repeat(auto-fit,minmax(min(22em,100%),1fr))}
footer.tokmill{margin-top:2em}
.tokmill section{min-width:0}
.tokmill header{padding-bottom:.3em;border-bottom:1px solid #8886;overflow-wrap:anywhere}
.tokmill p{margin:.7em 0 0;font-size:12px;opacity:.75}
.tokmill ol{display:flex;flex-wrap:wrap;gap:4px 3px;margin:.4em 0 0;padding:0;list-style:none}
.tokmill li{margin:0;padding:1px 5px;border:1px solid #0000;border-radius:4px;background:#4a90e240;
 font-family:ui-monospace,monospace;text-align:center;overflow-wrap:anywhere}
.tokmill li:only-child{text-align:left}
.tokmill li:nth-child(even){background:#3cb37140}
.tokmill li small{display:block;font-size:11px;opacity:.75}
.tokmill ol li.special{background:#a064e650;font-weight:bold}
.tokmill ol li.partial{background:#f0b42850;border:1px dashed #b8860b}
.tokmill ol li.unknown{background:#c62828;color:#fff}
"""
_MEANINGS = {
    "special": "added token",
    "partial": "part of a character",
    "unknown": "unknown: this text is lost",
}


def page(panels: Sequence[Panel]) -> str:
    """A whole document, with the panels side by side."""
    key = "".join(f'<li class="{kind}">{meaning}</li>' for kind, meaning in _MEANINGS.items())
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Tokens</title>
<style>body{{margin:1.5em}}{_STYLE}</style>
<main class="tokmill wide">{"".join(map(_section, panels))}</main>
<footer class="tokmill"><section>
<p>␣ space, ↵ line feed, ⇥ tab, ⟨F0⟩ byte</p><ol>{key}</ol>
</section></footer>
</html>
"""


def notebook_view(result: BatchEncoding, engine: Engine | None) -> str | None:
    """The first tokens of the first rows. None without alignment, or once the ids were changed."""
    ids, encodings = result.get("input_ids"), result.encodings
    if encodings is None or ids is None:
        return None
    rows = ids if len(ids) and getattr(ids[0], "ndim", isinstance(ids[0], list)) else [ids]
    if len(rows) != len(encodings):
        return None
    panels = []
    for number, row in enumerate(rows[:NOTEBOOK_ROWS]):
        encoding = encodings[number]
        if encoding.ids != (row.tolist() if hasattr(row, "tolist") else row):
            return None
        note = counted(len(encoding), "token") + _part(len(encoding), NOTEBOOK_TOKENS)
        labels = labels_of(encoding, engine, limit=NOTEBOOK_TOKENS)
        panels.append(Panel(f"row {number}", note, [Step("", labels)]))
    summary = f"{counted(len(rows), 'row')}{_part(len(rows), NOTEBOOK_ROWS)}. Columns: {', '.join(result)}"
    sections = "".join(map(_section, panels))
    # Jupyter would take text between dollar signs for mathematics.
    classes = "tokmill tex2jax_ignore mathjax_ignore"
    return f'<style>{_STYLE}</style><div class="{classes}">{sections}<p>{escape(summary)}</p></div>'


def _part(count: int, limit: int) -> str:
    return f", the first {limit} shown" if count > limit else ""


def _section(panel: Panel) -> str:
    steps = "".join(
        (f"<p>{escape(step.title)}</p>" if step.title else "")
        + f"<ol>{''.join(map(_item, step.labels))}</ol>"
        for step in panel.steps
    )
    return f"<section><header><b>{escape(panel.title)}</b> · {panel.note}</header>{steps}</section>\n"


def _item(label: Label) -> str:
    kind = f' class="{label.kind}" title="{_MEANINGS[label.kind]}"' if label.kind in _MEANINGS else ""
    id = "" if label.id is None else f"<small>{label.id}</small>"
    return f'<li{kind}><bdi dir="ltr">{escape(label.text)}</bdi>{id}</li>'
