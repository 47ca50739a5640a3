"""`tokmill show`"""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tokmill.cli.options import SpecialTokens, SplitSpecialTokens, load
from tokmill.cli.terminal import report, write_bytes

# More than anyone reads, and drawing takes far longer than encoding.
TEXT_LIMIT = 100_000


def show(
    models: Annotated[list[str], Parameter(help="Hub names, folders, tokenizer files or `byt5`.")],
    /,
    *,
    text: Annotated[
        str | None,
        Parameter(name=["--text", "-t"], allow_leading_hyphen=True, help="By default, standard input."),
    ] = None,
    stages: Annotated[bool, Parameter(help="Show the text after each step of the pipeline.")] = False,
    html: Annotated[
        Path | None, Parameter(help="Write one self-contained page to this file instead.")
    ] = None,
    overwrite: Annotated[bool, Parameter(help="Replace that file if it exists.")] = False,
    special_tokens: SpecialTokens = True,
    split_special_tokens: SplitSpecialTokens = False,
) -> None:
    """Show a text's tokens and their ids, for one model or several side by side.

    For example:

        tokmill show google-t5/t5-small openai-community/gpt2 --text "Hello, wörld"
        tokmill show google-bert/bert-base-uncased --text "Déjà vu" --stages
        tokmill show byt5 ./my-model --html tokens.html < sample.txt
    """
    from tokmill.inspection.tracing import trace

    if html and html.exists() and not overwrite:
        raise FileExistsError(f"{html} exists; choose another name, or pass --overwrite to replace it")
    text = _checked_text(text)
    panels = []
    for tokenizer in map(load, models):
        tokenizer.split_special_tokens |= split_special_tokens
        panels.append(trace(tokenizer, text, stages, special_tokens))
    if html:
        from tokmill.inspection.page import page

        _write_whole(html, page(panels).encode())
        report(f"Wrote {html}")
        return

    from rich.console import Console

    from tokmill.inspection.screen import draw

    console = Console()
    with console.capture() as drawn:
        console.print(draw(panels, console.width), soft_wrap=True)
    write_bytes(drawn.get().encode())


def _checked_text(given: str | None) -> str:
    if given is None and sys.stdin.isatty():
        raise ValueError("give a text with --text, or on standard input")
    # Under an ASCII locale, Python hands over the bytes of UTF-8 as surrogates.
    data = sys.stdin.buffer.read(TEXT_LIMIT + 1) if given is None else given.encode(errors="surrogateescape")
    if len(data) > TEXT_LIMIT:
        raise ValueError(f"the text has more than {TEXT_LIMIT:,} bytes; show a part of it")
    try:
        return data.decode("utf-8-sig" if given is None else "utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(f"the text is not valid UTF-8 at byte {error.start}") from None


def _write_whole(path: Path, content: bytes) -> None:
    import tempfile

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(content)
        draft.replace(path)
