cdef extern from "Python.h":
    unsigned int PyUnicode_ReadChar(object text, Py_ssize_t index) except? 0xFFFFFFFF
