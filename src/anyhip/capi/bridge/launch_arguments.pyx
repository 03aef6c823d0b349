"""Gathers a kernel's arguments from the forms in which C passes them."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy, memset

from anyhip.runtime.current cimport enter
from anyhip.runtime.kernel cimport Kernel

from anyhip.base.errors import InvalidValueError

cdef enum:
    BUFFER_POINTER = 1
    BUFFER_SIZE = 2
    END = 3
    # The places of fields in a Signature and in a Parameter.
    PARAMETERS = 2
    TOTAL = 3
    OFFSET = 2
    SIZE = 3


cpdef bytes pack(Kernel kernel, size_t pointers, size_t extra):
    if extra:
        if pointers:
            raise InvalidValueError("arguments come from kernelParams or extra, not from both")
        return _from_buffer(kernel, <const size_t*>extra)
    return _from_pointers(kernel, <const char**>pointers)


cdef _signature(Kernel kernel):
    """For another compiler's image, only the loaded code knows it."""
    if kernel.signature is not None:
        return kernel.signature
    return kernel.function(enter().device).signature


cdef bytes _from_pointers(Kernel kernel, const char** pointers):
    cdef tuple signature = <tuple>_signature(kernel), parameters = <tuple>signature[PARAMETERS]
    cdef size_t index, total = signature[TOTAL]
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, total)
    cdef char* target = PyBytes_AS_STRING(packed)
    memset(target, 0, total)
    for index in range(<size_t>len(parameters)):
        if not pointers or not pointers[index]:
            raise InvalidValueError(f"argument {index} of {kernel.name} is missing")
        parameter = parameters[index]
        memcpy(
            target + <size_t>(<tuple>parameter)[OFFSET],
            pointers[index],
            <size_t>(<tuple>parameter)[SIZE],
        )
    return packed


cdef bytes _from_buffer(Kernel kernel, const size_t* extra):
    cdef const char* buffer = NULL
    cdef size_t total = _signature(kernel).size, given = total
    while extra[0] and extra[0] != END:
        if extra[0] == BUFFER_POINTER:
            buffer = <const char*>extra[1]
        elif extra[0] == BUFFER_SIZE and extra[1]:
            given = (<const size_t*>extra[1])[0]
        else:
            raise InvalidValueError(f"extra holds the unknown or empty option {extra[0]:#x}")
        extra += 2
    if not buffer:
        raise InvalidValueError(f"extra holds no buffer for the arguments of {kernel.name}")
    return buffer[: min(given, total)].ljust(total, b"\0")
