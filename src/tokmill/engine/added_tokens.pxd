from tokmill.engine.layout cimport Flag, u32

ctypedef struct Entry:
    u32 id
    Flag skipped
    Flag single_word
    Flag lstrip
    Flag rstrip
