from anyhip.backend.seam cimport Queue
from anyhip.base.commands cimport Command


cdef class Observer:
    cpdef Command submitting(self, stream, Command command, Queue queue)
    cpdef void submitted(self, stream, Command command, Queue queue)
    cpdef void ticked(self, stream)
    cpdef void followed(self, stream, point)
    cpdef void waited(self, point, long long began)
    cpdef void passed(self, point)
    cpdef void skipped_wait(self, stream)
    cpdef void delegated(self, stream, helper)
    cpdef void allocated(self, allocation, stream)
    cpdef void freed(self, allocation, stream, bint after_uses)
    cpdef void refused(self, address, size)
    cpdef bint keeps(self, stream) except -1
    cpdef void called(self, str name, long long began)
