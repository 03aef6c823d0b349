cimport cython

from anyhip.runtime.current cimport ThreadState, enter
from anyhip.runtime.event cimport Event as CoreEvent
from anyhip.runtime.finalizers cimport defer, drain
from anyhip.runtime.stream cimport Stream as CoreStream


cdef class Stream:
    cdef public CoreStream _core
    cdef public bint _owned
    cdef public object _wrapped
    cdef object __weakref__


cdef class Event:
    cdef readonly CoreEvent _core
    cdef object __weakref__


@cython.locals(wrapper=Stream)
cpdef CoreStream resolve(stream)
