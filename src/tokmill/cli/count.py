"""`tokmill count`"""

from itertools import islice
from typing import Annotated

import msgspec
from cyclopts import Parameter

from tokmill.cli.options import (
    DEFAULT_READING,
    Model,
    Paths,
    ReadOptions,
    SpecialTokens,
    SplitSpecialTokens,
    load,
)
from tokmill.cli.terminal import printable, progress_bar, write


class FileCount(msgspec.Struct):
    path: str
    tokens: int = 0
    documents: int = 0


def count(
    model: Model,
    paths: Paths,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object instead of a table.")] = False,
    special_tokens: SpecialTokens = True,
    split_special_tokens: SplitSpecialTokens = False,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Count tokens and documents, for each file and in all.

    For example:

        tokmill count google-t5/t5-small notes.txt corpus/
        tokmill count byt5 reviews.csv --field review --json
    """
    from tokmill.data.sources import total_size

    tokenizer = load(model)
    split = split_special_tokens or tokenizer.split_special_tokens

    def counts_of(texts: list[bytes]) -> list[int]:
        return tokenizer.count(texts, add_special_tokens=special_tokens, split_special_tokens=split)

    with reading.open(paths) as documents, progress_bar() as progress:
        files = {source: FileCount(source.name) for source in documents.sources}
        size = total_size(documents.sources)
        for group, counted in documents.results(counts_of):
            counts = iter(counted)
            for batch in group:
                files[batch.source].tokens += sum(islice(counts, len(batch.texts)))
                files[batch.source].documents += len(batch.texts)
            progress(documents.tally.stored_bytes, size)
    rows = list(files.values())
    total = FileCount("total", sum(row.tokens for row in rows), documents.tally.documents)
    if json:
        skipped = documents.tally.skipped_rows
        result = {
            "tokens": total.tokens,
            "documents": total.documents,
            "skipped_rows": skipped,
            "files": rows,
        }
        write(msgspec.json.encode(result).decode())
        return
    width = max(len(str(total.tokens)), len("tokens"))
    write(f"{'tokens':>{width}}  documents  file")
    for row in [*rows, total]:
        write(f"{row.tokens:>{width}}  {row.documents:>9}  {printable(row.path)}")
