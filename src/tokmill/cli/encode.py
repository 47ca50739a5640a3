"""`tokmill encode`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tokmill.cli.options import DEFAULT_READING, Model, ReadOptions, SpecialTokens, SplitSpecialTokens, load
from tokmill.cli.terminal import write, write_bytes


def encode(
    model: Model,
    texts: Annotated[list[str] | None, Parameter(help="Texts to encode.")] = None,
    /,
    *,
    inputs: Annotated[
        list[Path] | None,
        Parameter(name=["--input", "-i"], help="A file or folder; `-` is standard input. May be repeated."),
    ] = None,
    special_tokens: SpecialTokens = True,
    split_special_tokens: SplitSpecialTokens = False,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Print a JSON array of ids for each text or document, one a line.

    With no text and no `-i`, standard input is read. For example:

        tokmill encode byt5 "Hello" "world"
        tokmill encode google-t5/t5-small -i corpus.jsonl.gz > ids.jsonl
        cat sentences.txt | tokmill encode openai-community/gpt2 --lines
    """
    tokenizer = load(model)
    split = split_special_tokens or tokenizer.split_special_tokens
    for text in texts or ():
        # Under an ASCII locale, Python hands over the bytes of UTF-8 as surrogates.
        text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
        write(str(tokenizer.encode(text, add_special_tokens=special_tokens, split_special_tokens=split)))
    if texts and not inputs:
        return

    from tokmill.data.background import ahead
    from tokmill.data.flat import json_lines

    encode_flat = partial(
        tokenizer.encode_flat, add_special_tokens=special_tokens, split_special_tokens=split, dtype="uint32"
    )
    with reading.open(inputs or [Path("-")]) as documents:
        for ids, starts in ahead(map(encode_flat, documents.batches()), lambda flat: flat.ids.nbytes):
            write_bytes(json_lines(ids, starts))
