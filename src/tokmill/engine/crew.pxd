from tokmill.engine.layout cimport Flag, Size, Status, WorkPtr, u64
from tokmill.engine.buffer cimport Memory

cdef class Crew:
    cdef Size unit_count
    cdef Size window
    cdef Size depth
    cdef Flag aligned
    cdef u64 absent
    cdef u64 claimed
    cdef u64 collected
    cdef u64 stopped
    cdef Memory finished
    cdef object error
    cdef object on_progress
    cdef Status perform(self, WorkPtr work, Size unit) except? -1 nogil
    cdef Status collect(self, Size unit) except? -1 nogil
    cdef Status run(self, Size helpers) except? -1
    cdef Flag take_a_unit(self, WorkPtr work) except? -1 nogil
    cdef Status lead(self, WorkPtr work) except? -1 nogil
    cdef Status report(self, double asked) except? -1 with gil
    cdef Status look_up(self) except? -1 with gil
