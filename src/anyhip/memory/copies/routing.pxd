cimport cython

from anyhip.base.commands cimport Copy, make_row
from anyhip.memory.copies.staging cimport Scratch, take

@cython.locals(target=size_t, source=size_t)
cpdef Copy packed(Copy copy, Scratch scratch, bint into)
