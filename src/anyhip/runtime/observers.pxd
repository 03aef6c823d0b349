from anyhip.backend.seam cimport Queue
from anyhip.base.commands cimport Command


cdef class Observer:
    cpdef Command submitting(self, stream, Command command, Queue queue)
    cpdef void submitted(self, stream, Command command, Queue queue)
    cpdef void ticked(self, stream)
    cpdef void followed(self, stream, point)
    cpdef void waited(self, point, long long began)
    cpdef void called(self, str name, long long began)
