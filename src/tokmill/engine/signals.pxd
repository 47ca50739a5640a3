# Lets Ctrl-C stop a loop that runs without the GIL.

from cpython.exc cimport PyErr_CheckSignals

from tokmill.engine.layout cimport Size, Status


cdef inline Status heed_signals() except -1 with gil:
    return PyErr_CheckSignals()


# For a loop that has gone from one position to another: it looks once in every 2**19 of them.
cdef inline Status heed_signals_between(Size start, Size end) except -1 nogil:
    return heed_signals() if (start ^ end) >> 19 else 0
