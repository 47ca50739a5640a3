from cpython.pythread cimport PyThread_type_lock

from tokmill.engine.layout cimport Buffer, Size

cdef enum:
    # Words are spread over this many tables, so that threads seldom wait for each other.
    SHARDS = 64

# A set of words, numbered from 0. A used slot holds 32 bits of a word's hash above its number plus one.
ctypedef struct Shard:
    PyThread_type_lock lock
    Size size
    Buffer text
    Buffer bounds
    Buffer slots
ctypedef Shard* ShardPtr
