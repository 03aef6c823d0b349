"""A mutex that costs two integer operations unless it is contended."""

from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)


cdef class Lock:
    # `_claims` counts the owner and the waiters, and the GIL guards it. `_baton` is kept locked:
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
        self._claims += 1
        if self._claims > 1:
            with nogil:
                PyThread_acquire_lock(self._baton, WAIT_LOCK)

    cpdef bint try_acquire(self) noexcept:
        if self._claims:
            return False
        self._claims = 1
        return True

    cpdef void release(self) noexcept:
        self._claims -= 1
        if self._claims:
            PyThread_release_lock(self._baton)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
