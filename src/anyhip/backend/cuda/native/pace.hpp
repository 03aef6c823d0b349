// Tells when a queue's commands come faster than the driver takes them.
#pragma once

#include "context.hpp"

namespace anyhip::cuda {

// It times one call in a while, and the pause that follows. Streams that share a queue may race here,
// which only spoils a guess.
class Pace {
 public:
  // Asked before each call. If the caller came back sooner than a timed call took, it is true for a
  // few, since the first of them may be too brief for the next to catch up with.
  bool is_hurried() {
    const unsigned run = this->run() + 1;
    waits_.store(Fence::waits, relaxed), run_.store(run, relaxed);
    if (run % period == 0) hurried_at_.store(now() < deadline_.load(relaxed) ? run : 0, relaxed);
    return run >= least_run && run - hurried_at_.load(relaxed) < few;
  }

  template <class Call>
  Result time(const Call& call) {
    if (run_.load(relaxed) % period != period - 1) return call();
    const std::uint64_t start = now();
    const Result result = call();
    deadline_.store(2 * now() - start, relaxed);
    return result;
  }

  // The commands since the caller last waited for a fence. If it does that often, a thread in between
  // only adds time.
  unsigned run() const { return waits_.load(relaxed) == Fence::waits ? run_.load(relaxed) : 0; }

  void restart() { run_.store(0, relaxed); }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr unsigned period = 17, few = 3;    // A prime, so that no loop hides its slowest call.
  static constexpr unsigned least_run = 3 * period;  // Waking the thread costs as much as a few calls.

  static std::uint64_t now() { return __builtin_ia32_rdtsc(); }

  std::atomic<unsigned> run_{0}, hurried_at_{0}, waits_{0};
  std::atomic<std::uint64_t> deadline_{0};
};

}  // namespace anyhip::cuda
