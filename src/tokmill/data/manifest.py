"""manifest.json: what a folder of shards was made from, and what it holds."""

import os
import re
from typing import Literal

import msgspec
from msgspec import Struct

from tokmill.data.sources import PathLike, Reading, Source
from tokmill.errors import DataError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHARD_FILE = r"shard-\d{5,}\.(bin|idx|npy|starts|parquet)"

ShardFormat = Literal["megatron", "bin", "npy", "parquet"]
IdType = Literal["uint16", "int32", "uint32"]


class Input(Struct, frozen=True):
    """An input file as it was when the run began. A pipe has no size."""

    path: str
    size: int | None = None
    mtime_ns: int = 0
    # Unlike mtime, no program can set it back, so it also shows an edit that kept the size and the date.
    ctime_ns: int = 0

    @classmethod
    def of(cls, source: Source) -> "Input":
        if source.size is None:
            return cls(source.name)
        status = os.stat(source.path)
        return cls(source.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class Options(Reading, frozen=True, kw_only=True):
    format: ShardFormat
    bos_id: int | None
    eos_id: int
    honour_special_tokens: bool
    pack: int | None
    shard_size: int


class Job(Struct, frozen=True, kw_only=True):
    """All that decides the bytes of the shards."""

    format_version: int = FORMAT_VERSION
    tokmill_version: str
    tokenizer_name: str
    tokenizer_digest: str
    dtype: IdType
    options: Options
    inputs: list[Input]


class Shard(Struct, frozen=True):
    name: str
    # Documents, or rows where they are packed.
    sequences: int
    tokens: int
    # Their sizes in bytes, by name.
    files: dict[str, int]

    def is_whole(self, folder: PathLike) -> bool:
        paths = {os.path.join(folder, name): size for name, size in self.files.items()}
        return all(os.path.isfile(path) and os.path.getsize(path) == size for path, size in paths.items())


class Manifest(Job, frozen=True, kw_only=True):
    documents: int
    tokens: int
    sequences: int
    skipped_rows: int
    skipped_examples: tuple[str, ...]
    shards: list[Shard]
    # The last ids of a packed corpus, too few to fill a row.
    leftover: list[int]


def read_manifest(folder: PathLike) -> Manifest:
    path = os.path.join(folder, MANIFEST)
    with open(path, "rb") as file:
        content = file.read()
    try:
        fields = msgspec.json.decode(content, type=dict)
        if (version := fields.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise ValueError(f"it has format version {version!r}, not {FORMAT_VERSION}; upgrade tokmill")
        manifest = msgspec.convert(fields, Manifest)
        for shard in manifest.shards:
            if not all(re.fullmatch(SHARD_FILE, name) for name in [f"{shard.name}.bin", *shard.files]):
                raise ValueError(f"{shard.name!r} or one of its files is not named as a shard")
    except (ValueError, msgspec.DecodeError) as error:
        raise DataError(f"{path}: not a manifest that tokmill can read: {error}") from None
    return manifest


def what_changed(old: Job, new: Job) -> str | None:
    """Says why the shards of `old` cannot stand for those of `new`."""
    if old.tokenizer_digest != new.tokenizer_digest:
        return f"the tokenizer differs from the one they were made with, {old.tokenizer_name}"
    for name, before in msgspec.structs.asdict(old.options).items():
        now = getattr(new.options, name)
        # Shards that were made without skipping met no bad row, so they are the same with it.
        if before != now and not (name == "skip_bad_rows" and now):
            return f"the option {name} was {before!r} and is now {now!r}"
    if any(file.size is None for file in new.inputs):
        return "input from a pipe cannot be compared with what they were made from"
    if old.inputs != new.inputs:
        return _changed_input(old.inputs, new.inputs)
    if old.tokmill_version != new.tokmill_version and not isinstance(old, Manifest):
        return f"they were begun with tokmill {old.tokmill_version}"
    return None


def _changed_input(old: list[Input], new: list[Input]) -> str:
    before, now = ({file.path: file for file in files} for files in (old, new))
    for path in before | now:
        if before.get(path) != now.get(path):
            change = "is new" if path not in before else "is gone" if path not in now else "has changed"
            return f"the input {path} {change}"
    return "the inputs are in another order"
