from libc.stdint cimport int64_t

from tokmill.engine.layout cimport Flag, Size

ctypedef int64_t* Numbers

# The tokens of one text that a row shows.
ctypedef struct Window:
    Size start
    Size end
    Flag later  # it is not the text's first window

ctypedef struct Row:
    Size sample
    Size length
    Window[2] windows
ctypedef Row* RowPtr
