from libc.stdint cimport int64_t

from tokmill.engine.layout cimport Size, U32Ptr

cdef list id_list(U32Ptr ids, Size count)
cdef list number_list(int64_t* numbers, Size count)
cdef list pair_list(int64_t* numbers, Size count)
