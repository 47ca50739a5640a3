"""Overlaps the stages of a job: reading, encoding and writing each release the GIL."""

import threading
from collections.abc import Generator, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

from tokmill.engine.threads import thread_count

Item = TypeVar("Item")


def ahead(items: Iterator[Item], depth: int = 2) -> Generator[Item, None, None]:
    """Yields the same items and raises the same errors, but makes up to `depth` early, on another thread."""
    if thread_count() == 1:
        yield from items
        return
    made: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    wanted: SimpleQueue[bool] = SimpleQueue()

    def make() -> None:
        try:
            while wanted.get():
                made.put((next(items), None))
        except BaseException as error:
            made.put((None, error))

    for _ in range(depth):
        wanted.put(True)
    # Never joined, because it may be waiting on a pipe that stays open.
    threading.Thread(target=make, name="tokmill-ahead", daemon=True).start()
    try:
        while True:
            item, error = made.get()
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            wanted.put(True)
            yield item
    finally:
        wanted.put(False)
