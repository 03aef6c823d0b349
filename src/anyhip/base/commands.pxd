cimport cython


cdef class Function:
    cdef public size_t handle, static_shared, local_bytes
    cdef public unsigned max_threads, registers
    cdef public object signature


@cython.final
cdef class Shape:
    cdef readonly unsigned grid_x, grid_y, grid_z, block_x, block_y, block_z
    cdef readonly size_t shared
    cdef readonly bint cooperative


@cython.locals(shape=Shape)
cpdef Shape make_shape(
    unsigned grid_x, unsigned grid_y, unsigned grid_z,
    unsigned block_x, unsigned block_y, unsigned block_z, size_t shared, bint cooperative,
)


cdef class Command:
    cdef public list resources
    cdef public object owner


@cython.final
cdef class Launch(Command):
    cdef readonly object kernel
    cdef readonly Function function
    cdef readonly Shape shape
    cdef readonly bytes arguments


@cython.locals(launch=Launch)
cpdef Launch make_launch(kernel, Function function, Shape shape, bytes arguments, list resources)


cdef class Copy(Command):
    cdef readonly size_t target, source, width, height, depth
    cdef readonly size_t target_row, target_slice, source_row, source_slice


@cython.locals(copy=Copy)
cpdef Copy make_row(size_t target, size_t source, size_t width, list resources, owner)


cdef class Fill(Command):
    cdef readonly size_t target, width, height, depth, target_row, target_slice
    cdef readonly unsigned value, element


cdef class HostCall(Command):
    cdef readonly size_t function, argument


cdef class WriteValue(Command):
    cdef readonly size_t address
    cdef readonly unsigned long long value
    cdef readonly unsigned size


cdef class WaitValue(Command):
    cdef readonly size_t address
    cdef readonly unsigned long long value, mask
    cdef readonly unsigned size, condition


cdef class Run(Command):
    cdef readonly object replay
