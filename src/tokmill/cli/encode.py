"""`tokmill encode`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tokmill.bulk import encode_all
from tokmill.cli.options import DEFAULT_READING, Model, ReadOptions, SpecialTokens, SplitSpecialTokens, load
from tokmill.cli.terminal import write_bytes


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
        whole = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
        ids = tokenizer.encode(
            whole, add_special_tokens=special_tokens, split_special_tokens=split, verbose=False
        )
        write_bytes(f"{ids}\n".encode())
    if texts and not inputs:
        return

    from tokmill.data.flat import json_lines

    plan = tokenizer._plan({"add_special_tokens": special_tokens, "split_special_tokens": split})

    def lines_of(batch: list[bytes]) -> bytes:
        # This is `encode_flat` without NumPy, whose import takes as long as encoding several megabytes.
        encoded = encode_all(plan, batch, 4, tokenizer._seed())
        return json_lines(memoryview(encoded.tokens).cast("I"), memoryview(encoded.starts).cast("q"))

    with reading.open(inputs or [Path("-")]) as documents:
        for _, lines in documents.results(lines_of):
            write_bytes(lines)
