cimport cython

from anyhip.backend.seam cimport Fence, Queue
from anyhip.base.clock cimport Resource, Timeline, join
from anyhip.base.commands cimport Command
from anyhip.base.lock cimport Lock
from anyhip.runtime.observers cimport Observer

cdef list OBSERVERS, OPEN

cdef class Stream


@cython.final
cdef class Mark:
    cdef long long count
    cdef Fence fence


@cython.final
cdef class Point:
    cdef readonly Stream stream
    cdef readonly long long count
    cdef readonly dict clock
    cdef readonly Fence fence

    cpdef bint done(self) except -1
    cpdef void wait(self)
    cpdef void wait_privately(self)
    @cython.locals(timeline=Timeline, count=cython.longlong, observer=Observer)
    cdef void _order_host(self)


cdef class Stream(Timeline):
    cdef readonly object device
    cdef readonly bint is_null, blocking, threaded, shared, destroyed
    cdef readonly int priority
    cdef readonly long long number
    cdef public object capture
    cdef readonly dict clock
    cdef Lock _lock
    cdef object _switches, _marks, _owners
    cdef Queue _queue
    cdef bint _lends_queue, _is_ahead
    cdef Mark _tail
    cdef Py_ssize_t _backlog
    cdef dict _observed_clock, _passed_clock, _ahead
    cdef Stream _null
    cdef long long _null_seen
    cdef object __weakref__

    @cython.locals(partners=list)
    cpdef void submit(self, Command command)
    @cython.final
    cdef bint try_submit(self, Command command) except -1
    @cython.locals(other=Stream)
    cdef void _enqueue_between(self, Command command, list partners)
    cpdef bint captured_by_driver(self) except -1
    cpdef void require_uncaptured(self)
    cpdef long long tick(self) except -1
    cdef bint is_plain(self) except -1
    cdef long long try_tick(self) except -1
    @cython.locals(observer=Observer)
    cpdef long long tick_quietly(self) except -1
    cpdef void follow(self, Point point)
    cpdef void wait_privately(self, Stream other, long long count)
    cpdef bint follows(self, Timeline timeline, long long count) except -1
    @cython.locals(null=Stream, point=Point)
    cpdef void join_implicit(self)
    @cython.locals(other=Stream, point=Point)
    cdef void _join_blocking(self)
    cdef void _leave_ahead(self, Stream null, long long count)
    @cython.final
    @cython.locals(queue=Queue, resource=Resource)
    cdef void _enqueue(self, Command command)
    @cython.locals(observer=Observer, given=Command)
    cdef void _submit_observed(self, Command command, Queue queue)
    @cython.locals(other=Stream, observer=Observer)
    cdef void _follow(self, Point point)
    @cython.locals(queue=Queue)
    cdef void _wait(self, Fence fence)
    @cython.final
    cdef long long _count_work(self) except -1
    @cython.final
    cdef long long _count_idly(self) except -1
    @cython.final
    cdef long long _count(self) except -1
    @cython.final
    cdef Queue _lock_queue(self)
    @cython.locals(point=Point)
    cpdef Point point(self, bint timed)
    @cython.locals(mark=Mark)
    cpdef Fence fence_after(self, long long count)
    @cython.locals(mark=Mark)
    cdef Fence _mark(self, bint timed)
    @cython.locals(mark=Mark)
    cpdef bint reached(self, long long count) except -1
    @cython.locals(mark=Mark)
    cdef void _poll(self)
    @cython.locals(timeline=Timeline)
    cpdef void observe(self, Point point)
    cdef void _limit_backlog(self)
    cdef void _tidy(self)
    cpdef void synchronize(self)
    @cython.locals(point=Point)
    cpdef void wait_until(self, long long count, bint promised=*)
    cpdef bint query(self) except -1
    cdef Point _host_point(self, str call)
    cpdef void require_alive(self)


@cython.locals(resource=Resource, streams=list, asked=list)
cdef list _partner_streams(Command command, Stream own)
cdef void _raise_finished(Timeline timeline, long long count) noexcept
