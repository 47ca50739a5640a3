cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void *item)
    unsigned int PyUnicode_ReadChar(object text, Py_ssize_t index) except? 0xFFFFFFFF
