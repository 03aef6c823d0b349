// Catching the faults of kernels, copies and fills, so that they do not kill the process (STR-10).
#pragma once

#include <anyhip/abi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include "list.hpp"
#include "pages.hpp"
#include "sync.hpp"

namespace anyhip {

class Device;

inline constexpr int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

// `faults.py` has a message for each, in this order.
enum class Cause { address, backing, stack, arithmetic, trap, assertion, bad_free, resources, residency, misuse };

struct Fault {
  Cause cause;
  uintptr_t address;  // For `residency`, the blocks that fit.
  uintptr_t entry;    // The kernel, or 0 for another command.
  char text[2048];    // Of a failed assertion, or of a misuse.
  bool has_block;
  uint32_t block[3], last[3];  // It lay in one of the row of blocks from there to there.
  // An address in the instruction of compiled code that faulted, or that called what did. What is on
  // the stack follows, each word less one, as some are the returns to its callers.
  uintptr_t trail[512];
};

// Puts our handlers back in front of any that the program has installed since the last call.
// With `quick` it takes one signal's word for all.
void ensure_fault_handlers(bool quick);

// Sees each segmentation fault first, on any thread. True means that it has dealt with it.
using Interceptor = bool (*)(const siginfo_t*, void* context);
void intercept_faults(uintptr_t interceptor);

// Runs `body(argument)` on one of the program's threads. False if a fault ended it, which is then
// forgotten, or if there is an interceptor, to which it matters who touches a page.
bool attempt(void (*body)(const void*), const void* argument);

// One thread's protection. Faults outside `run` go to the program's own handlers.
class Guard : public Linked<Guard> {
 public:
  explicit Guard(volatile anyhip_place& place);
  ~Guard();

  // Runs `body`, unless the device has faulted. A jump may leave it at any instruction, so outside
  // a `Shield` it holds no lock and owns nothing.
  template <class Body>
  void run(Device& device, uintptr_t entry, Body body) {
    if (sigsetjmp(landing_, 0)) return recover();
    if (enter(device, entry)) body();
    device_.store(nullptr, std::memory_order_release);
  }

  // Runs a short `body` even after a fault. Only a fault of its own ends it early.
  template <class Body>
  void run_regardless(Device& device, Body body) {
    if (sigsetjmp(landing_, 0)) return recover();
    shielded_.store(true);
    enter(device, 0);
    body();
    device_.store(nullptr, std::memory_order_release);
    shielded_.store(false);
  }

  // These are for the body of `run`.
  Device& device() const { return *device_.load(relaxed); }
  [[noreturn]] void fail(Cause cause, uintptr_t address = 0, const char* text = "");
  // If this returns, the caller must run an illegal instruction. The debugger then stops there.
  void fail_unless_debugged(Cause cause, uintptr_t address = 0, const char* text = "");
  void leave_if_faulted();

  // Keeps another thread's fault from ending `run` here.
  class Shield {
   public:
    explicit Shield(Guard& guard);
    ~Shield() { guard_.shielded_.store(false); }

   private:
    Guard& guard_;
  };

  // For signal handlers. False if the signal is none of ours. It does not return for a fault.
  static bool absorb(int signal, const siginfo_t& info, const ucontext_t& context);

 private:
  bool enter(Device& device, uintptr_t entry);
  void note(Cause cause, uintptr_t address, const char* text);
  void note_block();
  void note_trail(uintptr_t instruction, uintptr_t stack);
  void recover();
  static void evict(Device& device);
  [[noreturn]] void leave();

  std::atomic<Device*> device_{nullptr};  // Set during `run`.
  std::atomic<bool> shielded_{false};
  bool failed_ = false;  // Whether `fault_` is why `run` was left.
  Fault fault_{};
  volatile anyhip_place& place_;
  sigjmp_buf landing_;

  pthread_t thread_ = pthread_self();
  sigset_t mask_;
  unsigned float_mode_ = __builtin_ia32_stmxcsr();  // A kernel may have left in another.
  uintptr_t stack_limit_ = 0, stack_guard_ = 0;
  Pages signal_stack_;
  stack_t earlier_signal_stack_;
};

}  // namespace anyhip
