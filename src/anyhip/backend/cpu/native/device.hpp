// What the queues of one CPU device share.
#pragma once

#include "fault.hpp"
#include "heap.hpp"
#include "sync.hpp"

namespace anyhip {

class Device : public Counted {
 public:
  // From then until `reset`, its queues skip launches, copies, fills and value waits. They still
  // make host calls and write values, on which others may wait.
  bool faulted() const { return faulted_.load(); }

  // Keeps the fault, and says so, only if it is the first.
  bool record(const Fault& fault) {
    Lock lock(lock_);
    if (faulted()) return false;
    fault_ = fault;
    faulted_.store(true);
    return true;
  }

  Fault fault() {
    Lock lock(lock_);
    return fault_;
  }

  void reset() {
    heap.clear();
    faulted_.store(false);
  }

  std::atomic<uint64_t> stack_bytes{0};  // The program's limit for each thread.
  alignas(cache_line) Heap heap;

 private:
  alignas(cache_line) std::atomic<bool> faulted_{false};
  Mutex lock_;
  Fault fault_{};
};

}  // namespace anyhip
