from tokmill.engine.layout cimport Flag, u64
from tokmill.engine.stage cimport Stage
from tokmill.engine.template cimport Template

cdef class Encoder:
    cdef Stage stage
    cdef Flag[2] seams
    cdef object encode_one(self, object text, Template template, u64 seed, Flag only_counts)
