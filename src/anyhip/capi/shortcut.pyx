"""hipLaunchKernel for a known kernel and stream, straight from the words that C passed."""

from libc.stdint cimport uint32_t

from anyhip.base.commands cimport Shape, make_shape
from anyhip.capi.arguments cimport pack
from anyhip.capi.registry cimport Registry
from anyhip.runtime.current cimport ThreadState
from anyhip.runtime.kernel cimport Kernel
from anyhip.runtime.stream cimport Stream

from anyhip.capi import handles

cdef dict _kernels = handles.KERNELS
cdef Registry _streams = handles.streams


cdef bint launched(const uint64_t* words, uint64_t stream_handle, ThreadState state) except -1:
    """False leaves the call to its handler, which loads the kernel or names what is wrong."""
    cdef const uint32_t* grid = <const uint32_t*>words[1]
    cdef const uint32_t* block = <const uint32_t*>words[2]
    cdef Kernel kernel = <Kernel>_kernels.get(words[0])
    cdef Stream stream = state.stream
    cdef Shape shape
    if stream_handle or not stream.is_null:
        stream = <Stream>_streams.find(stream_handle)
    if kernel is None or stream is None:
        return False
    shape = make_shape(grid[0], grid[1], grid[2], block[0], block[1], block[2], words[4], False)
    stream.submit(kernel.launch(stream.device, shape, pack(kernel, words[3], 0), None))
    return True
