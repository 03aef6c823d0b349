cdef void begin_call() noexcept nogil
cdef void end_call() noexcept nogil
cdef void step_aside() noexcept nogil
cdef void step_in() noexcept nogil
cdef bint is_crowded() noexcept nogil
