"""Overlaps the stages of a job: reading, encoding and writing each release the GIL."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from operator import itemgetter
from queue import SimpleQueue
from time import monotonic
from typing import Any, TypeVar

from tokmill.engine.threads import thread_count, work_alone

LEAD_BYTES = 6 << 20
# A thread may be waiting on a pipe that stays open, or be deep in a huge document.
JOIN_SECONDS = 0.5

Item = TypeVar("Item")
Result = TypeVar("Result")
# Gets one job's result or its error.
Outcome = SimpleQueue[tuple[Any, BaseException | None]]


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

    thread = _started(make, "tokmill-ahead")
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
        _join(thread)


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

    # Importing concurrent.futures takes as long as encoding a megabyte, and its threads delay a Ctrl-C.
    waiting: SimpleQueue[tuple[Item, int, Outcome] | None] = SimpleQueue()
    stopped = threading.Event()

    def work() -> None:
        while (task := waiting.get()) and not stopped.is_set():
            item, size, outcome = task
            work_alone(size < LEAD_BYTES)
            try:
                outcome.put((job(item), None))
            except BaseException as error:
                outcome.put((None, error))
            del task, item, outcome

    def start(item: Item) -> tuple[Outcome, int]:
        outcome, size = Outcome(), size_of(item)
        waiting.put((item, size, outcome))
        return outcome, size

    workers = []
    try:
        for _ in range(threads):
            workers.append(_started(work, "tokmill-job"))
        with closing(ahead(map(start, items), itemgetter(1), threads * LEAD_BYTES)) as started:
            for outcome, _ in started:
                result, error = outcome.get()
                if error:
                    raise error
                yield result
                del result
    finally:
        stopped.set()
        for _ in workers:
            waiting.put(None)
        _join(*workers)


def _started(target: Callable[[], None], name: str) -> threading.Thread:
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


def _join(*threads: threading.Thread) -> None:
    deadline = monotonic() + JOIN_SECONDS
    for thread in threads:
        # The garbage collector may close a generator from any thread.
        if thread is not threading.current_thread():
            thread.join(max(deadline - monotonic(), 0))
