from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from tokmill.engine.layout cimport Size, u32

ctypedef PyObject* Reference

ctypedef fused Number:
    u32
    int64_t

cdef list number_list(Number* numbers, Size count)
cdef list pair_list(int64_t* numbers, Size count)

cdef extern from "Python.h":
    void track "PyObject_GC_Track"(object container)
    bint pause_collector "PyGC_Disable"()
    bint resume_collector "PyGC_Enable"()
