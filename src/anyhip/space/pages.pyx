"""Host memory, straight from the kernel."""

from libc.string cimport memmove, memset
from posix.mman cimport (
    MADV_HUGEPAGE, MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, MS_ASYNC, PROT_READ, PROT_WRITE, madvise,
    mmap, msync, munmap,
)

cdef extern from "<pthread.h>":
    """
    static _Thread_local size_t anyhip_stack_start, anyhip_stack_end;
    """
    ctypedef struct pthread_attr_t:
        pass

    unsigned long pthread_self()
    int pthread_getattr_np(unsigned long, pthread_attr_t*)
    int pthread_attr_getstack(pthread_attr_t*, void**, size_t*)
    int pthread_attr_destroy(pthread_attr_t*)
    size_t _stack_start "anyhip_stack_start", _stack_end "anyhip_stack_end"

PAGE = 4096

cdef size_t _BRIEF = 16 << 10  # Copying this takes little longer than dropping the GIL.


def map_pages(size_t size):
    cdef void* pages
    with nogil:
        pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        if pages != MAP_FAILED:
            madvise(pages, size, MADV_HUGEPAGE)  # First touches are ten times faster.
    return 0 if pages == MAP_FAILED else <size_t>pages


def unmap_pages(size_t address, size_t size):
    with nogil:
        munmap(<void*>address, size)


def is_mapped(address, size):
    cdef size_t start, length, offset
    try:
        start, length = address, size
    except OverflowError:
        return False
    if (start | length | (start + length)) >> 63:
        return False
    if _is_in_a_caller(start, start + length):
        return True
    offset = start % <size_t>PAGE
    return msync(<void*>(start - offset), length + offset, MS_ASYNC) == 0  # It only checks.


cdef bint _is_in_a_caller(size_t start, size_t end) noexcept:
    """Whether the bytes lie in this thread's live frames, as those of a short copy often do."""
    global _stack_start, _stack_end
    cdef pthread_attr_t attributes
    cdef void* lowest
    cdef size_t size
    if not _stack_end:
        _stack_end = 1  # If it cannot be found.
        if pthread_getattr_np(pthread_self(), &attributes) == 0:
            pthread_attr_getstack(&attributes, &lowest, &size)
            pthread_attr_destroy(&attributes)
            _stack_start, _stack_end = <size_t>lowest, <size_t>lowest + size
    return _stack_start <= <size_t>&size <= start and end <= _stack_end


cpdef void pack(
    size_t target, size_t source, size_t width, size_t height, size_t depth, size_t row, size_t slice,
) noexcept:
    cdef size_t y, z
    if height == 1 and depth == 1 and width <= _BRIEF:
        memmove(<void*>target, <void*>source, width)
        return
    with nogil:
        for z in range(depth):
            for y in range(height):
                memmove(<void*>target, <void*>(source + z * slice + y * row), width)
                target += width


def clear(size_t address, size_t size):
    memset(<void*>address, 0, size)


def store(size_t address, size_t word):
    (<size_t*>address)[0] = word
