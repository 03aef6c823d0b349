cpdef long long now() noexcept
cpdef void untrack(thing) noexcept
