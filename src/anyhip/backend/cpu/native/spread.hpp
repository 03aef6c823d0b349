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

// Up to this many pieces for each core get a thread each if they stall, whatever they wait for.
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

// How a piece that is running reaches those that nobody has taken yet.
class Claims {
 public:
  // Takes up to `length` pieces for the caller to run. If none is left, `first` and `last` stay equal.
  virtual void claim(uint64_t length, uint64_t& first, uint64_t& last) = 0;
  // From now on, hands out the shortest ranges that are worth a claim.
  virtual void keep_short() = 0;

 protected:
  ~Claims() = default;
};

// Runs all the pieces, which began at `start`, here and on as many other threads as pays.
void spread(const Context& context, const Pieces& pieces, Cost& cost, uint64_t start);

}  // namespace anyhip
