cimport cython

from anyhip.base.commands cimport Command, Copy, Fill, Launch
from anyhip.base.lock cimport Lock


@cython.final
cdef class _Built:
    cdef readonly object graph
    cdef dict _steps, _ends, _pieces
    cdef set _disabled


@cython.final
cdef class CudaReplay:
    cdef object _context
    cdef Lock _lock
    cdef list _steps, _branches, _parts, _part_of
    cdef dict _built
    cdef bint _is_cut, _is_built
