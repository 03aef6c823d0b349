cimport cython

from anyhip.libraries.call cimport Call
from anyhip.libraries.operands cimport Operand

cdef dict _ROUTINES


@cython.locals(values=dict, a=Operand, alpha=Operand)
cpdef gemm(Call call)
