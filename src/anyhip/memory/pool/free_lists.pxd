cimport cython

from anyhip.memory.pool.spans cimport Shelf, Span, make_span
from anyhip.runtime.stream cimport Stream

cdef int HELD, IDLE, LEAVING, RECENT, VACANT, _STRIDE
cdef size_t _LEAST_WATCHED
cdef object bisect_left, bisect_right


@cython.final
cdef class Layout:
    cdef bint opportunistic
    cdef Shelf common, recents, vacant, last_shelf
    cdef Span latest
    cdef dict shelves, unwatched
    cdef list waiting, held, _leaving, _starts, _landmarks
    cdef size_t _slot, watch_step
    cdef Py_ssize_t _shelf_limit

    cdef void add_range(self, Span span)
    cdef void remove_range(self, Span span)
    @cython.locals(index=Py_ssize_t, span=Span, steps=int)
    cdef Span span_at(self, size_t address)
    cdef void _add_landmark(self, Span span)
    cdef void _remove_landmark(self, Span span)
    @cython.locals(rest=Span)
    cdef Span split(self, Span span, size_t length)
    cdef void absorb(self, Span span, Span following)
    @cython.locals(shelf=Shelf, front=Span)
    cdef Span carve(self, Span span, size_t address, size_t length)
    @cython.locals(shelf=Shelf)
    cdef Shelf shelf_of(self, Stream stream)
    cdef void unshelve(self, Span span) noexcept
    @cython.locals(shelf=Shelf)
    cdef void keep_recent(self, Span span)
    cdef bint has_room(self, Stream stream) noexcept
    @cython.locals(shelf=Shelf)
    cdef void set_latest(self, Span span)
    @cython.locals(line=Stream)
    cdef void keep_shared(self, Span span, Stream stream, long long count, dict uses)
    cdef Span take_recent(self, Shelf shelf)
    cdef void settle_recent(self, Shelf shelf)
    cdef void shelve(self, Span span)
    cdef bint _mergeable(self, Span span, Span other) noexcept
    cdef void _merge(self, Span span, Span following)
    cdef void _enlist(self, Shelf shelf, long long count)
    cdef void vacate(self, Span span)
    @cython.locals(shelf=Shelf)
    cdef void watch(self, size_t demand)
    cdef bint crowded(self) except -1
    @cython.locals(shelf=Shelf, span=Span)
    cdef void sweep(self, bint share, bint short_of_room)
    @cython.locals(span=Span, uses=dict, line=Stream)
    cdef void _sweep_held(self)
    cdef void _sweep_shelf(self, Shelf shelf, bint share, bint short_of_room)
    @cython.locals(span=Span)
    cdef void restamp(self, Shelf shelf, long long latest, Stream line, long long count)
    @cython.locals(shelf=Shelf, richest=Shelf, span=Span)
    cdef bint wait_for_some(self, Stream stream) except -1
    @cython.locals(line=Stream, shelf=Shelf)
    cdef void _forget_streams(self)
