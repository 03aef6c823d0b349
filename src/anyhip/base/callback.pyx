"""Python callables in the form of C host functions."""


cdef void _call(void* function) noexcept with gil:
    (<object>function)()


def as_host_function(function):
    return <size_t>&_call, <size_t><void*>function
