cimport cython

from anyhip.libraries.operands cimport AnywhereOperand, HostOperand, Operand, ScatteredOperand
from anyhip.runtime.stream cimport Stream

cdef dict _FORTRAN_LETTERS
cdef object _find_stream


@cython.final
cdef class OperandNames:
    cdef str leading, increment, stride, type
    cdef object element, kind


@cython.final
cdef class Call:
    cdef readonly object entry
    cdef readonly dict values, operands
    cdef dict _pointers
    cdef Stream _target

    cpdef Operand operand(self, Operand operand)
    @cython.locals(values=dict, names=OperandNames)
    cpdef Operand matrix(self, str name, rows, columns, bint writes=*)
    @cython.locals(values=dict, names=OperandNames, operand=Operand)
    cpdef Operand vector(self, str name, length, bint writes=*)
    cpdef Operand scalar(self, str name, bint writes=*, length=*)
    @cython.locals(names=OperandNames)
    cpdef type_of(self, str name)
    cpdef Stream target(self)
    @cython.locals(each=Operand)
    cdef bint _may_run_now(self, Stream stream) except -1
    cpdef run(self, work, bint wait=*, bint may_warn=*)
    cpdef run_routine(self, str routine, list names)
    @cython.locals(operand=Operand, arguments=list)
    cdef _bind(self, routine, list names, item, count)
    cdef _fortran_value(self, name)
    @cython.locals(each=Operand)
    cdef bint _has_host_output(self) except -1
    cdef _submit(self, Stream stream, command, bint wait)


cpdef _run_quietly(name, device, list operands, work, bint may_warn)
