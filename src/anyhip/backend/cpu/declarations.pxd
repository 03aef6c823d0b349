# The C++ in native/, as Cython sees it.

from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector


cdef extern from "native/worker.hpp" namespace "anyhip" nogil:
    bint is_worker


cdef extern from "native/debugger.hpp" namespace "anyhip" nogil:
    ctypedef struct Announcement:
        const char* object
        uint64_t size

    void announce(Announcement& announcement)
    void withdraw(Announcement& announcement)
    bint expect_debugger()


cdef extern from "native/queue.hpp" namespace "anyhip" nogil:
    bint start_scheduler(unsigned cores)
    bint forked()
    void intercept_faults(uintptr_t interceptor)

    int reserve_range(size_t size, size_t alignment, uintptr_t* address)
    int unreserve_range(uintptr_t address, size_t size)
    int map_file(uintptr_t address, size_t size, int descriptor, uint64_t offset)
    int unmap_file(uintptr_t address, size_t size)
    int discard_file(int descriptor, uint64_t offset, size_t size)

    enum class Kind(uint32_t):
        nothing, launch, copy, fill, host_call, write_value, wait_value

    ctypedef struct Launch:
        uintptr_t entry
        uint32_t grid[3]
        uint32_t block[3]
        uint32_t shared
        bint cooperative

    ctypedef struct Transfer:
        uintptr_t target, source
        size_t width, height, depth, target_row, target_slice, source_row, source_slice
        uint32_t value, element

    ctypedef struct HostCall:
        uintptr_t function, argument

    ctypedef struct Value:
        uintptr_t address
        uint64_t value, mask
        uint32_t size, condition

    ctypedef struct Work:
        Kind kind
        uint32_t argument_bytes
        const void* arguments
        Launch launch
        Transfer transfer
        HostCall call
        Value value

    enum class Cause:
        pass

    ctypedef struct Fault:
        Cause cause
        uintptr_t address, entry
        char* text
        bint has_block
        uint32_t block[3]
        uint32_t last[3]
        uintptr_t trail[512]

    cppclass Counted:
        void release()

    cppclass Heap:
        void guarantee(size_t bytes)
        size_t used()

    cppclass Device(Counted):
        Device() except +
        Heap heap
        atomic[uint64_t] stack_bytes
        bint faulted()
        Fault fault()
        void reset()

    cppclass Stamp(Counted):
        Stamp() except +
        uint64_t time

    cppclass Replay(Counted):
        Replay() except +
        void add(const Work& work, const vector[uint32_t]& after) except +
        void seal() except +
        void update(uint32_t index, const Work& work) except +

    cppclass Queue(Counted):
        Queue(Device& device, int priority) except +
        bint try_now(const Work& work)
        void submit(const Work& work) except +
        void submit(Replay& replay) except +
        void submit(Stamp& stamp) except +
        void follow(Queue& other, uint64_t position) except +
        uint64_t end()
        bint reached(uint64_t position)
        bint wait(uint64_t position, uint64_t timeout, bint spin)
