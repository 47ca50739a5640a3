"""The output folder of a job, which may be killed between any two steps.

Shards are written in a hidden folder inside it, each followed by a receipt that says where the next one
starts. When all are done they are moved up, and the manifest last. Until then, older output is untouched.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from tokmill.data.documents import Tally
from tokmill.data.manifest import MANIFEST, SHARD_FILE, Job, Manifest, Shard, read_manifest, what_changed
from tokmill.data.units import Place
from tokmill.errors import DataError

WORK = ".unfinished"
JOB = "job.json"
LOCK = "lock"
ADVICE = "choose another folder, or pass --overwrite to replace them"

Record = TypeVar("Record")


class Cursor(Struct, frozen=True):
    """A place in the stream of ids: a block, an offset in it, and the tally of the blocks before it."""

    place: Place = Place()
    offset: int = 0
    tally: Tally = msgspec.field(default_factory=Tally)


class Receipt(Struct, frozen=True):
    shard: Shard
    next: Cursor


class Output:
    def __init__(self, folder: Path, job: Job, overwrite: bool) -> None:
        self.folder, self.work, self.job, self.overwrite = folder, folder / WORK, job, overwrite

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.work.mkdir(parents=True, exist_ok=True)
        with open(self.work / LOCK, "wb") as lock:
            if sys.platform != "win32":
                import fcntl

                # Some cluster file systems have no locks.
                with suppress(OSError):
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        raise DataError(f"{self.folder}: another run is writing shards there") from None
            try:
                yield
            finally:
                if os.listdir(self.work) == [LOCK]:
                    shutil.rmtree(self.work, ignore_errors=True)

    def finished(self) -> Manifest | None:
        """Gives the manifest if this job's shards are all there. Raises if other output is in the way."""
        if (self.work / MANIFEST).exists():
            # A run was killed while it moved its shards up.
            self.publish()
        if not (self.folder / MANIFEST).exists():
            if (stray := self._shard_files()) and not self.overwrite:
                raise DataError(f"{self.folder} has shards with no manifest, such as {stray[0]}; {ADVICE}")
            return None
        # Read even when overwriting: a manifest.json of some other program is not ours to replace.
        manifest = read_manifest(self.folder)
        if self.overwrite:
            return None
        if change := what_changed(manifest, self.job):
            raise DataError(f"{self.folder} already has shards, and {change}; {ADVICE}")
        if not all(shard.is_whole(self.folder) for shard in manifest.shards):
            return None
        if not (self.work / JOB).exists():
            self._clear(keep=set())
        return manifest

    def resume(self) -> list[Receipt]:
        """Keeps the leading shards that an earlier run of this job finished, and removes all else."""
        receipts: list[Receipt] = []
        if begun := self._read(JOB, Job):
            while (receipt := self._read(f"{len(receipts)}.json", Receipt)) and receipt.shard.is_whole(
                self.work
            ):
                receipts.append(receipt)
            if receipts and (change := what_changed(begun, self.job)):
                if not self.overwrite:
                    raise DataError(
                        f"{self.folder} has the shards of an unfinished run, but {change}; {ADVICE}"
                    )
                receipts = []
        keep = {name for receipt in receipts for name in receipt.shard.files}
        self._clear(keep | {f"{number}.json" for number in range(len(receipts))} | ({JOB} if keep else set()))
        self._write(JOB, self.job)
        return receipts

    def record(self, number: int, receipt: Receipt) -> None:
        self._write(f"{number}.json", receipt)

    def stage(self, manifest: Manifest) -> None:
        self._write(MANIFEST, manifest)

    def publish(self) -> None:
        """Moves the staged shards into place. It can be repeated from any point."""
        names = {name for shard in read_manifest(self.work).shards for name in shard.files}
        (self.folder / MANIFEST).unlink(missing_ok=True)
        for name in set(self._shard_files()) - names:
            (self.folder / name).unlink()
        for name in names:
            with suppress(FileNotFoundError):
                os.replace(self.work / name, self.folder / name)
        (self.work / JOB).unlink(missing_ok=True)
        os.replace(self.work / MANIFEST, self.folder / MANIFEST)
        self._clear(keep=set())

    def _shard_files(self) -> list[str]:
        return sorted(name for name in os.listdir(self.folder) if re.fullmatch(SHARD_FILE, name))

    def _clear(self, keep: set[str]) -> None:
        # The job goes first: without it, no receipt counts.
        for name in sorted(set(os.listdir(self.work)) - keep - {LOCK}, key=lambda name: name != JOB):
            (self.work / name).unlink(missing_ok=True)

    def _read(self, name: str, kind: type[Record]) -> Record | None:
        try:
            return msgspec.json.decode((self.work / name).read_bytes(), type=kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def _write(self, name: str, record: Struct) -> None:
        partial = self.work / f"{name}.partial"
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
        os.replace(partial, self.work / name)
