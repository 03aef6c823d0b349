"""The caller's memory and functions, by address."""

from cpython.buffer cimport PyBUF_WRITE
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.errno cimport EFAULT, errno
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, strlen
from posix.uio cimport iovec
from posix.unistd cimport getpid

from anyhip.base.errors import InvalidValueError


cdef extern from "<sys/uio.h>":
    ssize_t process_vm_readv(int, iovec*, size_t, iovec*, size_t, size_t)


cdef dict _kept = {}


cdef char* _checked(size_t address, size_t size) except? NULL:
    if size and not address:
        raise InvalidValueError("a pointer that the call needs is null")
    return <char*>address


def view(size_t address, size_t size):
    return PyMemoryView_FromMemory(_checked(address, size), size, PyBUF_WRITE)


def read(size_t address, size_t size):
    return PyBytes_FromStringAndSize(_checked(address, size), size)


def read_mapped(size_t address, size_t size):
    cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
    cdef iovec local = iovec(PyBytes_AS_STRING(data), size), remote = iovec(<void*>address, size)
    cdef ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0)
    if count < 0 and errno != EFAULT:  # A sandbox forbids the system call.
        return read(address, size)
    return data[: max(count, 0)]


def write(size_t address, const unsigned char[::1] data):
    if len(data):
        memcpy(_checked(address, 1), &data[0], len(data))


cpdef str string(size_t address):
    cdef char* text = _checked(address, 1)
    return PyUnicode_DecodeUTF8(text, strlen(text), "surrogateescape")


cpdef size_t keep(str text) except 0:
    return <size_t>PyBytes_AS_STRING(_kept.setdefault(text, text.encode("utf8", "surrogateescape")))


def address_of(const unsigned char[::1] data):
    return <size_t>&data[0]


def numbers(size_t address, size_t count, str code="Q"):
    return _typed(address, count, code).tolist() if count else []


def write_numbers(size_t address, values, str code="Q"):
    if values:
        target = _typed(address, len(values), code)
        for index, value in enumerate(values):
            target[index] = value


cdef _typed(size_t address, size_t count, str code):
    if count >> 26:
        raise InvalidValueError(f"a count of {count} is absurd")
    return view(address, count * (8 if code in "qQ" else 4)).cast(code)


def call(size_t function, uint64_t first=0, uint64_t second=0, uint64_t third=0):
    cdef uint64_t result
    with nogil:
        result = (<uint64_t (*)(uint64_t, uint64_t, uint64_t) noexcept nogil>function)(
            first, second, third
        )
    return result
