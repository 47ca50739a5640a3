"""What the commands print: results on standard output, all else on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tokmill.wording import counted

CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
SECONDS_BEFORE_BAR = 0.2
SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """Spells out control characters, so that a file's name or content cannot steer the terminal."""
    return re.sub(CONTROLS, lambda match: ascii(match[0])[1:-1], text)


def write(text: str) -> None:
    """Prints a line of results, as UTF-8 in every locale. Only a terminal gets it made printable."""
    shown = printable(text) if sys.stdout.isatty() else text
    write_bytes(shown.encode(errors="backslashreplace") + b"\n")


def write_bytes(content: bytes) -> None:
    # Under PYTHONUNBUFFERED, a write may take only a part.
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    if sys.stdout.isatty():
        sys.stdout.flush()


def report(message: str) -> None:
    print(printable(message), file=sys.stderr)


def report_skipped(count: int, examples: tuple[str, ...]) -> None:
    if count:
        more = [f"and {count - len(examples):,} more"] if count > len(examples) else []
        report("\n  ".join([f"Skipped {counted(count, 'bad row')}:", *examples, *more]))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function that takes the bytes done and in all. A short job never pays for importing rich."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    started = time.monotonic()
    bar = None

    def update(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - started < SECONDS_BEFORE_BAR:
                return
            from rich import console, progress

            bar = progress.Progress(
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.DownloadColumn(),
                progress.TransferSpeedColumn(),
                progress.TimeRemainingColumn(),
                "left",
                console=console.Console(stderr=True),
                refresh_per_second=4,
                redirect_stdout=False,
            )
            bar.add_task("", total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)

    try:
        yield update
    finally:
        if bar:
            bar.stop()


def _progress_lines() -> Callable[[int, int | None], None]:
    """A log file gets a line now and then."""
    last: tuple[float, int] | None = None

    def update(done: int, total: int | None) -> None:
        nonlocal last
        now = time.monotonic()
        since, before = last = last or (now, done)
        if now - since > SECONDS_BETWEEN_LINES and done > before:
            speed = (done - before) / (now - since)
            left = f", {done / total:.0%}, {(total - done) / speed / 60:.1f} minutes left" if total else ""
            report(f"{done / 1e6:,.0f} MB read, {speed / 1e6:,.0f} MB/s{left}")
            last = now, done

    return update
