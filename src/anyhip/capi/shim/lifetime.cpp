// When Python may be entered: its start, each thread's state, fork and exit (LOCK-6, LOCK-7).
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>

#include "internal.hpp"

namespace anyhip {
namespace {

enum class State { idle, starting, running, failed, forked, ended };

std::atomic<State> state{State::idle};
std::atomic<bool> owns_python{false};
std::mutex start_mutex;  // never taken by a thread that may hold the GIL

void complain(const char* message) { dprintf(STDERR_FILENO, "anyhip: %s\n", message); }

// Gives a C thread one Python thread state for its whole life, and so one set of thread-locals.
// Calls from later destructors of that thread get a temporary state each.
thread_local bool thread_seen = false;

struct KeptState {
  PyThreadState* kept;

  KeptState() {
    PYTHON(PyGILState_Ensure)();
    kept = PYTHON(PyEval_SaveThread)();
  }

  ~KeptState() {
    const bool exiting = syscall(SYS_gettid) == getpid();
    if (exiting || state != State::running || !PYTHON(Py_IsInitialized)()) return;
    PYTHON(PyEval_RestoreThread)(kept);
    PYTHON(PyGILState_Release)(PyGILState_UNLOCKED);
  }
};

void keep_thread_state() {
  if (thread_seen || PYTHON(PyGILState_GetThisThreadState)()) return;
  thread_seen = true;
  thread_local KeptState kept;
}

bool attach_bridge() {
  keep_thread_state();
  const PyGILState_STATE gil = PYTHON(PyGILState_Ensure)();
  PyObject* bridge = PYTHON(PyImport_ImportModule)("anyhip.capi.bridge.calls");
  const bool attached = bridge && PYTHON(PyObject_CallMethod)(bridge, "attach", "K", Word(&shim));
  if (!attached) PYTHON(PyErr_PrintEx)(0);
  PYTHON(PyGILState_Release)(gil);
  return attached;
}

void drain() {
  if (InPython python{InPython::only_if_running}; python && !shim.drain()) state = State::ended;
}

// After every static destructor of the program, any of which may have queued more work.
__attribute__((destructor)) void finish() {
  if (!owns_python) return;
  if (InPython python{InPython::only_if_running}) shim.finish();
}

void settle(const char* problem) {
  if (problem) complain(problem);
  state = problem ? State::failed : State::running;
}

// False also where the process has no Python.
bool python_says(const char* predicate) {
  const auto function = (int (*)())dlsym(RTLD_DEFAULT, predicate);
  return function && function();
}

void start_or_join() {
  const char* const no_bridge = "the runtime could not be imported";
  State expected = State::idle;
  state.compare_exchange_strong(expected, State::starting);
  if (python_says("Py_IsInitialized") && !owns_python) {
    const auto* version = (const unsigned long*)dlsym(RTLD_DEFAULT, "Py_Version");
    if (!version || *version >> 16 != PY_VERSION_HEX >> 16)
      return settle("this process runs another version of Python than anyhip was built for");
    // Several threads may get here; Python's import lock orders them.
    return settle(attach_bridge() ? nullptr : no_bridge);
  }
  const std::lock_guard<std::mutex> lock(start_mutex);
  if (state != State::starting) return;
  if (python_says(PY_MINOR_VERSION < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing"))
    return settle("this process has already finalized its Python");
  owns_python = true;
  const char* problem = start_interpreter();
  if (!problem && !attach_bridge()) problem = no_bridge;
  // Registered after the devices' drivers have started, so that it runs before they stop.
  if (!problem) atexit(drain);
  settle(problem);
}

__attribute__((constructor)) void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (state != State::idle) state = State::forked;
  });
}

hipError_t admit(InPython::Need need) {
  if (state < State::running && need == InPython::start) start_or_join();
  if (state == State::running) return PYTHON(Py_IsInitialized)() ? hipSuccess : hipErrorDeinitialized;
  static std::atomic<pid_t> told{0};
  if (state == State::forked && need == InPython::start && told.exchange(getpid()) != getpid())
    complain("HIP cannot be used in a child forked after the first call; use `spawn` or exec");
  return hipErrorNotInitialized;
}

}  // namespace

bool python_runs() { return admit(InPython::only_if_running) == hipSuccess; }

bool is_moot(const InPython& python, const char* call) {
  if (python.refusal != hipErrorDeinitialized) return false;
  for (const char* verb : {"Free", "Destroy", "destroy", "Release", "Unload", "Unregister", "Close"})
    if (strstr(call, verb)) return true;
  return false;
}

InPython::InPython(Need need) : refusal(admit(need)) {
  if (!*this) return;
  keep_thread_state();
  takes_turn_ = !PYTHON(PyGILState_Check)();
  if (takes_turn_) shim.begin_call();
  gil_ = PYTHON(PyGILState_Ensure)();
}

InPython::~InPython() {
  if (!*this) return;
  PYTHON(PyGILState_Release)(PyGILState_STATE(gil_));
  if (takes_turn_) shim.end_call();
}

}  // namespace anyhip
