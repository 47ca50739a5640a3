"""`tokmill decode`"""

import codecs
import sys
from typing import Annotated

import msgspec
from cyclopts import Parameter

from tokmill.cli.options import Model, load
from tokmill.cli.terminal import write
from tokmill.data.flat import ids_of_line

IDS = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(gt=-(1 << 31), lt=1 << 31)]])


def decode(
    model: Model,
    ids: Annotated[
        list[str] | None, Parameter(help="The ids of one text.", allow_leading_hyphen=True)
    ] = None,
    /,
    *,
    skip_special_tokens: Annotated[bool, Parameter(help="Leave out tokens such as the end token.")] = False,
    json: Annotated[bool, Parameter(help="Print each text as a JSON string, so on one line.")] = False,
) -> None:
    """Print the text of some ids.

    With no ids, each line of standard input is a JSON array of them. For example:

        tokmill decode byt5 75 108
        tokmill encode byt5 "Hello" | tokmill decode byt5 --skip-special-tokens
    """
    tokenizer = load(model)
    for number, line in enumerate([" ".join(ids).encode(errors="replace")] if ids else sys.stdin.buffer, 1):
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                text = tokenizer.decode(
                    ids_of_line(line) or parse_ids(line), skip_special_tokens=skip_special_tokens
                )
            except ValueError as error:
                raise ValueError(error if ids else f"standard input, line {number}: {error}") from None
            write(msgspec.json.encode(text).decode() if json else text)


def parse_ids(line: bytes) -> list[int]:
    """Takes `[1, 2]`, and also `1 2` and `1,2` as people type them."""
    try:
        array = line if line.startswith(b"[") else b"[%b]" % b",".join(line.replace(b",", b" ").split())
        return IDS.decode(array)
    except msgspec.DecodeError:
        start = line[:60].decode(errors="replace")
        raise ValueError(f"expected ids, such as [75, 108], but found {start!r}") from None
