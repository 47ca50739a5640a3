"""Arguments and options that several commands share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tokmill.cli.terminal import report_skipped

if TYPE_CHECKING:
    from tokmill.data.documents import Documents
    from tokmill.tokenizer import Tokenizer

Model = Annotated[str, Parameter(help="A hub name, a folder, a tokenizer file or `byt5`.")]
Paths = Annotated[list[Path], Parameter(help="Files or folders; `-` is standard input.")]
SpecialTokens = Annotated[
    bool, Parameter(negative="--no-special-tokens", help="Add the model's start and end tokens.")
]
SplitSpecialTokens = Annotated[
    bool, Parameter(help="Encode a special token's name, where the text has one, as ordinary text.")
]


@Parameter(name="*", group="Reading documents")
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    field: Annotated[str, Parameter(help="The field or column that holds the text.")] = "text"
    lines: Annotated[bool, Parameter(help="Make each line of a text file a document.")] = False
    encoding: Annotated[str, Parameter(help="The encoding of the files.")] = "utf-8"
    input_format: Annotated[
        Literal["text", "jsonl", "csv", "parquet"] | None,
        Parameter(help="The format of every file, whatever its name."),
    ] = None
    skip_bad_rows: Annotated[bool, Parameter(help="Count and report bad rows instead of stopping.")] = False

    @contextmanager
    def open(self, paths: Iterable[Path]) -> Iterator["Documents"]:
        """Gives the documents, and afterwards reports the rows that were skipped."""
        from tokmill.data.documents import Documents

        documents = Documents(paths, **asdict(self))
        yield documents
        report_skipped(documents.tally.skipped_rows, documents.tally.skipped_examples)


DEFAULT_READING = ReadOptions()


def load(model: str) -> "Tokenizer":
    from tokmill import AutoTokenizer

    return AutoTokenizer.from_pretrained(model)
