cimport cython

from anyhip.libraries.call cimport Call
from anyhip.libraries.operands cimport Operand


@cython.final
cdef class Execution:
    cdef tuple request, _options
    cdef Operand _source, _target
    cdef bint _saves_copy
    cdef object _function, _nvidia_key

    cpdef run(self, Call call)


cpdef execute(Call call)
@cython.locals(values=dict, execution=Execution)
cpdef Execution prepare(Call call)
