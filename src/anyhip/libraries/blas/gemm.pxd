cimport cython

from anyhip.libraries.call cimport Call
from anyhip.libraries.operands cimport Operand


@cython.locals(values=dict, a=Operand)
cpdef gemm(Call call)
