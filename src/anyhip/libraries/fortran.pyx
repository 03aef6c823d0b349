"""Calls of SciPy's BLAS and LAPACK that run with no Python."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t

from anyhip.base.errors import NotSupportedError

cdef enum:
    MOST_ARGUMENTS = 16
    GEMM_K = 4
    GEMM_ALPHA = 5

# Every argument is a pointer, and a routine ignores those that it does not have.
ctypedef void (*Routine)(
    char*, char*, char*, char*, char*, char*, char*, char*,
    char*, char*, char*, char*, char*, char*, char*, char*,
) noexcept nogil

cdef struct Record:
    Routine routine
    int64_t count
    char gemm_type  # NumPy's letter for the elements of a GEMM, or 0 for another routine.
    char* arguments[MOST_ARGUMENTS]
    int64_t strides[MOST_ARGUMENTS]
    int32_t numbers[MOST_ARGUMENTS]


cdef bint _is_zero(const char* value, char type) noexcept nogil:
    if type in b"fF":
        return (<float*>value)[0] == 0 and (type == b"f" or (<float*>value)[1] == 0)
    return (<double*>value)[0] == 0 and (type == b"d" or (<double*>value)[1] == 0)


cdef void _run(Record* record) noexcept nogil:
    cdef char* at[MOST_ARGUMENTS]
    cdef int64_t item
    cdef int index
    cdef int32_t zero = 0
    for item in range(record.count):
        for index in range(MOST_ARGUMENTS):
            at[index] = record.arguments[index] + item * record.strides[index]
        # OpenBLAS reads small factors even when alpha is 0, which would spread their NaNs.
        if record.gemm_type and _is_zero(at[GEMM_ALPHA], record.gemm_type):
            at[GEMM_K] = <char*>&zero
        record.routine(
            at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7],
            at[8], at[9], at[10], at[11], at[12], at[13], at[14], at[15],
        )


RUN = <size_t>&_run


def routine_address(capsule):
    return <size_t>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


@cython.final
cdef class FortranCall:
    cdef Record record
    cdef list arguments  # The record points into their bytes.

    def __init__(self, size_t routine, list arguments not None, int64_t count, str gemm_type=""):
        cdef Record* record = &self.record
        cdef Py_ssize_t index
        cdef int64_t number
        assert len(arguments) <= MOST_ARGUMENTS
        record.routine, record.count, self.arguments = <Routine>routine, count, arguments
        record.gemm_type = ord(gemm_type) if gemm_type else 0
        for index, argument in enumerate(arguments):
            if isinstance(argument, int):
                number = argument
                if number != <int32_t>number:
                    raise NotSupportedError(f"the CPU's BLAS takes sizes below 2**31, not {number}")
                record.numbers[index] = <int32_t>number
                record.arguments[index] = <char*>&record.numbers[index]
            elif isinstance(argument, bytes):
                record.arguments[index] = PyBytes_AS_STRING(argument)
            else:
                record.arguments[index] = <char*><size_t>(<tuple?>argument)[0]
                record.strides[index] = (<tuple>argument)[1]

    @property
    def address(self):
        return <size_t>&self.record

    def run(self):
        with nogil:
            _run(&self.record)
