from libc.stdint cimport uint64_t

cpdef object own_state()
cpdef void forget_latest() noexcept
cpdef uint64_t thread_number() noexcept
