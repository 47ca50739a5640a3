"""The job that turns a corpus into shards."""

import errno
import operator
import os
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from tokmill import __version__
from tokmill.data.cutting import Cutter
from tokmill.data.manifest import SHARD_FILE, Input, Job, Manifest, Options, ShardFormat
from tokmill.data.output import Output
from tokmill.data.shard_files import WRITERS, id_type
from tokmill.data.sources import InputFormat, PathLike, Source, find_sources, total_size
from tokmill.data.units import Encoder, plan_units, remaining
from tokmill.engine.vocabulary import Vocabulary
from tokmill.errors import DataError

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

SHARD_SIZE = 100_000_000


def write_shards(
    tokenizer: "Tokenizer",
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: ShardFormat = "megatron",
    eos: int | str | None = None,
    bos: bool | int | str | None = None,
    honour_special_tokens: bool = False,
    pack: int | None = None,
    shard_size: int = SHARD_SIZE,
    overwrite: bool = False,
    ray: str | None = None,
    field: str = "text",
    lines: bool = False,
    encoding: str = "utf-8",
    input_format: InputFormat | None = None,
    skip_bad_rows: bool = False,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
    notify: Callable[[str], None] = lambda message: None,
) -> Manifest:
    """Encodes the documents in `paths` into shards in the folder `output`, or resumes doing so.

    Each document ends in `eos`, a token or an id, by default the tokenizer's. `bos` starts it; True means the
    tokenizer's. `pack` joins the documents and cuts them into rows of that length. `shard_size` is in ids.
    `ray` is the address of a running cluster. `progress` gets the input bytes done and in all, and `notify`
    hears when earlier work is reused. The options for reading are those of `Documents`.
    """
    if isinstance(tokenizer, str | os.PathLike):
        raise TypeError(f"expected a tokenizer, such as AutoTokenizer.from_pretrained({tokenizer!r})")
    if format not in WRITERS:
        raise ValueError(f"format must be one of {', '.join(WRITERS)}, not {format!r}")
    vocabulary = Vocabulary(tokenizer.pipeline)
    options = Options(
        field=field,
        lines=lines,
        encoding=encoding,
        input_format=input_format,
        skip_bad_rows=skip_bad_rows,
        format=format,
        bos_id=None if bos is None or bos is False else _special_id(tokenizer, vocabulary, "bos", bos),
        eos_id=_special_id(tokenizer, vocabulary, "eos", True if eos is None else eos),
        honour_special_tokens=bool(honour_special_tokens),
        pack=None if pack is None else _positive("pack", pack),
        shard_size=_positive("shard_size", shard_size),
    )
    sources = [
        # Absolute, so that a run from another working folder, or on another machine, means the same files.
        source if source.size is None else replace(source, path=os.path.abspath(source.path))
        for source in find_sources(paths, leave_out=output)
    ]
    for source in sources:
        place, name = os.path.split(source.path)
        if re.fullmatch(SHARD_FILE, name) and os.path.realpath(place) == os.path.realpath(output):
            raise DataError(f"the shards would replace the input {source.name}; choose another folder")
    job = Job(
        tokmill_version=__version__,
        tokenizer_name=Source(tokenizer.name_or_path, None).name,
        tokenizer_digest=tokenizer.digest,
        dtype=id_type(format, vocabulary.id_bound),
        options=options,
        inputs=[Input.of(source) for source in sources],
    )
    folder = Output(Path(output).absolute(), job, overwrite)
    try:
        with folder.locked():
            if manifest := folder.finished():
                notify("These shards are already there.")
                return manifest
            return _run(Encoder(tokenizer, options, job.dtype), sources, folder, ray, progress, notify)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cause = f"{os.strerror(error.errno)}; make room and run again to resume"
            raise OSError(error.errno, cause, os.fspath(output)) from None
        raise


def _run(
    encoder: Encoder,
    sources: list[Source],
    output: Output,
    ray: str | None,
    progress: Callable[[int, int | None], None],
    notify: Callable[[str], None],
) -> Manifest:
    job, size = output.job, total_size(sources)
    with ExitStack() as stack:
        cutter = stack.enter_context(closing(Cutter(output, output.resume())))
        if cutter.shards:
            notify(f"Resuming after {cutter.shards[-1].name}.")
        work = remaining(plan_units(sources, job.options), cutter.start.place)
        if ray is None:
            blocks = encoder.blocks(work)
        else:
            from tokmill.data.cluster import blocks_on_ray

            blocks = blocks_on_ray(ray, encoder, work, output.work)
        for block in stack.enter_context(closing(blocks)):
            cutter.add(block)
            progress(cutter.tally.stored_bytes, size)
        cutter.finish_shard()
    for source, before in zip(sources, job.inputs, strict=True):
        if Input.of(source) != before:
            raise DataError(f"{source.name} changed during the run; pass --overwrite to start again")
    manifest = Manifest(
        **asdict(job),
        documents=cutter.tally.documents,
        tokens=sum(shard.tokens for shard in cutter.shards),
        sequences=sum(shard.sequences for shard in cutter.shards),
        skipped_rows=cutter.tally.skipped_rows,
        skipped_examples=cutter.tally.skipped_examples,
        shards=cutter.shards,
        leftover=cutter.leftover.tolist(),
    )
    output.stage(manifest)
    output.publish()
    return manifest


def _special_id(tokenizer: "Tokenizer", vocabulary: Vocabulary, role: str, token: bool | int | str) -> int:
    if token is True and (token := getattr(tokenizer, f"{role}_token_id")) is None:
        raise ValueError(f"this tokenizer has no {role} token; name a token or an id with --{role}")
    if token is False:
        raise ValueError(f"{role} must be a token or an id")
    found = vocabulary.id_of(token) if isinstance(token, str) else operator.index(token)
    if found is None or not 0 <= found < vocabulary.id_bound:
        raise ValueError(f"{role}: {token!r} is not in this tokenizer's vocabulary")
    return found


def _positive(name: str, number: int) -> int:
    if isinstance(number, bool | str) or not 0 < operator.index(number) < 1 << 60:
        raise ValueError(f"{name} must be a positive number of ids, not {number!r}")
    return operator.index(number)
