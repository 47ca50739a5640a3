cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    # An id's kind. It is decoded if its kind is above the one that the call skips.
    ABSENT = 0
    SPECIAL = 1
    ORDINARY = 2
    # Copying a fixed number of bytes is one instruction, so short pieces are copied with what follows them.
    STRIDE = 16
    # What training code puts in labels where there is no token.
    IGNORED_ID = -100

# Where an id's bytes are in `Table.pieces`.
ctypedef struct Entry:
    uint32_t start
    uint32_t size

@cython.final
cdef class Row:
    cdef uint32_t* ids
    cdef Py_ssize_t count, capacity
    cdef void reserve(self, Py_ssize_t capacity) except *

@cython.final
cdef class Table:
    cdef list tokens
    cdef uint64_t bound
    cdef uint8_t* kinds
    cdef Entry* entries
    cdef bytes pieces
    cdef list texts
    cdef list edit_by_position
    cdef object spell
    cdef bytes errors
    cdef bint marks_first, marks_last

    cdef void fill(self, bint edited) except *
    cdef list kept_texts(self)
    cpdef bint has_text(self, int64_t token_id, bint skip_special) except -1
    cpdef bytes piece(self, uint32_t token_id, bint first, bint last)
    cdef void read(self, object ids, bint skip_special, Row row) except *
    cdef void read_sequence(self, object ids, bint skip_special, Row row) except *
    cdef bint read_buffer(self, object ids, bint skip_special, Row row) except -1
    cdef Py_ssize_t size_of(self, Row row) noexcept
    cdef str join(self, Row row, bint clean_up)
