"""The parts of the checker that run without the GIL, or go over memory a byte at a time."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.errno cimport errno
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport sort
from libcpp.memory cimport make_shared, shared_ptr
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.utility cimport move
from libcpp.vector cimport vector
from posix.mman cimport MAP_FAILED, MAP_FIXED, MAP_SHARED, PROT_NONE, PROT_READ, PROT_WRITE
from posix.mman cimport mmap, mprotect

import os
from typing import NamedTuple


cdef extern from "native/record.hpp" namespace "anyhip::threads" nogil:
    cdef struct Range:
        uint64_t start, end

    cdef struct Party:
        uint64_t thread

    cdef cppclass Finding:
        int problem, space, level
        Party first, second
        uint64_t address, size
        Range array
        unsigned barrier_rank

    cdef cppclass Report:
        Finding finding
        string sites[2]

    cdef cppclass Extremes:
        string line
        unsigned flags
        uint64_t addresses[2]
        uint64_t threads[2]

    cdef cppclass Outcome:
        vector[Report] reports
        vector[Extremes] extremes
        uint64_t shadow_bytes

    cdef cppclass NativeHeap "anyhip::threads::Heap":
        void clear()

    cdef struct Pointer:
        unsigned offset
        Range allocation

    cdef cppclass Settings:
        bint finds_races, in_lockstep
        uint64_t heap_limit
        NativeHeap* heap
        vector[Pointer] pointers


cdef extern from "native/record.hpp" nogil:
    bint follows_unwritten "anyhip::unwritten::is_followed"
    bint follow_unwritten "anyhip::unwritten::follow"(uint64_t address, uint64_t size)
    void set_unwritten "anyhip::unwritten::set"(uint64_t address, uint64_t size, bint value)
    void clear_unwritten "anyhip::unwritten::forget"(uint64_t address, uint64_t size)


cdef extern from "native/library_calls.hpp" nogil:
    void patch_imports "anyhip::library_calls::patcher.update"() except +


cdef extern from "native/record.hpp" namespace "anyhip" nogil:
    cdef cppclass FreshBytes:
        uint64_t address, size
        vector[shared_ptr[FreshBytes]] earlier
        bint is_done
        void settle(bint marks)

    cdef struct Transfer:
        uint64_t target, source, width, height, depth
        uint64_t target_row, target_slice, source_row, source_slice

    cdef cppclass ByteSet:
        void append_range(uint64_t start, uint64_t end) except +
        bint empty()
        uint64_t start()
        uint64_t end()
        uint64_t count()
        bint equals(const ByteSet&)
        ByteSet unite(const ByteSet&) except +
        ByteSet subtract(const ByteSet&) except +
        ByteSet intersect(const ByteSet&) except +

    cdef cppclass Entry:
        int what, flags
        uint64_t serial, thread
        Outcome outcome
        vector[pair[string, ByteSet]] footprint
        vector[uintptr_t] stack
        vector[pair[uintptr_t, uintptr_t]] ranges

    cdef cppclass Journal:
        vector[Entry] take()
        void evaluated()
        bint await_entries()
        void close()

    cdef cppclass Record:
        Record(uint64_t serial, uintptr_t function, uintptr_t argument) except +
        vector[shared_ptr[FreshBytes]] fresh
        vector[Transfer] transfers
        Settings settings

    Journal journal
    int command_ended, call_began
    void begin_record "anyhip::Record::begin"(Record*)
    void end_record "anyhip::Record::end"(Record*)
    void call_record "anyhip::Record::call"(Record*)
    vector[uintptr_t] native_stack "anyhip::call_stack"() except +


cdef extern from "native/page_watch.hpp" namespace "anyhip::page_watch" nogil:
    enum Level:
        open_page, read_only_page, closed_page

    bint on_fault(void*, void*)
    void set_level(uintptr_t start, uintptr_t end, Level level, bint only_raise)
    const uintptr_t slice_bytes
    void prepare()
    bint map_slice(uintptr_t start)
    void unmap_slice(uintptr_t start)
    bint map_twins "anyhip::twins::map"(uintptr_t address, size_t size)
    void unmap_twins "anyhip::twins::unmap"(uintptr_t address, size_t size)
    void adopt(uintptr_t start, uintptr_t end)
    void discard(uintptr_t start, uintptr_t end)


cdef extern from "<dlfcn.h>" nogil:
    ctypedef struct Dl_info:
        pass

    int RTLD_DL_LINKMAP
    int dladdr1(const void*, Dl_info*, void**, int)


cdef extern from "<link.h>":
    struct link_map:
        uintptr_t l_addr
        char* l_name


ENDED, CALL_BEGAN = command_ended, call_began
BEGIN_RECORD = <uintptr_t>&begin_record
END_RECORD, CALL_RECORD = <uintptr_t>&end_record, <uintptr_t>&call_record
ON_FAULT = <uintptr_t>&on_fault
SLICE_BYTES = slice_bytes


@cython.final
cdef class Bytes:
    cdef ByteSet members
    cdef readonly uint64_t start, end

    def __init__(self, uint64_t address=0, uint64_t width=0, size_t height=1, size_t depth=1,
                 uint64_t row=0, uint64_t layer=0):
        cdef size_t y, z
        cdef uint64_t start
        for z in range(depth):
            for y in range(height):
                start = address + z * layer + y * row
                self.members.append_range(start, start + width)
        self.measure()

    cdef void measure(self) noexcept:
        if not self.members.empty():
            self.start, self.end = self.members.start(), self.members.end()

    def __bool__(self):
        return not self.members.empty()

    def count(self):
        return self.members.count()

    def __eq__(self, Bytes other not None):
        return self.members.equals(other.members)

    def __or__(self, Bytes other not None):
        return wrap(self.members.unite(other.members))

    def __sub__(self, Bytes other not None):
        return wrap(self.members.subtract(other.members))

    def __and__(self, Bytes other not None):
        if self.end <= other.start or other.end <= self.start:
            return NOTHING
        return wrap(self.members.intersect(other.members))


cdef Bytes NOTHING = Bytes()


cdef Bytes wrap(ByteSet members):
    cdef Bytes made = Bytes.__new__(Bytes)
    made.members = move(members)
    made.measure()
    return made


def new_record(uint64_t serial, uintptr_t function=0, uintptr_t argument=0):
    return <uintptr_t>new Record(serial, function, argument)


@cython.final
cdef class Fresh:
    cdef shared_ptr[FreshBytes] bytes

    def __init__(self, uint64_t address, uint64_t size, list earlier):
        cdef Fresh other
        self.bytes = make_shared[FreshBytes]()
        self.bytes.get().address, self.bytes.get().size = address, size
        for other in earlier:
            self.bytes.get().earlier.push_back(other.bytes)

    def apply(self):
        with nogil:
            self.bytes.get().settle(True)

    def cancel(self):
        with nogil:
            self.bytes.get().settle(False)

    def is_done(self):
        return self.bytes.get().is_done

    def is_pending(self):
        return self.bytes.use_count() > 1 and not self.bytes.get().is_done


@cython.final
cdef class Heap:
    cdef NativeHeap* blocks  # Never deleted, since a kernel may outlive the interpreter.

    def __cinit__(self):
        self.blocks = new NativeHeap()

    def clear(self):
        self.blocks.clear()


def add_fresh(uintptr_t record, Fresh fresh not None):
    (<Record*>record).fresh.push_back(fresh.bytes)


def add_transfer(uintptr_t record, *numbers):
    cdef Transfer t
    t.target, t.source, t.width, t.height, t.depth = numbers[:5]
    t.target_row, t.target_slice, t.source_row, t.source_slice = numbers[5:]
    (<Record*>record).transfers.push_back(t)


def set_up_launch(uintptr_t record, bint finds_races, bint in_lockstep, Heap heap not None,
                  uint64_t heap_limit, pointers):
    cdef Settings* settings = &(<Record*>record).settings
    cdef Pointer pointer
    settings.finds_races, settings.in_lockstep = finds_races, in_lockstep
    settings.heap, settings.heap_limit = heap.blocks, heap_limit
    for offset, start, end in pointers:
        pointer.offset, pointer.allocation.start, pointer.allocation.end = offset, start, end
        settings.pointers.push_back(pointer)


ThreadReport = NamedTuple("ThreadReport", [
    ("problem", int), ("sites", tuple), ("threads", tuple), ("space", int), ("address", int),
    ("size", int), ("array", tuple), ("level", int), ("barrier_rank", int),
])
Extreme = NamedTuple("Extreme", [("line", bytes), ("flags", int), ("address", int), ("thread", int)])
HostAccess = NamedTuple("HostAccess", [
    ("thread", int), ("flags", int), ("stack", bytes), ("bytes", Bytes),
])


@cython.final
cdef class Ending:
    cdef Outcome outcome
    cdef readonly list sites

    @property
    def shadow_bytes(self):
        return self.outcome.shadow_bytes

    def reports(self):
        cdef Report* report
        cdef Finding* f
        found = []
        for index in range(self.outcome.reports.size()):
            report = &self.outcome.reports[index]
            f = &report.finding
            found.append(ThreadReport(
                <int>f.problem, (report.sites[0], report.sites[1]),
                (f.first.thread, f.second.thread), <int>f.space, f.address, f.size,
                (f.array.start, f.array.end), <int>f.level, f.barrier_rank))
        return found

    def extremes(self):
        cdef Extremes* each
        found = []
        for index in range(self.outcome.extremes.size()):
            each = &self.outcome.extremes[index]
            for end in 1, 0:
                found.append(
                    Extreme(each.line, each.flags, each.addresses[end], each.threads[end]))
        return found


def take_entries():
    cdef vector[Entry] entries = journal.take()
    cdef Entry* entry
    cdef size_t index, site
    cdef pair[uintptr_t, uintptr_t] one
    cdef Bytes touched
    cdef Ending ending
    taken = []
    for index in range(entries.size()):
        entry = &entries[index]
        ending = Ending.__new__(Ending)
        ending.outcome = move(entry.outcome)
        ending.sites = [
            (<bytes>entry.footprint[site].first, wrap(move(entry.footprint[site].second)))
            for site in range(entry.footprint.size())
        ]
        access = None
        if not entry.ranges.empty():
            sort(entry.ranges.begin(), entry.ranges.end())
            touched = Bytes()
            for one in entry.ranges:  # Those that overlap start where the last has ended.
                touched.members.append_range(max(one.first, touched.end), one.second)
                touched.end = max(touched.end, one.second)
            touched.measure()
            access = HostAccess(entry.thread, entry.flags, packed(entry.stack), touched)
        taken.append((entry.what, entry.serial, ending, access))
    return taken


def entries_evaluated():
    journal.evaluated()


def await_entries():
    cdef bint more
    with nogil:
        more = journal.await_entries()
    return more


def close_journal():
    journal.close()


cdef bytes packed(vector[uintptr_t]& stack):
    return PyBytes_FromStringAndSize(<char*>stack.data(), stack.size() * sizeof(uintptr_t))


def call_stack():
    cdef vector[uintptr_t] stack = native_stack()
    return packed(stack)


def locate(uintptr_t address):
    cdef Dl_info info
    cdef link_map* found = NULL
    cdef int known
    with nogil:
        known = dladdr1(<void*>address, &info, <void**>&found, RTLD_DL_LINKMAP)
    if not known or found is NULL:
        return "", address
    return os.fsdecode(<bytes>found.l_name) or os.readlink("/proc/self/exe"), address - found.l_addr


cdef require(bint has_worked):
    if not has_worked:
        raise OSError(errno, os.strerror(errno))


def prepare_watching():
    prepare()


def map_host_slice(uintptr_t start):
    require(map_slice(start))


def unmap_host_slice(uintptr_t start):
    with nogil:
        unmap_slice(start)


def reserve_twins(uintptr_t address, size_t size):
    require(map_twins(address, size))


def unreserve_twins(uintptr_t address, size_t size):
    clear_unwritten(address, size)
    unmap_twins(address, size)


def wrap_library_calls():
    with nogil:
        patch_imports()


def track_unwritten():
    global follows_unwritten
    follows_unwritten = True


def mark_written(uint64_t address, uint64_t size):
    set_unwritten(address, size, False)


def map_closed(uintptr_t address, size_t size, int descriptor, uint64_t offset):
    require(follow_unwritten(address, size))
    require(mmap(<void*>address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, descriptor, offset) != MAP_FAILED)


def set_device_pages(uintptr_t start, uintptr_t end, bint is_open):
    start -= start % 4096
    mprotect(<void*>start, end - start, PROT_READ | PROT_WRITE if is_open else PROT_NONE)


def open_pages(uintptr_t start, uintptr_t end):
    with nogil:
        set_level(start, end, open_page, False)


def protect_pages(uintptr_t start, uintptr_t end, bint from_reads):
    with nogil:
        set_level(start, end, closed_page if from_reads else read_only_page, True)


def adopt_pages(uintptr_t start, uintptr_t end):
    with nogil:
        adopt(start, end)


def discard_pages(uintptr_t start, uintptr_t end):
    with nogil:
        discard(start, end)


def read(uintptr_t address, size_t size):
    return PyBytes_FromStringAndSize(<char*>address, size)


def differences(uintptr_t address, bytes before not None):
    cdef const char* old = before
    cdef const char* now = <char*>address
    cdef size_t index, size = len(before)
    cdef ByteSet changed
    if memcmp(old, now, size):
        for index in range(size):
            if old[index] != now[index]:
                changed.append_range(address + index, address + index + 1)
    return wrap(changed)


def words(bytes data not None, uint64_t least, uint64_t end):
    cdef const char* start = data
    cdef uint64_t word
    cdef Py_ssize_t offset
    found = []
    for offset in range(0, len(data) - 7, 8):
        memcpy(&word, start + offset, 8)
        if least <= word < end:
            found.append(word)
    return found
