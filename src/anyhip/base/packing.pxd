cpdef bytes blank(Py_ssize_t size)
cpdef bint put_number(bytes packed, Py_ssize_t offset, int code, value) except -1
cpdef void put_bytes(bytes packed, Py_ssize_t offset, bytes data)
