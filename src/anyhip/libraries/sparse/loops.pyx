# cython: cdivision=True
"""The loops over a CSR matrix that SciPy lacks. loops.pyi describes them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport hypot, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

ctypedef fused Real:
    float
    double

ctypedef fused Value:
    double
    double complex


cdef class _Rows:
    cdef object arrays
    cdef int64_t size
    cdef const int64_t* offsets
    cdef const int64_t* columns

    def __init__(self, matrix):
        self.arrays = [np.ascontiguousarray(each, "i8") for each in (matrix.indptr, matrix.indices)]
        self.size = matrix.shape[0]
        self.offsets = <int64_t*>_start(self.arrays[0])
        self.columns = <int64_t*>_start(self.arrays[1])


cdef size_t _start(array) except? 0:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef size_t start = <size_t>view.buf
    PyBuffer_Release(&view)
    return start


def _doubled(values):
    return np.array(values, "c16" if values.dtype.kind == "c" else "f8", order="C")


def times_vector(offsets, indices, data, x, int64_t first):
    y = np.empty(len(offsets) - 1, x.dtype)
    cdef int64_t rows = len(y), columns = len(x), nnz = len(data)
    cdef const int32_t* starts = <int32_t*>_start(offsets)
    cdef const int32_t* places = <int32_t*>_start(indices)
    cdef size_t a = _start(data), b = _start(x), c = _start(y)
    cdef bint is_single = x.itemsize == 4, is_sound
    with nogil:
        if is_single:
            is_sound = _times(starts, places, <float*>a, <float*>b, <float*>c, rows, columns, nnz, first)
        else:
            is_sound = _times(starts, places, <double*>a, <double*>b, <double*>c, rows, columns, nnz, first)
    return y if is_sound else None


cdef bint _times(
    const int32_t* offsets,
    const int32_t* indices,
    Real* values,
    Real* x,
    Real* y,
    int64_t rows,
    int64_t columns,
    int64_t nnz,
    int64_t first,
) noexcept nogil:
    cdef int64_t row, entry, column, start = 0, end
    cdef Real total
    for row in range(rows):
        end, total = offsets[row + 1] - first, 0
        if not start <= end <= nnz:
            return False
        for entry in range(start, end):
            column = indices[entry] - first
            if <uint64_t>column >= <uint64_t>columns:
                return False
            total += values[entry] * x[column]
        y[row], start = total, end
    return offsets[0] == first


def substitute(matrix, diagonal, right, bint lower):
    cdef _Rows rows = _Rows(matrix)
    values, divisors, x = _doubled(matrix.data), _doubled(diagonal), _doubled(right)
    assert values.dtype == divisors.dtype == x.dtype and len(divisors) == len(x) == rows.size
    cdef size_t a = _start(values), d = _start(divisors), b = _start(x)
    cdef int64_t width = x.shape[1]
    cdef bint is_real = x.dtype.kind == "f"
    with nogil:
        if is_real:
            _substitute(rows, <double*>a, <double*>d, <double*>b, width, lower)
        else:
            _substitute(rows, <double complex*>a, <double complex*>d, <double complex*>b, width, lower)
    return x


cdef void _substitute(
    _Rows rows, Value* values, Value* diagonal, Value* x, int64_t width, bint lower
) noexcept nogil:
    cdef int64_t step, row, entry, column, k
    for step in range(rows.size):
        row = step if lower else rows.size - 1 - step
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            column = rows.columns[entry]
            if column != row and (column < row) == lower:
                for k in range(width):
                    x[row * width + k] = x[row * width + k] - values[entry] * x[column * width + k]
        for k in range(width):
            x[row * width + k] = x[row * width + k] / diagonal[row]


def factor(matrix, bint cholesky, double tolerance, double complex boost):
    cdef _Rows rows = _Rows(matrix)
    values = _doubled(matrix.data)
    pivots, places = np.zeros(rows.size, values.dtype), np.full(rows.size, -1, "i8")
    cdef size_t a = _start(values), d = _start(pivots)
    cdef int64_t* where = <int64_t*>_start(places)
    cdef bint is_real = values.dtype.kind == "f"
    with nogil:
        if is_real:
            _factor(rows, <double*>a, <double*>d, where, cholesky, tolerance, boost.real)
        else:
            _factor(rows, <double complex*>a, <double complex*>d, where, cholesky, tolerance, boost)
    return values, pivots


cdef void _factor(
    _Rows rows,
    Value* values,
    Value* pivots,
    int64_t* where,  # By column, the current row's entry, or -1.
    bint cholesky,
    double tolerance,
    Value boost,
) noexcept nogil:
    cdef int64_t row, entry, column, other, place
    for row in range(rows.size):
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            where[rows.columns[entry]] = entry
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            column = rows.columns[entry]
            if column > row or column == row and not cholesky:
                break
            if not cholesky:
                values[entry] = values[entry] / pivots[column]
            for other in range(rows.offsets[column], rows.offsets[column + 1]):
                place = where[rows.columns[other]]
                if place >= 0 and cholesky and rows.columns[other] < column:
                    values[entry] = values[entry] - values[place] * _conjugate(values[other])
                elif place >= 0 and not cholesky and rows.columns[other] > column:
                    values[place] = values[place] - values[entry] * values[other]
            if cholesky and column < row:
                values[entry] = values[entry] / pivots[column]
        place = where[row]
        if place >= 0:
            if cholesky:
                values[place] = sqrt((<double complex>values[place]).real)
            elif _magnitude(values[place]) <= tolerance:
                values[place] = boost
            pivots[row] = values[place]
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            where[rows.columns[entry]] = -1


cdef inline Value _conjugate(Value x) noexcept nogil:
    if Value is double:
        return x
    else:
        return x.conjugate()


cdef inline double _magnitude(double complex x) noexcept nogil:
    return hypot(x.real, x.imag)
