cimport cython

from anyhip.base.commands cimport Copy, make_row
from anyhip.memory.copies.staging cimport Scratch, take
from anyhip.memory.pool.spans cimport Span
from anyhip.space.allocation cimport Allocation

cpdef owner_of(Allocation allocation)
cpdef bint is_at_hand(Allocation allocation, device) except -1
@cython.locals(target=size_t, source=size_t)
cpdef Copy packed(Copy copy, Scratch scratch, bint into)
