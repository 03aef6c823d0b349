"""Where the maths libraries' C calls enter Python."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t

from traceback import print_exc

from anyhip.libraries.entry import Entry

cdef dict _entries = {}  # By the address of the name.


cdef uint64_t _answer(const char* name, const uint64_t* words, uint64_t refusal) noexcept:
    try:
        entry = _entries.get(<size_t>name)
        if entry is None:
            entry = _entries[<size_t>name] = Entry(*name.decode().split())
        return <int64_t>entry.answer(PyBytes_FromStringAndSize(<const char*>words, entry.size))
    except BaseException:
        print_exc()
        return refusal


ANSWER = <size_t>&_answer
