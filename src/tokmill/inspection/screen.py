"""Draws tokens in a terminal, each above its id. Without colour, a space still divides them."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.text import Text

from tokmill.inspection.labels import Label
from tokmill.inspection.tracing import Panel

NARROWEST_PANEL = 36
GAP = " │ "
_PLAIN_STYLES = ("color(16) on color(153)", "color(16) on color(151)")
_STYLES = {
    "special": "bold color(16) on color(183)",
    "partial": "color(16) on color(222)",
    "unknown": "bold color(231) on color(160)",
}


def draw(panels: Sequence[Panel], width: int) -> Text:
    """Puts as many panels side by side as the width allows."""
    across = max(1, min(len(panels), (width + len(GAP)) // (NARROWEST_PANEL + len(GAP))))
    width = max(2, (width + len(GAP)) // across - len(GAP))
    lines = []
    for first in range(0, len(panels), across):
        columns = [_panel_lines(panel, width) for panel in panels[first : first + across]]
        for *left, last in zip_longest(*columns, fillvalue=Text()):
            padded = [Text.assemble(cell, " " * (width - cell.cell_len), (GAP, "dim")) for cell in left]
            lines.append(Text.assemble(*padded, last))
        lines.append(Text())
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines[:-1])


def _panel_lines(panel: Panel, width: int) -> Iterator[Text]:
    yield from (Text(part, "bold") for part in chop_cells(panel.title, width))
    yield from (Text(part, "dim") for part in chop_cells(panel.note, width))
    for step in panel.steps:
        if step.title:
            yield Text()
            yield from (Text(part, "italic") for part in chop_cells(step.title, width))
        yield from _label_lines(step.labels, width)


def _label_lines(labels: Sequence[Label], width: int) -> Iterator[Text]:
    texts, ids, used = Text(), Text(), 0
    for place, label in enumerate(labels):
        style = _STYLES.get(label.kind, _PLAIN_STYLES[place % 2])
        id = "" if label.id is None else str(label.id)
        # A label that is wider than the panel goes on in the next line.
        for part in chop_cells(label.text, width) or [""]:
            size = max(cell_len(part), len(id))
            if used and used + 1 + size > width:
                yield from (texts, ids) if ids.plain.strip() else (texts,)
                texts, ids, used = Text(), Text(), 0
            gap = " " * (used > 0)
            texts.append(gap).append(part + " " * (size - cell_len(part)), style)
            ids.append(gap + id.ljust(size), "dim")
            used, id = used + len(gap) + size, ""
    yield from (texts, ids) if ids.plain.strip() else (texts,)
