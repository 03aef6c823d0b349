"""What the recorder does for every call, without Python's wrappers."""

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void*)


cpdef long long now() noexcept:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cpdef void untrack(thing) noexcept:
    PyObject_GC_UnTrack(<void*>thing)
