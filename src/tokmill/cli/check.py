"""`tokmill check`"""

import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from cyclopts import Parameter

from tokmill.cli.options import DEFAULT_READING, Model, ReadOptions
from tokmill.cli.terminal import printable, progress_bar, write
from tokmill.wording import counted

if TYPE_CHECKING:
    from tokmill.data.documents import Documents
    from tokmill.inspection.checking import Report

WIDEST = 110


def check(
    model: Model,
    /,
    *,
    inputs: Annotated[
        list[Path] | None,
        Parameter(name=["--input", "-i"], help="Measure the text lost on this corpus. May be repeated."),
    ] = None,
    fix: Annotated[Path | None, Parameter(help="Write a clean folder with the same ids here.")] = None,
    json: Annotated[bool, Parameter(help="Print one JSON object instead of text.")] = False,
    reading: ReadOptions = DEFAULT_READING,
) -> int:
    """Summarize a tokenizer and find what is wrong with its files.

    The exit status is 1 where MODEL has a fault: something that breaks or changes results. For example:

        tokmill check ./checkpoint-500
        tokmill check google-t5/t5-small -i corpus.jsonl --json
        tokmill check ./checkpoint-500 --fix ./clean
    """
    from tokmill.errors import LoadError
    from tokmill.inspection import checking
    from tokmill.inspection.subject import Subject

    if fix:
        checking.refuse_occupied(fix)
    try:
        subject = Subject(model)
    except LoadError as error:
        if not json:
            raise
        report = checking.unloadable(model, error)
    else:
        if inputs:
            with reading.open(inputs) as documents:
                report = checking.check(subject, _with_progress(documents))
        else:
            report = checking.check(subject)
        report.fixed = checking.fix(subject, fix) if fix else None
    write(msgspec.json.encode(report).decode() if json else printable("\n".join(_lines(report))))
    return 1 if report.faults else 0


def _with_progress(documents: "Documents") -> Iterator[list[bytes]]:
    from tokmill.data.sources import total_size

    size = total_size(documents.sources)
    with progress_bar() as progress:
        for batch in documents.batches():
            yield batch
            progress(documents.tally.stored_bytes, size)


def _lines(report: "Report") -> Iterator[str]:
    yield report.model
    for name, value in report.summary.items():
        yield _entry(f"  {name.replace('pre_', 'pre-').replace('_', ' '):<18}", _plain(name, value) or "none")
    if corpus := report.corpus:
        yield _entry(f"  {'corpus':<18}", f"{corpus.documents:,} documents, {corpus.tokens:,} tokens")
    yield from _findings(report)
    if report.fixed:
        yield f"\nWrote {report.fixed.model}, with the same ids. What remains there:"
        yield from _findings(report.fixed)


def _plain(name: str, value: Any) -> str:
    from tokmill.inspection.labels import visible

    if name == "special_tokens":
        return ", ".join(
            f"{visible(role.removesuffix('_token'))}={visible(entry['token'])}({entry['id']})"
            for role, entry in value.items()
        )
    if isinstance(value, list):
        return ", ".join(map(visible, value))
    return f"{value:,}" if isinstance(value, int) else value or ""


def _findings(report: "Report") -> Iterator[str]:
    for finding in report.findings:
        yield ""
        yield _entry("FAULT   " if finding.level == "fault" else "remark  ", f"{finding.message}.")
        yield _entry("        Effect: ", f"{finding.consequence}.")
        yield _entry("        Cure:   ", f"{finding.cure}.")
    yield f"\n{counted(report.faults, 'fault')}, {counted(len(report.findings) - report.faults, 'remark')}"


def _entry(heading: str, text: str) -> str:
    width = max(60, min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST))
    indent = " " * len(heading)
    return textwrap.fill(
        text,
        width,
        initial_indent=heading,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
