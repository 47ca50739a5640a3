from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from tokmill.engine.layout cimport Size, U32Ptr

ctypedef PyObject* Reference

cdef list id_list(U32Ptr ids, Size count)
cdef list number_list(int64_t* numbers, Size count)
cdef list pair_list(int64_t* numbers, Size count)

cdef extern from "Python.h":
    void track "PyObject_GC_Track"(object container)
    bint pause_collector "PyGC_Disable"()
    bint resume_collector "PyGC_Enable"()
