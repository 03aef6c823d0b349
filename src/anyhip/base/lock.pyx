"""A mutex that costs a few integer operations unless it is contended.

The cycle collector is paused while any is held. It could otherwise run a program's `__del__` under
the lock, and a call to anyhip from there would wait for its own thread.
"""

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)

import os

cdef extern from "Python.h":
    bint PyGC_Disable()
    bint PyGC_Enable()

cdef Py_ssize_t _held = 0  # Locks, in all threads.
cdef bint _paused = False


cdef inline void _taken() noexcept:
    global _held, _paused
    _held += 1
    if _held == 1:
        _paused = PyGC_Disable()


cpdef void _resume_collector() noexcept:
    global _paused
    if _paused:
        _paused = False
        PyGC_Enable()


os.register_at_fork(after_in_child=_resume_collector)  # Other threads' locks stay held there.


cdef class Lock:
    # `claims` counts the owner and the waiters, and the GIL guards it. `_baton` is kept locked:
    # a release that finds waiters unlocks it, which hands the mutex to exactly one of them.

    def __cinit__(self):
        self._baton = PyThread_allocate_lock()
        if self._baton is NULL:
            raise MemoryError
        PyThread_acquire_lock(self._baton, WAIT_LOCK)

    def __dealloc__(self):
        if self._baton is not NULL:
            PyThread_free_lock(self._baton)

    cpdef void acquire(self) noexcept:
        self.claims += 1
        if self.claims > 1:
            with nogil:
                PyThread_acquire_lock(self._baton, WAIT_LOCK)
        _taken()

    cpdef bint try_acquire(self) noexcept:
        if self.claims:
            return False
        self.claims = 1
        _taken()
        return True

    cpdef void release(self) noexcept:
        global _held
        _held -= 1
        if not _held:
            _resume_collector()
        self.claims -= 1
        if self.claims:
            PyThread_release_lock(self._baton)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
