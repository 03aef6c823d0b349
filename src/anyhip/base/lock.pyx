"""A mutex that costs a few integer operations unless it is contended.

The cycle collector can start at almost any moment, and runs programs' finalizers. If one of them
called anyhip on a thread that holds a lock, it would wait for that same thread. So a collection
that starts on such a thread is made to find no garbage. Other threads' collections, and the
program's settings of the collector, are left alone.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.version cimport PY_VERSION_HEX

from anyhip.base.turns cimport step_aside, step_in

import gc

cdef extern from *:
    "static _Thread_local int anyhip_locks_held;"
    int _held "anyhip_locks_held"
    void _pause "__builtin_ia32_pause"() nogil

cdef enum:
    SPINS = 200  # They last about as long as a few calls to a driver.

cdef list _spared = []  # Refers to all that the running collection looks at, so that none of it goes.


def _spare_garbage(phase, details):
    if phase == "stop":
        _spared.clear()
    elif _held:
        # From Python 3.14 on, a collection past the youngest generation may look at any of them.
        oldest = details["generation"]
        if oldest and PY_VERSION_HEX >= 0x030E0000:
            oldest = 2
        for generation in range(oldest + 1):
            _spared.append(gc.get_objects(generation))


gc.callbacks.append(_spare_garbage)


cdef void _await_baton(PyThread_type_lock baton) noexcept nogil:
    for _ in range(SPINS):
        if PyThread_acquire_lock(baton, NOWAIT_LOCK):
            return
        _pause()
    PyThread_acquire_lock(baton, WAIT_LOCK)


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
        global _held
        self.claims += 1
        if self.claims > 1:
            with nogil:
                step_aside()
                _await_baton(self._baton)
                step_in()
        _held += 1

    cpdef bint try_acquire(self) noexcept:
        global _held
        if self.claims:
            return False
        self.claims = 1
        _held += 1
        return True

    cpdef void release(self) noexcept:
        global _held
        _held -= 1
        self.claims -= 1
        if self.claims:
            PyThread_release_lock(self._baton)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
