"""Calls of SciPy's BLAS and LAPACK that run with no Python."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t

from anyhip.base.errors import NotSupportedError

cdef enum:
    MOST_ARGUMENTS = 16

# Every argument is a pointer, and a routine ignores those that it does not have.
ctypedef void (*Routine)(
    char*, char*, char*, char*, char*, char*, char*, char*,
    char*, char*, char*, char*, char*, char*, char*, char*,
) noexcept nogil

cdef struct Record:
    Routine routine
    int64_t count
    char* arguments[MOST_ARGUMENTS]
    int64_t strides[MOST_ARGUMENTS]
    int32_t numbers[MOST_ARGUMENTS]


cdef void _run(Record* record) noexcept nogil:
    cdef char* at[MOST_ARGUMENTS]
    cdef int64_t item
    cdef int index
    for item in range(record.count):
        for index in range(MOST_ARGUMENTS):
            at[index] = record.arguments[index] + item * record.strides[index]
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

    def __init__(self, size_t routine, list arguments not None, int64_t count):
        cdef Record* record = &self.record
        cdef Py_ssize_t index
        cdef int64_t number
        assert len(arguments) <= MOST_ARGUMENTS
        record.routine, record.count, self.arguments = <Routine>routine, count, arguments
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
