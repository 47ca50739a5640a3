"""Cuts the stream of encoded blocks into shards."""

import copy
from contextlib import suppress

import numpy as np

from tokmill.data.output import Cursor, Output, Receipt
from tokmill.data.shard_files import WRITERS, Writer
from tokmill.data.units import Block


class Cutter:
    """Nothing carries over from one shard to the next but a `Cursor`, so a resumed run repeats each write."""

    def __init__(self, output: Output, receipts: list[Receipt]) -> None:
        self.output, self.options = output, output.job.options
        self.shards = [receipt.shard for receipt in receipts]
        self.start = receipts[-1].next if receipts else Cursor()
        self.tally = copy.copy(self.start.tally)
        self.leftover = np.empty(0, output.job.dtype)
        self.writer: Writer | None = None

    def add(self, block: Block) -> None:
        before = copy.copy(self.tally)
        for batch in block.batches:
            self.tally.add(batch, self.options.skip_bad_rows)
        offset = self.start.offset if block.place == self.start.place else 0
        while True:
            pack = self.options.pack
            offset = self._add_rows(block, offset, pack) if pack else self._add_documents(block, offset)
            if offset == len(block.ids):
                return
            self.finish_shard()
            receipt = Receipt(self.shards[-1], Cursor(block.place, offset, before))
            self.output.record(len(self.shards) - 1, receipt)

    def _add_documents(self, block: Block, offset: int) -> int:
        """Writes as many whole documents as fit, and at least one a shard. Returns where it stopped."""
        room = self.options.shard_size - (self.writer.tokens if self.writer else 0)
        first, last = np.searchsorted(block.starts, [offset, offset + max(room, 0)], side="right") - 1
        starts = block.starts[first : max(last, first if self.writer else first + 1) + 1]
        self._write(block.ids[offset : starts[-1]], starts - offset)
        return int(starts[-1])

    def _add_rows(self, block: Block, offset: int, length: int) -> int:
        """Writes as many rows as fit. A row that the block does not fill waits for the next one."""
        room = max(self.options.shard_size // length, 1) * length - (self.writer.tokens if self.writer else 0)
        taken = block.ids[offset : offset + room - len(self.leftover)]
        ids = np.concatenate([self.leftover, taken])
        whole = len(ids) // length * length
        self._write(ids[:whole], np.arange(0, whole + 1, length, dtype=np.int64))
        self.leftover = ids[whole:]
        return offset + len(taken)

    def _write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        if len(ids):
            if not self.writer:
                name = f"shard-{len(self.shards):05}"
                self.writer = WRITERS[self.options.format](str(self.output.work), name, self.output.job)
            self.writer.write(ids, starts)

    def finish_shard(self) -> None:
        if self.writer:
            self.shards.append(self.writer.finish())
            self.writer = None

    def close(self) -> None:
        if self.writer:
            # The error that left a shard open is the one to report.
            with suppress(OSError):
                self.writer.files.close()
