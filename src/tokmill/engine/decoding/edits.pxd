cdef class Edit:
    cpdef str apply(self, str text)
    cpdef str feed(self, str part, bint final)
