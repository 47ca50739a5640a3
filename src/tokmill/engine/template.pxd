from tokmill.engine.buffer cimport Memory
from tokmill.engine.layout cimport Flag, Size, u32

cdef enum:
    SPECIAL = 2

ctypedef struct Item:
    u32 source  # 0 or 1 for one of the texts, or SPECIAL
    u32 id
    u32 type_id
    u32 window_type_id  # in each window of a text after its first
ctypedef Item* ItemPtr

cdef class Template:
    cdef Memory memory
    cdef ItemPtr items
    cdef Size count
    cdef readonly Size special_count
    cdef readonly tuple trims
    cdef readonly u32 largest_id
    cdef readonly Flag has_types
    cdef Size first_text
    cdef Size absorbed_id
