from anyhip.base.commands cimport Command, Copy, make_row
from anyhip.runtime.stream cimport Stream

cpdef void upload(Stream stream, copier, Copy copy, bint wait)
cpdef void download(Stream stream, copier, Copy copy)
cdef void _copy_in_place(Stream stream, copier, Copy copy)
cdef void _submit_on(Stream stream, device, Command command)
cdef void _wait(Stream stream)
cdef Copy _snapshot(Copy copy, size)
cdef Copy _packed(Copy copy, scratch, slab, bint into)
