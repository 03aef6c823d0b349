// Which way copies pageable memory faster on this host: the driver's, or ours on several threads.
//
// Ours loses where threads wake slowly or have no cores of their own, which nothing tells in
// advance. So copies are timed, and now and then one goes the slower way to see if it still is.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>

namespace anyhip::cuda {

class CopyRace {
 public:
  // There is one for each direction and power of two.
  static CopyRace& of(std::size_t size, bool upload) {
    static auto& races = *new std::array<std::array<CopyRace, 64>, 2>;
    return races[upload][63 - __builtin_clzll(size)];
  }

  // Whether the next copy goes our way. One that cannot be timed takes the faster.
  bool choose_ours(bool timed) {
    const std::lock_guard lock(mutex_);
    const bool ours_leads = best(true) <= best(false) || !best(false);
    const unsigned turn = timed ? ++turns_ % 256 : 0;
    if (ours_leads) return turn != 4 && turn != 32;
    return turn == 32 || turn == 33;  // The first may have to start the threads.
  }

  void note(bool ours, double seconds_per_byte) {
    const std::lock_guard lock(mutex_);
    auto& [earlier, latest] = times_[ours];
    earlier = latest ? latest : seconds_per_byte;
    latest = seconds_per_byte;
  }

 private:
  double best(bool ours) const { return std::min(times_[ours][0], times_[ours][1]); }

  std::mutex mutex_;  // Guards all below.
  unsigned turns_ = 0;
  double times_[2][2] = {};  // The last two of the driver's way, and of ours. 0 until it is tried.
};

}  // namespace anyhip::cuda
