"""Host memory, straight from the kernel."""

from libc.string cimport memmove, memset
from posix.mman cimport (
    MADV_HUGEPAGE, MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, MS_ASYNC, PROT_READ, PROT_WRITE, madvise,
    mmap, msync, munmap,
)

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
    if (address + size) >> 63:
        return False
    cdef size_t offset = address % PAGE
    return msync(<void*>(<size_t>address - offset), size + offset, MS_ASYNC) == 0  # It only checks.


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
