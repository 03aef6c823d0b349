from anyhip.runtime.finalizers cimport drain_finished


cdef class Device:
    cdef readonly object ordinal, backend, properties, queues, host_calls, debug_waits, null_stream
    cdef readonly object raise_fault
    cdef readonly list on_synchronize, on_reset
    cdef object _lock, _heap_size
    cdef dict _streams
    cdef list _destroyed, _when_idle, _fault_sources
    cdef Py_ssize_t _sweep_at
    cdef object __weakref__

    cpdef void synchronized(self)
    cpdef void report_failure(self)
