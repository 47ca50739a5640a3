# The C types of the compiled modules here, beside those of the engine.

from tokmill.engine.layout cimport BytePtr, Size

ctypedef char* CharPtr
ctypedef BytePtr* BytePtrPtr

ctypedef const unsigned char[::1] RawIds
ctypedef const unsigned int[::1] FlatIds
ctypedef const long long[::1] Starts

ctypedef long long Id
ctypedef Id* IdPtr
ctypedef const Id* ConstIdPtr
ctypedef const long long[::1] IdList
ctypedef const long long[:, ::1] IdRows
ctypedef long long[:, ::1] WritableIdRows

# Each string is unescaped at `out` and leaves its `length`; `out` moves on only past the wanted one.
ctypedef struct Scan:
    BytePtr end
    BytePtr out
    Size length
    BytePtr field
    Size width
ctypedef Scan* ScanPtr
