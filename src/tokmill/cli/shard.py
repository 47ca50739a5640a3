"""`tokmill shard`"""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from tokmill.cli.options import DEFAULT_READING, Model, Paths, ReadOptions, load
from tokmill.cli.terminal import progress_bar, report, report_skipped, write
from tokmill.wording import counted

MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def shard(
    model: Model,
    paths: Paths,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", help="The folder for the shards and manifest.json.")],
    format: Annotated[
        Literal["megatron", "bin", "npy", "parquet"], Parameter(help="The format of the shards.")
    ] = "megatron",
    eos: Annotated[
        str | None, Parameter(help="The token or id that ends each document, if not the tokenizer's.")
    ] = None,
    add_bos: Annotated[bool, Parameter(help="Start each document with the tokenizer's start id.")] = False,
    bos: Annotated[str | None, Parameter(help="Start each document with this token or id.")] = None,
    honour_special_tokens: Annotated[
        bool, Parameter(help="Give a special token's id where the text has its name.")
    ] = False,
    pack: Annotated[int | None, Parameter(help="Join the documents and cut rows of this many ids.")] = None,
    shard_size: Annotated[str, Parameter(help="Ids in a shard, such as 500k, 100M or 2G.")] = "100M",
    overwrite: Annotated[bool, Parameter(help="Replace shards that are in the folder.")] = False,
    ray: Annotated[str | None, Parameter(help="HOST:PORT of a running Ray cluster to work on.")] = None,
    reading: ReadOptions = DEFAULT_READING,
) -> None:
    """Encode a corpus into shards for training.

    A run that was stopped resumes when it is run again. For example:

        tokmill shard google-t5/t5-small corpus/ -o shards/
        tokmill shard openai-community/gpt2 web.jsonl.zst -o shards/ --format npy --pack 1024
    """
    from tokmill.data.sharding import write_shards

    with progress_bar() as progress:
        manifest = write_shards(
            load(model),
            paths,
            output,
            format=format,
            eos=token_or_id(eos),
            bos=add_bos if bos is None else token_or_id(bos),
            honour_special_tokens=honour_special_tokens,
            pack=pack,
            shard_size=parse_size(shard_size),
            overwrite=overwrite,
            ray=ray,
            progress=progress,
            notify=report,
            **asdict(reading),
        )
    report_skipped(manifest.skipped_rows, manifest.skipped_examples)
    if manifest.leftover:
        report(f"The last {len(manifest.leftover):,} ids fill no row; manifest.json has them as leftover.")
    shards = counted(len(manifest.shards), "shard")
    write(f"{manifest.documents:,} documents, {manifest.tokens:,} tokens, {shards} in {output}")


def token_or_id(text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() else text


def parse_size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([kmg]?)", text.lower().replace("_", ""))):
        raise ValueError(f"--shard-size takes a number of ids, such as 500k or 100M, not {text!r}")
    return round(float(match[1]) * MULTIPLES[match[2]])
