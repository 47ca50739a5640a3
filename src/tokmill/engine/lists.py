# cython: infer_types=True
"""Builds Python lists of numbers, sharing one object for each value."""

import cython
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.ref import Py_INCREF, PyObject
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.intrinsics import untrack
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u64

SHARED = cython.declare(u64, 1 << 19)
# Filled as values occur, which also keeps the frequent ones close together in memory.
_ints = cython.declare(cython.pointer[PyObject][1 << 19])
# Likewise the tuples for short spans near a text's start, which are most of all offsets.
SHARED_STARTS = cython.declare(u64, 8192)
SHARED_LENGTHS = cython.declare(u64, 16)
_spans = cython.declare(cython.pointer[PyObject][8192 * 16])


@cython.cfunc
@cython.inline
def _object(number: int64_t) -> object:
    """A negative number stands for None."""
    if cython.cast(u64, number) >= SHARED:
        return None if number < 0 else cython.cast(object, number)
    if not _ints[number]:
        made: object = number
        Py_INCREF(made)
        _ints[number] = cython.cast(cython.pointer[PyObject], made)
    return cython.cast(object, _ints[number])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _set(result: list, index: Size, item: object) -> cython.void:
    Py_INCREF(item)
    PyList_SET_ITEM(result, index, item)


@cython.cfunc
def id_list(ids: U32Ptr, count: Size) -> list:
    result: list = PyList_New(count)
    index: Size
    for index in range(count):
        _set(result, index, _object(ids[index]))
    return result


@cython.cfunc
def number_list(numbers: cython.pointer[int64_t], count: Size) -> list:
    result: list = PyList_New(count)
    index: Size
    for index in range(count):
        _set(result, index, _object(numbers[index]))
    return result


@cython.cfunc
@cython.inline
def _span(start: int64_t, end: int64_t) -> object:
    if cython.cast(u64, start) >= SHARED_STARTS or cython.cast(u64, end - start) >= SHARED_LENGTHS:
        return _new_span(start, end)
    place = _spans + start * SHARED_LENGTHS + end - start
    if not place[0]:
        made = _new_span(start, end)
        Py_INCREF(made)
        place[0] = cython.cast(cython.pointer[PyObject], made)
    return cython.cast(object, place[0])


@cython.cfunc
def _new_span(start: int64_t, end: int64_t) -> object:
    """The collector would find out by itself that two ints form no cycle, but only after visiting them."""
    made: object = (_object(start), _object(end))
    untrack(made)
    return made


@cython.cfunc
def pair_list(numbers: cython.pointer[int64_t], count: Size) -> list:
    result: list = PyList_New(count)
    index: Size
    for index in range(count):
        _set(result, index, _span(numbers[2 * index], numbers[2 * index + 1]))
    return result
