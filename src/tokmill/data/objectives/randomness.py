"""Random streams for objectives that a `DataLoader` copies into its worker processes."""

import hashlib
import multiprocessing
import operator
import os
import sys
from multiprocessing.context import get_spawning_popen
from typing import Any

MAX_WORKERS = 1024


class Keys:
    """Gives each batch a 64-bit key that is the same in every run, but new for each epoch and worker.

    A `DataLoader` starts every epoch with fresh copies of its collator, so a counter in the copy would repeat
    itself. Workers therefore count in shared memory how often one of their number has been started.
    """

    def __init__(self, seed: int) -> None:
        self.seed = operator.index(seed)
        self.starts: Any = multiprocessing.RawArray("q", MAX_WORKERS)
        self.process: int | None = None
        self.epoch = self.calls = 0

    def next(self, content: bytes) -> int:
        """`content` is some of the batch. It keeps apart the ranks of a run, which share the seed."""
        data = sys.modules.get("torch.utils.data")
        worker = data.get_worker_info() if data else None
        if worker and self.process != os.getpid():
            self.starts[worker.id % MAX_WORKERS] += 1
            self.process, self.epoch, self.calls = os.getpid(), self.starts[worker.id % MAX_WORKERS], 0
        self.calls += 1
        place = f"{self.seed} {worker and worker.id} {self.epoch} {self.calls} ".encode()
        return int.from_bytes(hashlib.sha256(place + content).digest()[:8])

    def __getstate__(self) -> dict[str, Any]:
        # Shared memory can be handed only to a process that is being started.
        return vars(self) if get_spawning_popen() else vars(self) | {"starts": list(self.starts)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.starts, list):
            self.starts = multiprocessing.RawArray("q", self.starts)
