# cython: infer_types=True
"""Builds Python lists of numbers, sharing one object for each value."""

import cython
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.ref import Py_INCREF, Py_XINCREF
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS
from cython.cimports.cpython.tuple import PyTuple_New
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memset
from cython.cimports.tokmill.engine.intrinsics import untrack
from cython.cimports.tokmill.engine.layout import Size, u64
from cython.cimports.tokmill.engine.lists import Number, Reference

SHARED = cython.declare(u64, 1 << 19)
# Filled as values occur, which also keeps the frequent ones close together in memory.
_ints = cython.declare(Reference[1 << 19])
# Likewise the tuples for short spans near a text's start, which are most of all offsets.
SHARED_STARTS = cython.declare(u64, 8192)
SHARED_LENGTHS = cython.declare(u64, 16)
_spans = cython.declare(Reference[8192 * 16])
# How far each table is in use. A page that is first read and then written faults twice, and the second time
# halts every core, so each is written as it comes into use.
_int_bound = cython.declare(u64, 0)
_start_bound = cython.declare(u64, 0)


@cython.cfunc
@cython.exceptval(check=False)
def _extend(table: cython.pointer[Reference], bound: u64, index: u64, width: u64) -> u64:
    """Returns a new bound, past `index`."""
    extended: u64 = (index | 511) + 1
    memset(table + bound * width, 0, (extended - bound) * width * cython.sizeof(Reference))
    return extended


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _reference(item: object) -> Reference:
    Py_INCREF(item)
    return cython.cast(Reference, item)


@cython.cfunc
@cython.inline
def _number(number: int64_t) -> Reference:
    """A new reference. A negative number stands for None."""
    global _int_bound
    if cython.cast(u64, number) >= _int_bound:
        if cython.cast(u64, number) >= SHARED:
            return _reference(None if number < 0 else cython.cast(object, number))
        _int_bound = _extend(_ints, _int_bound, number, 1)
    if not _ints[number]:
        _ints[number] = _reference(number)
    shared = _ints[number]
    Py_XINCREF(shared)
    return shared


@cython.cfunc
def number_list(numbers: cython.pointer[Number], count: Size) -> list:
    result: list = PyList_New(count)
    items = PySequence_Fast_ITEMS(result)
    index: Size
    for index in range(count):
        items[index] = _number(numbers[index])
    return result


@cython.cfunc
@cython.inline
def _span(start: int64_t, end: int64_t) -> Reference:
    """A new reference."""
    global _start_bound
    if cython.cast(u64, start) >= SHARED_STARTS or cython.cast(u64, end - start) >= SHARED_LENGTHS:
        return _new_span(start, end)
    if cython.cast(u64, start) >= _start_bound:
        _start_bound = _extend(_spans, _start_bound, start, SHARED_LENGTHS)
    place = _spans + start * SHARED_LENGTHS + end - start
    if not place[0]:
        place[0] = _new_span(start, end)
    shared = place[0]
    Py_XINCREF(shared)
    return shared


@cython.cfunc
def _new_span(start: int64_t, end: int64_t) -> Reference:
    """The collector would find out by itself that two ints form no cycle, but only after visiting them."""
    made: object = PyTuple_New(2)
    untrack(made)
    items = PySequence_Fast_ITEMS(made)
    items[0] = _number(start)
    items[1] = _number(end)
    return _reference(made)


@cython.cfunc
def pair_list(numbers: cython.pointer[int64_t], count: Size) -> list:
    result: list = PyList_New(count)
    items = PySequence_Fast_ITEMS(result)
    index: Size
    for index in range(count):
        items[index] = _span(numbers[2 * index], numbers[2 * index + 1])
    return result


def untrack_entries(entries: list) -> None:
    """Takes a list of strings, or of tuples of strings and numbers, out of the cyclic collector's sight.

    It would drop the tuples only after searching them for cycles, and search the list again and again.
    """
    for entry in entries:
        if type(entry) is tuple:
            untrack(entry)
    untrack(entries)
