#include "worker.hpp"

#include <sched.h>
#include <signal.h>

#include "library.hpp"

namespace anyhip {
namespace {

// A thread inherits its maker's cores, and a program may later bind its own threads to one each.
const cpu_set_t first_affinity = [] {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}();

}  // namespace

bool Worker::spawn(void* (*main)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, stack_size);
  pthread_attr_setguardsize(&attributes, stack_guard);
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (int signal : fault_signals) sigdelset(&blocked, signal);
  for (int signal : {SIGABRT, SIGTRAP, SIGSYS}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, main, nullptr);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  return error == 0;
}

Worker::Worker(uint32_t processor) : anyhip_worker{&kernel_library, processor, {}} {
  pthread_setname_np(pthread_self(), "anyhip worker");
  is_worker = true;
  sched_setaffinity(0, sizeof first_affinity, &first_affinity);
  _mm_setcsr(_MM_MASK_MASK);  // Not the rounding mode or the traps of the thread that made us.
}

}  // namespace anyhip
