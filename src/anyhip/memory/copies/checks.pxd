cimport cython

from anyhip.base.commands cimport Command, Copy, Fill, make_row
from anyhip.space cimport addresses
from anyhip.space.allocation cimport Allocation

cpdef Copy make_linear_copy(size_t target, size_t source, size_t size)
@cython.locals(fill=Fill)
cpdef Fill make_byte_fill(size_t target, unsigned char value, size_t size)
@cython.locals(around=Allocation, allocation=Allocation)
cdef Allocation _check_range(str side, size_t address, size_t size)
@cython.locals(copy=Copy, fill=Fill)
cpdef bint is_empty(Command command) except -1
