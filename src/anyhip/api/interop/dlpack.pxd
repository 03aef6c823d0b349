from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t

cdef struct TensorLayout:
    void* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset


cdef class Viewable:
    pass


cpdef size_t host_address(array) except? 0
