# cython: infer_types=True
"""Shares numbered units of work among threads, and collects them in order on the calling one.

Helper threads live for one call, so there is no pool to repair after a fork.
"""

import _thread
import contextlib

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.pythread import (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_type_lock,
)
from cython.cimports.cpython.time import monotonic
from cython.cimports.tokmill.engine.buffer import Memory
from cython.cimports.tokmill.engine.intrinsics import (
    atomic_add,
    atomic_load,
    atomic_store,
    atomic_swap_if,
    wait_for_lock,
)
from cython.cimports.tokmill.engine.layout import Flag, Size, Status, U64Ptr, WorkPtr, u64
from cython.cimports.tokmill.engine.workspace import Workspace, borrow

# Waits are short, so a thread first spins. Then it naps, by waiting for a lock that is never released.
SPINS = cython.declare(Size, 20_000)
NAP_MICROSECONDS = cython.declare(Size, 20)
_never_free = cython.declare(PyThread_type_lock, PyThread_allocate_lock())
PyThread_acquire_lock(_never_free, NOWAIT_LOCK)
# How many units or naps pass between looks at Ctrl-C. Each look has to wait for the GIL.
LOOK_EVERY = cython.declare(Size, 64)
LONG_WAIT_SECONDS = cython.declare(cython.double, 0.002)


@cython.cclass
class Crew:
    """A subclass performs units into `window` places, unit modulo window. None is reused until collected."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def perform(self, work: WorkPtr, unit: Size) -> Status:
        raise NotImplementedError

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collect(self, unit: Size) -> Status:
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(-1)
    def run(self, helpers: Size) -> Status:
        self.finished = Memory(self.unit_count * cython.sizeof(u64))
        space: Workspace = borrow(self.aligned)
        try:
            # Where no thread can be started, as at exit, the caller does all the work.
            with contextlib.suppress(RuntimeError):
                for _ in range(helpers):
                    _thread.start_new_thread(self.help, ())
                    atomic_add(cython.address(self.absent), 1)
            with cython.nogil:
                self.lead(cython.address(space.work))
        finally:
            atomic_store(cython.address(self.stopped), True)
            space.give_back(self.depth)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_a_unit(self, work: WorkPtr) -> Flag:
        """Performs the next unit, if there is one and a place for it."""
        unit: Size = atomic_load(cython.address(self.claimed))
        if unit >= min(
            self.unit_count, cython.cast(Size, atomic_load(cython.address(self.collected))) + self.window
        ):
            return False
        if atomic_swap_if(cython.address(self.claimed), unit, unit + 1):
            self.perform(work, unit)
            atomic_store(cython.cast(U64Ptr, self.finished.buffer.data) + unit, True)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def lead(self, work: WorkPtr) -> Status:
        unit: Size
        for unit in range(self.unit_count):
            idle: Size = 0
            while not atomic_load(cython.cast(U64Ptr, self.finished.buffer.data) + unit):
                idle = 0 if self.take_a_unit(work) else idle + 1
                if idle > SPINS:
                    wait_for_lock(_never_free, NAP_MICROSECONDS, 0)
                    if idle % LOOK_EVERY == 0:
                        self.look_up()
            if unit == 0 and atomic_load(cython.address(self.absent)):
                # A new thread may be queued behind this one for milliseconds. Waking finds an idle core.
                wait_for_lock(_never_free, NAP_MICROSECONDS, 0)
            self.collect(unit)
            atomic_store(cython.address(self.collected), unit + 1)
            if self.on_progress is not None and unit + 1 < self.unit_count:
                self.report(monotonic())
            if unit % LOOK_EVERY == LOOK_EVERY - 1:
                self.look_up()

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def report(self, asked: cython.double) -> Status:
        if monotonic() > asked + LONG_WAIT_SECONDS:
            # Another Python thread is busy, and would make every report wait as long.
            self.on_progress = None
        elif self.on_progress:
            self.on_progress()

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def look_up(self) -> Status:
        if self.error is not None:
            raise self.error
        PyErr_CheckSignals()

    def help(self) -> None:
        space: Workspace = borrow(self.aligned)
        atomic_add(cython.address(self.absent), -1)
        idle: Size = 0
        try:
            with cython.nogil:
                while not atomic_load(cython.address(self.stopped)):
                    idle = 0 if self.take_a_unit(cython.address(space.work)) else idle + 1
                    if cython.cast(Size, atomic_load(cython.address(self.claimed))) == self.unit_count:
                        break
                    if idle > SPINS:
                        wait_for_lock(_never_free, NAP_MICROSECONDS, 0)
        except Exception as error:
            self.error = error
        finally:
            space.give_back(self.depth)
