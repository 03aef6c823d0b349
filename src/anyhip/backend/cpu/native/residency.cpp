#include "residency.hpp"

#include "library.hpp"
#include "spread.hpp"

namespace anyhip {
namespace {

// Time without a finished block before a worker starts more; before it starts more than its share
// of the grid; and before a grid that is stuck has failed.
constexpr uint64_t growth_patience = 50 * microsecond, share_patience = 20 * millisecond;
constexpr uint64_t stuck_patience = 2 * second;
// Blocks that are only slow gain nothing from company, so patience with them grows with their memory.
constexpr uint64_t patience_bytes_per_nanosecond = 4;

// How many blocks an A100 runs at once. Registers may lower that on the GPU, never here.
uint64_t capacity_for(const anyhip_launch& launch, uint64_t shared_bytes) {
  constexpr uint64_t multiprocessors = 108, blocks_each = 32, warps_each = 64, shared_each = 164 << 10;
  constexpr uint64_t shared_reserved = 1 << 10;
  uint64_t warps = (launch.block[0] * launch.block[1] * launch.block[2] + 31) / 32;
  uint64_t each = std::min({blocks_each, warps_each / warps, shared_each / (shared_bytes + shared_reserved)});
  // Whatever the device's properties promise must fit too.
  return std::max<uint64_t>(multiprocessors, cores()) * std::max<uint64_t>(each, 1);
}

class Turns {
 public:
  Turns(Worker& worker, const anyhip_launch& launch, uint64_t first, uint64_t last, anyhip_turns& kernel)
      : worker_(worker),
        started_(worker.started),
        residency_(*worker.residency),
        kernel_(kernel),
        grid_(uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]),
        capacity_(capacity_for(launch, kernel.shared_bytes)),
        next_(first),
        last_(last) {}

  void run() {
    // After a fault, or after another kernel, the worker may hold blocks of the wrong size.
    started_.count = 0;
    if (started_.pages.size() != 1 || started_.pages[0].size() < kernel_.bytes) release_memory();
    while (next_ < last_ || started_.count > 0) {
      start_blocks();
      if (give_turns()) {
        idle_since_ = 0;
      } else {
        wait();
      }
    }
    if (started_.pages.size() > 1) release_memory();
  }

 private:
  bool overflows() const { return grid_ > capacity_; }

  // The first block that a GPU would not have started yet.
  uint64_t horizon() const { return overflows() ? residency_.finished.load(relaxed) + capacity_ : grid_; }

  void start_blocks() {
    for (; started_.count < wanted_ && next_ < std::min(last_, horizon()); ++next_) {
      if (started_.count == started_.blocks.size() && !add_memory()) worker_.guard.fail(Cause::resources);
      StartedBlocks::Block& block = started_.blocks[started_.count++];
      block.number = next_, block.is_new = true;
    }
  }

  bool add_memory() {
    Guard::Shield shield(worker_.guard);
    try {
      char* memory = started_.pages.emplace_back().grow(kernel_.bytes);
      if (memory) started_.blocks.push_back({0, memory, true});
      return memory;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  void release_memory() {
    Guard::Shield shield(worker_.guard);
    started_.blocks.clear();
    started_.pages.clear();
  }

  // Gives each block one. True if some block finished.
  bool give_turns() {
    size_t running = 0, stuck = 0;
    sleep_ = started_.count ? UINT32_MAX : 0;
    for (size_t index = 0; index < started_.count; ++index) {
      StartedBlocks::Block& block = started_.blocks[index];
      kernel_.sleep = 0;
      anyhip_progress progress = kernel_.turn(&kernel_, block.memory, block.number, std::exchange(block.is_new, false));
      if (progress == ANYHIP_FINISHED) continue;
      stuck += progress == ANYHIP_STUCK;
      sleep_ = std::min(sleep_, kernel_.sleep);
      std::swap(started_.blocks[running++], block);
    }
    size_t finished = std::exchange(started_.count, running) - running;
    if (overflows() && finished) residency_.finished.fetch_add(finished, relaxed);
    if (overflows() && stuck != stuck_) residency_.stuck.fetch_add(stuck - stuck_, relaxed);
    stuck_ = stuck;
    return finished;
  }

  void wait() {
    uint64_t time = now();
    if (!idle_since_) idle_since_ = time;
    if (should_grow(time - idle_since_) && grow()) {
      idle_since_ = time;
      return;
    }
    // A block that waits for an earlier one would wait for all of that one's range.
    if (worker_.claims) worker_.claims->keep_short();
    if (!overflows() || residency_.stuck.load(relaxed) < capacity_ || horizon() >= grid_) stuck_since_ = time;
    if (time - stuck_since_ > stuck_patience) worker_.guard.fail(Cause::residency, capacity_);
    worker_.library->pause(&worker_, sleep_);
  }

  bool should_grow(uint64_t idle) const {
    uint64_t patience = started_.count * cores() >= grid_ ? share_patience : growth_patience;
    if (stuck_ < started_.count) patience += started_.count * kernel_.bytes / patience_bytes_per_nanosecond;
    return started_.count > 0 && idle > patience;
  }

  // Doubles the blocks that run here, if there are more to start.
  bool grow() {
    if (next_ == last_ && worker_.claims) worker_.claims->claim(started_.count, next_, last_);
    if (next_ >= std::min(last_, horizon())) return false;
    wanted_ = 2 * started_.count;
    return true;
  }

  Worker& worker_;
  StartedBlocks& started_;
  Residency& residency_;
  anyhip_turns& kernel_;
  const uint64_t grid_, capacity_;
  uint64_t next_, last_;  // The blocks that this worker has claimed and not started.
  size_t wanted_ = 1, stuck_ = 0;
  uint32_t sleep_ = 0;
  uint64_t idle_since_ = 0, stuck_since_ = now();
};

}  // namespace

void take_turns(anyhip_worker* worker, const anyhip_launch* launch, uint64_t first, uint64_t last,
                anyhip_turns* kernel) {
  Turns(static_cast<Worker&>(*worker), *launch, first, last, *kernel).run();
}

}  // namespace anyhip
