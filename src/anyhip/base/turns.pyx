"""How threads that make C calls take turns at the GIL.

Whoever finds the GIL taken sleeps in the kernel, and waking takes a hundred times as long as a call.
So a thread first waits here for the *turn*, which it then holds about as long as the GIL:

- One that comes from other work spins, and gets in between two calls of the holder.
- One that makes calls back to back is *patient*. It lets the holder go on until that pauses, or for
  a millisecond, since each change of thread moves the runtime's objects to another core.

The turn guards nothing. If its holder seems stuck, a waiter takes it and asks for the GIL.
"""

from libc.stdint cimport uint64_t
from posix.unistd cimport usleep

cdef extern from * nogil:
    """
    #include <pthread.h>
    #include <stdatomic.h>

    typedef struct {
        uint64_t turn;     /* The value with which this thread took it last. */
        uint64_t left_at;
        uint64_t calm;     /* Turns since it last had to wait. */
        uint64_t streak;   /* Turns since it last stepped aside. */
        int calls;         /* How many it is in. */
        int has_waited;
    } anyhip_caller;

    static _Thread_local anyhip_caller anyhip_own;
    static pthread_mutex_t anyhip_patient = PTHREAD_MUTEX_INITIALIZER;
    /* It only rises, and is odd while the turn is held. */
    static struct { _Alignas(128) _Atomic uint64_t value; } anyhip_turn;

    static inline int anyhip_take(uint64_t seen) {
        return atomic_compare_exchange_strong(&anyhip_turn.value, &seen, (seen + 1) | 1);
    }
    #define anyhip_look() atomic_load_explicit(&anyhip_turn.value, memory_order_relaxed)
    #define anyhip_set(to) atomic_store_explicit(&anyhip_turn.value, to, memory_order_relaxed)
    #define anyhip_join_patient() pthread_mutex_lock(&anyhip_patient)
    #define anyhip_leave_patient() pthread_mutex_unlock(&anyhip_patient)
    """
    ctypedef struct Caller "anyhip_caller":
        uint64_t turn, left_at, calm, streak
        int calls
        bint has_waited

    Caller _own "anyhip_own"
    bint _take "anyhip_take"(uint64_t seen)
    uint64_t _look "anyhip_look"()
    void _set "anyhip_set"(uint64_t)
    void _join_patient "anyhip_join_patient"()
    void _leave_patient "anyhip_leave_patient"()
    uint64_t _now "__builtin_ia32_rdtsc"()
    void _pause "__builtin_ia32_pause"()

cdef enum:
    MICROSECOND = 2500  # In ticks of the time stamp counter, roughly.
    BACK_TO_BACK = MICROSECOND >> 1
    PAUSE = MICROSECOND
    STUCK = 10 * MICROSECOND
    WATCHFUL = 10 * MICROSECOND  # Then a patient thread naps between looks.
    PATIENCE = 1000 * MICROSECOND
    NAP_MICROSECONDS = 50
    LEAST_STREAK = 8
    LATELY = 16  # In turns.
    CALM = 1 << 14  # After so many turns with no wait, a thread stops reading the clock.


cdef void begin_call() noexcept nogil:
    """Before a C call takes the GIL."""
    cdef Caller* own = &_own
    own.calls += 1
    _take_turn(own)


cdef void end_call() noexcept nogil:
    """After it has dropped the GIL."""
    cdef Caller* own = &_own
    own.calls -= 1
    own.streak += 1
    _end_turn(own)
    if own.has_waited and own.calm < CALM:
        own.left_at = _now()


cdef void step_aside() noexcept nogil:
    """After dropping the GIL to wait, or to call a driver. Outside a C call it does nothing."""
    cdef Caller* own = &_own
    if own.calls:
        own.streak = 0
        _end_turn(own)


cdef void step_in() noexcept nogil:
    """Before taking the GIL again."""
    cdef Caller* own = &_own
    if own.calls:
        _take_turn(own)


cdef bint is_crowded() noexcept nogil:
    """Whether this thread is in a C call, and has lately had to wait for its turn."""
    cdef Caller* own = &_own
    return own.calls and own.has_waited and own.calm < LATELY


cdef inline void _end_turn(Caller* own) noexcept nogil:
    if _look() == own.turn:
        _set(own.turn + 1)


cdef inline void _take_turn(Caller* own) noexcept nogil:
    cdef uint64_t seen = _look()
    own.calm += 1
    if (seen & 1 and seen != own.turn) or not _take(seen):
        own.calm, own.has_waited = 0, True
        if own.streak >= LEAST_STREAK and _now() - own.left_at < BACK_TO_BACK:
            _await_pause()
        seen = _take_when_free()
    own.turn = (seen + 1) | 1


cdef uint64_t _take_when_free() noexcept nogil:
    cdef uint64_t seen, earlier = 0, since = _now()
    while True:
        seen = _look()
        if seen & 1 and seen != earlier:
            earlier, since = seen, _now()
        elif (not seen & 1 or _now() - since > STUCK) and _take(seen):
            return seen
        _pause()


cdef void _await_pause() noexcept nogil:
    """One patient thread watches the turn. The others sleep until it has had its own."""
    cdef uint64_t began, seen, since, earlier = 0
    _join_patient()
    began = _now()
    while True:
        seen, since = _look(), _now()
        while _now() - since < PAUSE:
            _pause()
        if (not seen & 1 and _look() == seen) or since - began > PATIENCE:
            break
        if since - began > WATCHFUL:
            if seen == earlier:  # It has been stuck for a whole nap.
                break
            earlier = seen
            usleep(NAP_MICROSECONDS)
    _leave_patient()
