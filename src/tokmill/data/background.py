"""Overlaps the stages of a job: reading, encoding and writing each release the GIL."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from operator import itemgetter
from queue import SimpleQueue
from typing import Any, TypeVar

from tokmill.engine.threads import thread_count, work_alone

LEAD_BYTES = 6 << 20
# The thread may be waiting on a pipe that stays open.
JOIN_SECONDS = 0.5

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    items: Iterator[Item], size_of: Callable[[Item], int], most_lead: int = LEAD_BYTES
) -> Generator[Item, None, None]:
    """Yields the same items and raises the same errors, but makes them early, on another thread.

    That thread rests while a few megabytes are unused, so huge documents do not pile up.
    """
    if thread_count() == 1:
        yield from items
        return
    made: SimpleQueue[tuple[Any, int, BaseException | None]] = SimpleQueue()
    used: SimpleQueue[int] = SimpleQueue()
    stopped = threading.Event()

    def make() -> None:
        lead = 0
        try:
            while not stopped.is_set():
                if lead >= most_lead:
                    lead -= used.get()
                    continue
                item = next(items)
                # Even empty items must not run far ahead.
                size = max(size_of(item), LEAD_BYTES // 8)
                lead += size
                made.put((item, size, None))
                del item
        except BaseException as error:
            made.put((None, 0, error))

    thread = threading.Thread(target=make, name="tokmill-ahead", daemon=True)
    thread.start()
    try:
        while True:
            item, size, error = made.get()
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            yield item
            del item
            used.put(size)
    finally:
        stopped.set()
        used.put(0)
        # The garbage collector may close this generator from any thread.
        if thread is not threading.current_thread():
            thread.join(JOIN_SECONDS)


def shared_out(
    job: Callable[[Item], Result], items: Iterator[Item], size_of: Callable[[Item], int]
) -> Generator[Result, None, None]:
    """Yields the job's result for each item, in order.

    Each core takes whole items, so none waits for another to finish its part of one. Only an item that is
    too large to have company uses the engine's own threads.
    """
    threads = thread_count()
    if threads == 1:
        yield from map(job, items)
        return

    def run(item: Item, size: int) -> Result:
        work_alone(size < LEAD_BYTES)
        return job(item)

    def start(item: Item) -> tuple[Future[Result], int]:
        size = size_of(item)
        return pool.submit(run, item, size), size

    with ThreadPoolExecutor(threads, "tokmill-job") as pool:
        try:
            with closing(ahead(map(start, items), itemgetter(1), threads * LEAD_BYTES)) as started:
                for future, _ in started:
                    yield future.result()
                    del future
        finally:
            pool.shutdown(cancel_futures=True)
