cimport cython

from anyhip.base.commands cimport Command, Copy
from anyhip.memory.copies.routing cimport packed
from anyhip.memory.copies.staging cimport Scratch, take
from anyhip.runtime.device cimport Device
from anyhip.runtime.stream cimport Stream
from anyhip.space.pages cimport pack

cdef size_t _SMALL_UPLOAD, _SMALL_DOWNLOAD
cdef list OBSERVERS

@cython.locals(size=size_t)
cpdef void upload(Stream stream, Device copier, Copy copy, bint wait)
@cython.locals(scratch=Scratch, is_row=bint)
cpdef void download(Stream stream, Device copier, Copy copy)
cdef void _copy_in_place(Stream stream, Device copier, Copy copy)
cdef void _submit_on(Stream stream, device, Command command)
cdef void _wait(Stream stream)
cdef void _wait_for(Stream stream, Command command)
@cython.locals(scratch=Scratch)
cdef Copy _snapshot(Copy copy, size_t size)
