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
  bool covers(const View* view, Thread thread, uint32_t time, uint32_t warp_size) {
    if (!view) return false;
    if (view != root_) root_ = view, pending_ = {view}, visited_ = {view}, fences_ = {};
    auto covered = [&](const View* fence) {
      if (block_of(fence->warp) != block_of(thread)) return false;
      uint64_t lane = thread - fence->warp;
      if (time < fence->barrier_time) return true;
      if (lane >= warp_size) return false;
      return time < fence->warp_time || (fence->lanes & bit(lane) && time <= fence->time) ||
             (fence->lane_times && time < (*fence->lane_times)[lane]);
    };
    for (auto [at, end] = fences_.equal_range(block_of(thread)); at != end; ++at) {
      if (covered(at->second)) return true;
    }
    for (size_t steps = 0; !pending_.empty(); ++steps) {
      if (steps == longest_search) return true;  // A race may be missed, but none is invented.
      const View* next = pending_.front();
      pending_.pop_front();
      for (const View* part : next->parts) {
        if (part && visited_.insert(part).second) pending_.push_back(part);
      }
      if (next->is_fence && covered(fences_.emplace(block_of(next->warp), next)->second)) return true;
    }
    return false;
  }

  size_t made = 0;

 private:
  static constexpr size_t longest_search = 1 << 14;

  static bool includes(const View* view, const View* part) {
    return view == part || view->parts[0] == part || view->parts[1] == part;
  }

  Arena& arena_;
  View* latest_ = nullptr;
  const View* root_ = nullptr;
  std::deque<const View*> pending_;
  std::unordered_set<const View*> visited_;
  std::unordered_multimap<uint64_t, const View*> fences_;
};

}  // namespace anyhip::threads
