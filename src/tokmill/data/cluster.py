"""Runs units of work as tasks on a Ray cluster that shares the job's storage.

A task writes its ids to a file of its own and returns only counts. The driver reads those files in order,
so it cuts the same stream as a local run does. A task that Ray runs again just writes another file.
"""

import logging
import os
import pickle
import socket
import uuid
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from msgspec import Struct

from tokmill import __version__
from tokmill.data.rows import Batch
from tokmill.data.units import Block, Encoder, Place, Unit
from tokmill.errors import DataError

RETRIES = 10
CONNECT_SECONDS = 10
# Enough to keep the workers busy behind a slow unit. It bounds the ids that wait on disk.
UNITS_PER_CPU = 3


class Part(Struct):
    """What a task made: its file, each block's place and batches, and the error that cut it short."""

    path: Path
    blocks: list[tuple[Place, list[Batch]]]
    error: Exception | None = None


def blocks_on_ray(
    address: str, encoder: Encoder, work: Iterable[tuple[Place, Unit]], folder: Path
) -> Generator[Block, None, None]:
    with _joined(address) as ray:
        task = ray.remote(num_cpus=1, max_retries=RETRIES)(encode_unit)
        shared = ray.put(pickle.dumps(encoder))
        # A worker that finds this file sees the driver's storage, not a folder of the same name.
        marker = folder / uuid.uuid4().hex
        marker.touch()
        waiting = (
            task.remote(__version__, shared, first, unit, marker) for first, unit in map(_portable, work)
        )
        running: deque[Any] = deque()
        try:
            while True:
                wanted = UNITS_PER_CPU * max(int(ray.cluster_resources().get("CPU", 0)), 1)
                running.extend(islice(waiting, max(wanted - len(running), 0)))
                if not running:
                    return
                yield from _read_part(ray.get(running.popleft()), encoder)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            raise DataError(f"a Ray task failed: {cause}; run again to resume") from error
        finally:
            for result in running:
                ray.cancel(result)


def _portable(work: tuple[Place, Unit]) -> tuple[Place, Unit]:
    for source in work[1]:
        if source.size is None:
            raise DataError(f"{source.name} is a pipe, which Ray's workers cannot read")
    return work


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    """Joins a running cluster. Given no address or "local", Ray would start one."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if address != "auto" and not (place.hostname and place.port):
        raise ValueError(f"--ray takes HOST:PORT of a running cluster, or auto, not {address!r}")
    try:
        import ray
    except ImportError:
        raise ImportError("--ray needs Ray, in the cluster's version: pip install ray") from None
    if ray.is_initialized():
        if address not in ("auto", joined := ray.get_runtime_context().gcs_address):
            raise ValueError(f"this process has joined the Ray cluster at {joined}, not {address}")
        yield ray
        return
    if address != "auto":
        # Ray itself would keep trying for minutes.
        try:
            socket.create_connection((place.hostname, place.port or 0), CONNECT_SECONDS).close()
        except OSError as error:
            raise ConnectionError(f"no Ray cluster answers at {address}: {error}") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except RuntimeError as error:
        raise ConnectionError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def encode_unit(version: str, encoder: bytes, first: Place, unit: Unit, marker: Path) -> Part:
    """Runs on a worker."""
    if version != __version__:
        raise DataError(f"a worker has tokmill {__version__} and the driver {version}")
    if not marker.exists() or any(os.path.getsize(source.path) != source.size for source in unit):
        raise DataError(f"the worker {socket.gethostname()} does not see the same files as the driver")
    # Ray has reserved one core.
    os.environ["TOKMILL_NUM_THREADS"] = "1"
    part = Part(marker.with_name(f"{uuid.uuid4().hex}.part"), [])
    with open(part.path, "wb") as file:
        try:
            for block in _unpickled(encoder).blocks([(first, unit)]):
                file.write(block.starts.data)
                file.write(block.ids.data)
                part.blocks.append((block.place, block.batches))
        except DataError as error:
            # The driver raises it after the blocks before it, as a local run would.
            part.error = error
    return part


@lru_cache(maxsize=1)
def _unpickled(encoder: bytes) -> Encoder:
    """A worker keeps its tokenizer, and the words that it has learnt, from one task to the next."""
    return pickle.loads(encoder)


def _read_part(part: Part, encoder: Encoder) -> Iterator[Block]:
    with open(part.path, "rb") as file:

        def read(dtype: Any, count: int) -> np.ndarray:
            array = np.empty(count, dtype)
            if file.readinto(array.data) != array.nbytes:
                raise DataError(f"{part.path}: a worker's ids did not all arrive; run again to resume")
            return array

        for place, batches in part.blocks:
            starts = read(np.int64, sum(batch.documents for batch in batches) + 1)
            yield Block(place, read(encoder.dtype, starts[-1]), starts, batches)
    part.path.unlink()
    if part.error:
        raise part.error
