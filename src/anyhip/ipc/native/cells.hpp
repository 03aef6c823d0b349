// A ledger's cells, as several processes see them. Any of those may die between two instructions,
// so nothing here takes a lock that another would wait for.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace anyhip::ipc {

using Word = std::atomic<std::uint64_t>;

// Locks on a ledger's bytes belong to a process, end with it, and are not inherited by a fork.
// Byte n stands for holding cell n, and byte `presence + n` for visitor n being alive.
inline constexpr std::int64_t presence = std::int64_t{1} << 32;

inline bool set_lock(int file, std::int64_t byte, bool held) {
  struct flock range{short(held ? F_RDLCK : F_UNLCK), SEEK_SET, byte, 1, 0};
  return fcntl(file, F_SETLK, &range) == 0;
}

// By another process, that is.
inline bool is_locked(int file, std::int64_t byte) {
  struct flock range{F_WRLCK, SEEK_SET, byte, 1, 0};
  return fcntl(file, F_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

// One process's view of a ledger.
struct Visitor {
  int file;
  std::uint64_t number;

  bool sees(std::uint64_t other) const { return other == number || is_locked(file, presence + other); }
};

// A series' latest record: its count, whether its write wakes sleepers, and who made it.
struct Claim {
  std::uint64_t count : 40, wakes : 1, visitor : 23;
};

// Records that finish in order, as each follows the one before. An idle series is anyone's to take.
struct RecordSeries {
  Word done;  // The recording stream writes each record's count here.
  std::atomic<Claim> claim;
  Word lost_after, lost_until;  // The counts that died with an earlier user of the series.
};

inline constexpr unsigned series_count = 31;

struct Cell {
  Word seal;    // A digest of the handle's token, or 0 if no handle is valid.
  Word visits;  // How many have opened it. In cell 0, the ledger.
  Word latest;  // The latest record, as count * 32 + series, or 0.
  Word unused;
  RecordSeries series[series_count];
};
static_assert(sizeof(Cell) == 1024 && std::atomic<Claim>::is_always_lock_free);

// Begins a record after `previous`, if that is still the series' latest. Returns it, or 0.
inline std::uint64_t extend(Cell& cell, std::uint64_t previous, const Visitor& self, bool wakes) {
  RecordSeries& series = cell.series[previous % 32];
  Claim seen = series.claim;
  if (seen.count != previous / 32) return 0;
  const Claim next{seen.count + 1u, wakes, self.number};
  return series.claim.compare_exchange_strong(seen, next) ? previous + 32 : 0;
}

// Begins a record on a series that is idle, or else on one whose user has died. Returns it, or 0.
inline std::uint64_t begin(Cell& cell, const Visitor& self, bool wakes) {
  for (const bool salvage : {false, true}) {
    for (unsigned index = 0; index < series_count; ++index) {
      RecordSeries& series = cell.series[index];
      const Claim seen = series.claim;
      const std::uint64_t count = seen.count;
      if (series.done < count) {
        if (!salvage || self.sees(seen.visitor)) continue;
        series.lost_after = series.done.load();
        series.lost_until = count;
      }
      if (const auto record = extend(cell, count * 32 + index, self, wakes)) return record;
    }
  }
  return 0;
}

// The caller's own record will never be written, nor will the pending ones before it.
inline void give_up(Cell& cell, std::uint64_t record) {
  RecordSeries& series = cell.series[record % 32];
  const std::uint64_t done = series.done;
  if (done != series.lost_until) series.lost_after = done;
  series.lost_until = record / 32;
  series.done = record / 32;
}

enum class Outcome { pending, done, lost };

// Follows one record. Whoever waits for it also watches the process that made it.
struct Watcher {
  using Clock = std::chrono::steady_clock;

  RecordSeries* series;
  std::uint64_t count;
  Visitor self;
  std::atomic<bool>* alarm;  // Raised when a queue's wait ends in a loss.

  Outcome peek() const {
    const bool passed = series->done >= count;
    if (series->lost_after < count && count <= series->lost_until) return Outcome::lost;
    return passed ? Outcome::done : Outcome::pending;
  }

  Outcome look() const {
    const Outcome before = peek();
    if (before != Outcome::pending || self.sees(series->claim.load().visitor)) return before;
    // It may have finished just before it went.
    return peek() == Outcome::done ? Outcome::done : Outcome::lost;
  }

  // Gives up after 20 ms. `start` is when the whole wait began.
  Outcome wait_briefly(Clock::time_point start) const {
    using namespace std::chrono;
    for (const auto deadline = Clock::now() + 20ms;;) {
      const std::uint32_t seen = series->done;
      if (const Outcome outcome = peek(); outcome != Outcome::pending) return outcome;
      const auto now = Clock::now();
      if (now >= deadline) return look();
      // A GPU's write wakes nobody, so poll for it, less often as the wait gets longer.
      const bool wakes = series->claim.load().wakes;
      const nanoseconds waited = now - start;
      if (!wakes && waited < 2ms) {
        sched_yield();
        continue;
      }
      const nanoseconds nap = wakes ? deadline - now : std::min(waited / 64, 1'000'000ns);
      const timespec timeout{0, nap.count()};
      syscall(SYS_futex, &series->done, FUTEX_WAIT, seen, &timeout, nullptr, 0);
    }
  }
};

// A host function that holds its queue until the record is done or lost.
inline void hold_queue(void* argument) {
  const auto& watcher = *static_cast<const Watcher*>(argument);
  const auto start = Watcher::Clock::now();
  Outcome outcome;
  while ((outcome = watcher.wait_briefly(start)) == Outcome::pending) {
  }
  if (outcome == Outcome::lost) *watcher.alarm = true;
}

}  // namespace anyhip::ipc
