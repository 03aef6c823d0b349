// The barrier between the blocks of a cooperative launch, each of which has a thread.
#pragma once

#include "scheduler.hpp"

namespace anyhip {

// It takes no lock, as a fault may end any of its users at any instruction.
class Barrier {
 public:
  explicit Barrier(uint64_t blocks) : counts_(blocks * one_live + blocks) {}

  void wait(Worker& worker) {
    uint32_t round = round_.load();
    arrive(1);
    auto over = [&] { return round_.load() != round; };
    if (has_cores(0) && worker.for_peer.until(over)) return;
    ++sleepers_;
    while (!over()) futex_wait(&round_, round);
    --sleepers_;
  }

  // For a block that has finished.
  void drop_out() { arrive(one_live + 1); }

 private:
  static constexpr uint64_t one_live = uint64_t{1} << 32;

  void arrive(uint64_t change) {
    uint64_t counts = counts_ -= change;
    if (counts % one_live != 0) return;
    counts_ += counts / one_live;
    ++round_;
    if (sleepers_ > 0) futex_wake(&round_);
  }

  std::atomic<uint64_t> counts_;  // Unfinished blocks times `one_live`, plus those yet to arrive.
  std::atomic<uint32_t> round_{0}, sleepers_{0};
};

}  // namespace anyhip
