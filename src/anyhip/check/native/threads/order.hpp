// The order between the threads of one launch.
//
// Each warp has a clock, which rises whenever some of its lanes synchronize. Barriers and warp
// operations are then a few times to compare with. Fences and flags can link any two threads, so they
// build a graph, which is searched only for accesses that nothing simpler orders.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "basics.hpp"

namespace anyhip::threads {

constexpr int most_lanes = 64;
using LaneTimes = std::array<uint32_t, most_lanes>;

// What has been published by a fence, or the union of two such views. Views never change.
struct View {
  const View* parts[2];
  // A fence's own part: some threads of one warp, and what they were ordered after within their block.
  bool is_fence;
  Thread warp;  // Its first thread.
  Lanes lanes;
  uint32_t time, warp_time, barrier_time;
  const LaneTimes* lane_times;
};

// What a thread, or all threads of a block, have acquired from flags, and would release to one.
struct Views {
  const View *seen, *for_block, *for_device;
};

// Lanes that a barrier or a warp operation went on without. They are in error unless they have returned.
struct Absence {
  Lanes lanes;
  Site site;
  Thread present;
};

struct Warp {
  uint32_t time;
  uint32_t synced;  // Accesses before this time precede those of all lanes.
  // Since then only some lanes have synchronized: lane n's before `lane_times[m][n]` precede lane m's.
  bool is_partly_synced;
  LaneTimes* lane_times;

  Lanes existing, at_barrier, at_last_barrier;
  Lanes waiting, concluded;  // In a warp operation, and yet to hear that theirs has ended.
  Lanes* masks;              // Of each of those lanes: what it named, or who took part.
  Lanes gone_on;             // Past all barriers, by way of `gone_to`.
  Site gone_to;
  Absence from_barrier, from_operation;
};

struct BlockOrder {
  uint64_t number;
  uint32_t barrier_time;  // Accesses before this time precede those of all the block's threads.
  uint32_t grid_time;     // And before this, also if another block made them.
  Views views;
  Views* thread_views;  // Null while none has any. Its memory is `spare_views`.
  Views* spare_views;
  Warp warps[32];
};

// The views that flags hold, and the search in them. One worker owns it.
class ViewGraph {
 public:
  explicit ViewGraph(Arena& arena) : arena_(arena) {}

  View* make() {
    ++made;
    return arena_.make<View>();
  }

  const View* join(const View* one, const View* other) {
    if (!one || !other) return one ? one : other;
    if (includes(one, other)) return one;
    if (includes(other, one)) return other;
    if (!latest_ || latest_->parts[0] != one || latest_->parts[1] != other) {
      latest_ = make();
      latest_->parts[0] = one, latest_->parts[1] = other;
    }
    return latest_;
  }

  void join(Views& into, const Views& more) {
    into = {join(into.seen, more.seen), join(into.for_block, more.for_block), join(into.for_device, more.for_device)};
  }

  // Whether the view is after what a thread did at a time. The search goes on where the last one stopped.
  // Searches share a budget, and one that runs out says yes: a race may be missed, but none is invented.
  bool covers(const View* view, Thread thread, uint32_t time, uint32_t warp_size) {
    if (!view) return false;
    if (view != root_) root_ = view, pending_ = {view}, visited_ = {view}, barrier_times_ = {}, lane_times_ = {};
    const uint32_t& barrier_time = barrier_times_[block_of(thread)];
    const uint32_t& lane_time = lane_times_[thread & -uint64_t{warp_size}][thread & (warp_size - 1)];
    steps_left_ += steps_per_search;
    for (size_t steps = 0; time >= barrier_time && time >= lane_time; ++steps, --steps_left_) {
      if (pending_.empty()) return false;
      if (steps == longest_search || !steps_left_) break;
      const View* next = pending_.front();
      pending_.pop_front();
      for (const View* part : next->parts) {
        if (part && visited_.insert(part).second) pending_.push_back(part);
      }
      if (next->is_fence) add_times(*next, warp_size);
    }
    return true;
  }

  size_t made = 0;

 private:
  static constexpr size_t longest_search = 1 << 14, first_steps = 1 << 22, steps_per_search = 8;

  void add_times(const View& fence, uint32_t warp_size) {
    uint32_t& barrier_time = barrier_times_[block_of(fence.warp)];
    barrier_time = std::max(barrier_time, fence.barrier_time);
    LaneTimes& times = lane_times_[fence.warp];
    for (uint32_t lane = 0; lane < warp_size; ++lane) {
      uint32_t own = fence.lanes & bit(lane) ? fence.time + 1 : fence.lane_times ? (*fence.lane_times)[lane] : 0;
      times[lane] = std::max({times[lane], own, fence.warp_time});
    }
  }

  static bool includes(const View* view, const View* part) {
    return view == part || view->parts[0] == part || view->parts[1] == part;
  }

  Arena& arena_;
  View* latest_ = nullptr;
  const View* root_ = nullptr;
  std::deque<const View*> pending_;
  std::unordered_set<const View*> visited_;
  // The visited views are after what was done before these times, by block and by warp.
  std::unordered_map<uint64_t, uint32_t> barrier_times_;
  std::unordered_map<Thread, LaneTimes> lane_times_;
  size_t steps_left_ = first_steps;
};

}  // namespace anyhip::threads
