"""Shared cells, file locks and the server, for Python."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetFromErrno
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memset
from libcpp cimport bool
from libcpp.atomic cimport atomic
from libcpp.string cimport string
from libcpp.vector cimport vector
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap


cdef extern from "native/cells.hpp" namespace "anyhip::ipc" nogil:
    const int64_t presence
    bool set_lock(int, int64_t, bool)
    bool is_locked(int, int64_t)

    cppclass Visitor:
        int file
        uint64_t number
        bool sees(uint64_t)

    cppclass RecordSeries:
        atomic[uint64_t] done

    cppclass CCell "anyhip::ipc::Cell":
        atomic[uint64_t] seal, visits, latest
        RecordSeries* series

    void give_up(CCell&, uint64_t)
    uint64_t extend(CCell&, uint64_t, const Visitor&, bool)
    uint64_t begin(CCell&, const Visitor&, bool)

    enum class Outcome:
        pending, done, lost

    cppclass Moment "anyhip::ipc::Watcher::Clock::time_point":
        pass

    Moment now "anyhip::ipc::Watcher::Clock::now"()

    cppclass CWatcher "anyhip::ipc::Watcher":
        RecordSeries* series
        uint64_t count
        Visitor self
        atomic[bool]* alarm
        Outcome peek()
        Outcome look()
        Outcome wait_briefly(Moment)

    void hold_queue(void*)


cdef extern from "native/server.hpp" namespace "anyhip::ipc" nogil:
    const unsigned batch_size

    struct Source:
        uintptr_t function
        uint64_t scope, item

    cppclass CServer "anyhip::ipc::Server":
        void start(int) except +
        void offer(const string&, vector[Source]) except +
        void withdraw(const string&)


BATCH = batch_size
CELL_SIZE = sizeof(CCell)
HOLD_QUEUE = <uintptr_t>&hold_queue
PENDING, DONE, LOST = <int>Outcome.pending, <int>Outcome.done, <int>Outcome.lost


@cython.final
cdef class File:
    cdef Visitor visitor

    def __init__(self, int descriptor):
        self.visitor.file = descriptor

    def map(self, size_t offset, size_t size):
        cdef void* pages = mmap(
            NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, self.visitor.file, offset
        )
        if pages == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        return <uintptr_t>pages

    @staticmethod
    def unmap(uintptr_t address, size_t size):
        munmap(<void*>address, size)

    def enter(self, uint64_t number):
        self.visitor.number = number
        self.lock(presence + number)

    def sees(self, uint64_t number):
        return self.visitor.sees(number)

    def lock(self, int64_t cell):
        if not set_lock(self.visitor.file, cell, True):
            PyErr_SetFromErrno(OSError)

    def unlock(self, int64_t cell):
        set_lock(self.visitor.file, cell, False)

    def is_locked(self, int64_t cell):
        return is_locked(self.visitor.file, cell)


@cython.final
cdef class Cell:
    cdef CCell* core
    cdef File file

    def __init__(self, File file not None, uintptr_t address):
        self.file = file
        self.core = <CCell*>address

    def clear(self):
        memset(<void*>self.core, 0, sizeof(CCell))

    @property
    def seal(self):
        return self.core.seal.load()

    @seal.setter
    def seal(self, uint64_t seal):
        self.core.seal.store(seal)

    @property
    def visits(self):
        return self.core.visits.load()

    def visit(self):
        return self.core.visits.fetch_add(1) + 1

    @property
    def latest(self):
        return self.core.latest.load()

    @latest.setter
    def latest(self, uint64_t record):
        self.core.latest.store(record)

    def begin(self, bint wakes):
        return begin(self.core[0], self.file.visitor, wakes)

    def extend(self, uint64_t previous, bint wakes):
        return extend(self.core[0], previous, self.file.visitor, wakes)

    def give_up(self, uint64_t record):
        give_up(self.core[0], record)

    cdef RecordSeries* series(self, uint64_t record) noexcept:
        return &self.core.series[record % 32 % 31]  # Shared memory may hold anything.

    def word(self, uint64_t record):
        return <uintptr_t>&self.series(record).done, record // 32

    def watch(self, uint64_t record, Alarm alarm not None):
        cdef Watcher watcher = Watcher.__new__(Watcher)
        watcher.core.series = self.series(record)
        watcher.core.count = record // 32
        watcher.core.self = self.file.visitor
        watcher.core.alarm = &alarm.raised
        watcher.alarm = alarm
        return watcher


@cython.final
cdef class Alarm:
    cdef atomic[bool] raised

    def take(self):
        return self.raised.exchange(False)


@cython.final
cdef class Watcher:
    cdef CWatcher core
    cdef Alarm alarm

    @property
    def address(self):
        return <uintptr_t>&self.core

    def peek(self):
        return <int>self.core.peek()

    def look(self):
        return <int>self.core.look()

    def wait(self):
        cdef Moment start = now()
        cdef Outcome outcome = self.core.peek()
        while outcome == Outcome.pending:
            with nogil:
                outcome = self.core.wait_briefly(start)
            PyErr_CheckSignals()
        return <int>outcome


@cython.final
cdef class Server:
    cdef CServer* core  # Never freed: its thread may outlive Python.

    def __init__(self, int listener):
        self.core = new CServer()
        self.core.start(listener)

    def offer(self, string token, places):
        cdef vector[Source] sources
        for place in places:
            sources.push_back(Source(place[0], place[1], place[2]))
        with nogil:
            self.core.offer(token, sources)

    def withdraw(self, string token):
        with nogil:
            self.core.withdraw(token)
