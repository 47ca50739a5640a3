"""`tokmill train`"""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from tokmill.cli.options import DEFAULT_READING, Paths, ReadOptions, load
from tokmill.cli.terminal import progress_bar, write

if TYPE_CHECKING:
    from tokmill.data.documents import Documents


def train(
    paths: Paths,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The folder to save the tokenizer in.")],
    vocab_size: Annotated[int, Parameter(help="How many tokens there are, special ones included.")],
    model: Annotated[Literal["bpe", "unigram", "wordpiece"] | None, Parameter(help="The model type.")] = None,
    like: Annotated[
        str | None, Parameter(help="Keep this model's pipeline, template, special tokens and sentinels.")
    ] = None,
    special_token: Annotated[
        list[str] | None, Parameter(help="A special token; repeat it for more. With --like, an extra one.")
    ] = None,
    sentinels: Annotated[int | None, Parameter(help="End the vocabulary with so many <extra_id_N>.")] = None,
    byte_level: Annotated[
        bool | None, Parameter(negative="--no-byte-level", help="Learn from bytes, not characters.")
    ] = None,
    byte_fallback: Annotated[
        bool | None, Parameter(negative="--no-byte-fallback", help="Spell unknown characters as bytes.")
    ] = None,
    add_bos: Annotated[bool | None, Parameter(help="Start each encoded text with the start token.")] = None,
    add_eos: Annotated[bool | None, Parameter(help="End each encoded text with the end token.")] = None,
    character_coverage: Annotated[
        float | None, Parameter(help="The share of the text that the alphabet must cover.")
    ] = None,
    min_frequency: Annotated[int, Parameter(help="Learn no piece that occurs less often.")] = 1,
    max_piece_length: Annotated[
        int | None, Parameter(help="The longest piece, in characters or bytes.")
    ] = None,
    allow_smaller: Annotated[
        bool, Parameter(help="Accept fewer tokens if the corpus yields no more.")
    ] = False,
    hold_back: Annotated[float, Parameter(help="The share of the text kept for the closing report.")] = 0.01,
    overwrite: Annotated[bool, Parameter(help="Write into a folder that is not empty.")] = False,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Train a new tokenizer.

    For example:

        tokmill train corpus/ -o my-tokenizer --vocab-size 32000 --model bpe
        tokmill train corpus/ -o my-t5 --vocab-size 32100 --like google-t5/t5-small
    """
    from tokmill import training

    if (model is None) == (like is None):
        raise ValueError("give either --model bpe|unigram|wordpiece or --like MODEL")
    design = _given(sentinels=sentinels, byte_level=byte_level, add_bos_token=add_bos, add_eos_token=add_eos)
    if like and design:
        raise ValueError("--like takes the place of --sentinels, --byte-level, --add-bos and --add-eos")
    if output.exists() and not output.is_dir():
        raise ValueError(f"{output} is a file, and a tokenizer is saved to a folder")
    if output.exists() and any(output.iterdir()) and not overwrite:
        raise ValueError(f"{output} is not empty; choose another folder, or pass --overwrite")
    options = _given(
        vocab_size=vocab_size,
        byte_fallback=byte_fallback,
        character_coverage=character_coverage,
        min_frequency=min_frequency,
        max_piece_length=max_piece_length,
        allow_smaller=allow_smaller,
        hold_back=hold_back,
        show_counting=False,
    )
    with reading.open(paths) as documents, closing(_with_progress(documents)) as texts:
        if model:
            tokenizer = training.train(texts, model, special_tokens=special_token, **design, **options)
        else:
            tokenizer = training.train_like(
                load(str(like)), texts, new_special_tokens=special_token, **options
            )
    tokenizer.save_pretrained(output)
    write(f"{len(tokenizer):,} tokens in {output}")


def _with_progress(documents: "Documents") -> Generator[str, None, None]:
    from tokmill.data.sources import total_size

    size = total_size(documents.sources)
    with progress_bar() as progress:
        for texts in documents.batches():
            yield from map(bytes.decode, texts)
            progress(documents.tally.stored_bytes, size)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
