cimport cython

from anyhip.base.clock cimport Resource
from anyhip.base.lock cimport Lock
from anyhip.memory.pool.chunks cimport Chunks
from anyhip.memory.pool.free_lists cimport Layout
from anyhip.memory.pool.placement cimport Placer
from anyhip.memory.pool.spans cimport Lender, Shelf, Span, make_span
from anyhip.runtime.stream cimport Stream
from anyhip.space.allocation cimport Allocation

cdef int IDLE, LIVE
cdef long long ANY_STAMP
cdef size_t _FILLER
cdef double _NEAR_PEAK
cdef list _NO_GIFTS, OBSERVERS


cdef class MemoryPool(Lender):
    cdef public double slack
    cdef readonly object memory, device, name
    cdef public size_t threshold, used_peak, reserved_peak
    cdef readonly size_t max_size, used
    cdef public int handle_types
    cdef public bint internal_dependencies
    cdef readonly bint destroyed
    cdef size_t _limit, _slot, _demand, _valley, _lull
    cdef bint _wasteful, _gaps
    cdef Lock _lock
    cdef Layout _layout
    cdef Chunks _chunks
    cdef Placer _placer
    cdef list _arenas, _given

    @cython.locals(span=Span)
    cpdef Allocation allocate(self, size_t size, Stream stream)
    cdef Span lend_again(self, size_t size, Stream stream)
    @cython.locals(own=Shelf)
    cdef bint _adopts(self, Span span, Stream stream) except -1
    @cython.final
    cdef inline void _hand_out(self, Span span, size_t size) noexcept
    @cython.locals(length=size_t, shelf=Shelf, span=Span)
    cdef Span _lend(self, size_t size, Stream stream, list gifts)
    @cython.locals(span=Span, address=size_t, holder=Shelf)
    cdef Span _reuse(self, size_t length, Shelf shelf)
    cdef Span _best_fit(self, size_t length, Shelf shelf)
    cdef Span _fill_hole(self, Span idle, size_t length, Stream stream)
    @cython.locals(span=Span, other=Shelf)
    cdef Span _grow(self, size_t length, Shelf shelf, list gifts)
    cdef void _expect_lull(self, size_t live)
    @cython.locals(span=Span)
    cdef Span _lend_when_short(self, size_t size, Stream stream)
    @cython.locals(other=MemoryPool)
    cdef Span _lend_from_others(self, size_t size, Stream stream)
    @cython.locals(span=Span)
    cdef object _idle_chunks(self)
    @cython.locals(span=Span)
    cdef void _give_away(self, Stream stream, Py_ssize_t wanted, list gifts)
    cdef bint _wait_for_some(self, Stream stream) except -1
    cpdef void free(self, Span span, Stream stream)
    cdef bint try_drop(self, Span span, Stream stream) except -1
    cpdef void drop(self, Span span, Stream stream, Resource resource)
    cdef void _give_back(self, Span span, Stream stream, long long count, dict uses)
    @cython.locals(shelf=Shelf, stamps=list)
    cpdef void reclaim(self, bint wait)
    @cython.locals(span=Span)
    cpdef void trim(self, size_t keep)
    @cython.final
    cdef bint _has_excess(self, size_t keep) except -1
    cdef list _vacate(self, Span span, size_t size)
    @cython.locals(span=Span)
    cdef void _release_arenas(self)
    @cython.locals(span=Span)
    cpdef Span block_at(self, size_t address)
    @cython.locals(span=Span)
    cpdef list blocks(self)


@cython.locals(pool=MemoryPool)
cpdef void release_excess(list pools)
