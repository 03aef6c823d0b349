// Spreading the blocks of a launch, or the pieces of a copy, over cores.
#pragma once

#include "device.hpp"
#include "scheduler.hpp"

namespace anyhip {

// Who runs a command, and for whom.
struct Context {
  Worker& worker;
  Device& device;
  int priority;
};

// Less work than this is over before another thread could help.
inline constexpr float worth_sharing = 16 * microsecond;

// Up to this many pieces for each core all run at once in the end, as they may wait on each other.
inline constexpr uint64_t resident_per_core = 4;

// Nanoseconds that one piece of some kind of work took lately. It is only a hint.
class Cost {
 public:
  // Work of which nothing is known is taken to be worth sharing.
  float get() const {
    float time = time_.load(relaxed);
    return time > 0 ? time : worth_sharing;
  }
  void set(float time) {
    float before = time_.load(relaxed);  // Few writes keep the line in every core's cache.
    if (time > 1.25f * before || time < 0.8f * before) time_.store(time, relaxed);
  }

 private:
  std::atomic<float> time_{0};
};

class Pieces {
 public:
  // Does `first` to `last` - 1, under the worker's guard.
  virtual void run(Worker& worker, uint64_t first, uint64_t last) const = 0;

  uint64_t count = 1;
  uintptr_t entry = 0;    // The kernel to blame for a fault.
  bool together = false;  // Each piece needs a thread of its own.
};

// Runs all the pieces, which began at `start`, here and on as many other threads as pays.
void spread(const Context& context, const Pieces& pieces, Cost& cost, uint64_t start);

}  // namespace anyhip
