"""One object for each thread, found several times faster than through `threading.local`."""

from cpython.pystate cimport PyThreadState, PyThreadState_Get
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

from _thread import _local

cdef extern from "Python.h":
    uint64_t PyThreadState_GetID(PyThreadState*)

# The object of the thread that asked last, borrowed from `_all`. The GIL guards both, and a thread
# state's number is never used again, so a dead thread's object is never returned.
cdef uint64_t _latest_thread = 0
cdef PyObject* _latest = NULL
cdef object _all = _local()


cpdef object own_state():
    global _latest_thread, _latest
    cdef uint64_t thread = PyThreadState_GetID(PyThreadState_Get())
    if thread == _latest_thread:
        return <object>_latest
    state = getattr(_all, "state", None)
    if state is not None:
        _latest_thread, _latest = thread, <PyObject*>state
    return state


def set_own_state(state):
    _all.state = state


cpdef void forget_latest() noexcept:
    global _latest_thread
    _latest_thread = 0


cpdef uint64_t thread_number() noexcept:
    return PyThreadState_GetID(PyThreadState_Get())
