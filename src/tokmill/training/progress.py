"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Step = TypeVar("Step")


def track(steps: Iterable[Step], description: str, shown: bool, total: int | None = None) -> Iterable[Step]:
    """Passes `steps` on. Shows a bar meanwhile, but only on a terminal or in a notebook."""
    if not (shown and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        return steps
    from rich import console, progress

    return progress.track(steps, description, total, console=console.Console(stderr=True), transient=True)
