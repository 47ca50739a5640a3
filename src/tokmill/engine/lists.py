# cython: infer_types=True
"""Builds Python lists of numbers, sharing one int object for each value."""

import cython
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.ref import Py_INCREF, PyObject
from cython.cimports.libc.stdint import int64_t
from cython.cimports.tokmill.engine.layout import Size, U32Ptr, u64

SHARED = cython.declare(u64, 1 << 19)
# Filled as values occur, which also keeps the frequent ones close together in memory.
_ints = cython.declare(cython.pointer[PyObject][1 << 19])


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
def pair_list(numbers: cython.pointer[int64_t], count: Size) -> list:
    result: list = PyList_New(count)
    index: Size
    for index in range(count):
        _set(result, index, (_object(numbers[2 * index]), _object(numbers[2 * index + 1])))
    return result
