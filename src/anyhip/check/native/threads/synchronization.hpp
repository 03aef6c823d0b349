// Follows a block's barriers, warp operations, fences and flags, and reports those that are misused.
#pragma once

#include "races.hpp"

namespace anyhip::threads {

// One worker's. Calls name some lanes of one warp, whose first thread is `warp_start`.
class Synchronization {
 public:
  Synchronization(Launch& launch, Arena& arena, ViewGraph& graph, RaceFinder& races)
      : launch_(launch), arena_(arena), graph_(graph), races_(races) {}

  ANYHIP_HOT void before_barrier(Block& block, Site site, Thread warp_start, Lanes lanes) {
    Warp& warp = warp_at(block, warp_start);
    Party ours{site, warp_start + lowest(lanes)};
    if (!block.first_at_barrier.site) block.first_at_barrier = ours;
    if (block.first_at_barrier.site->rank != site->rank) {
      launch_.report({Problem::two_barriers, block.first_at_barrier, ours});
    }
    if ((warp.from_barrier.lanes | warp.from_operation.lanes) & lanes) report_absent(warp, site, warp_start, lanes);
    warp.at_barrier |= lanes;
  }

  // The first thread to leave a barrier ends it for all.
  ANYHIP_HOT void after_barrier(Block& block, Thread warp_start, Lanes lanes) {
    if (warp_at(block, warp_start).at_barrier & lanes) end_barrier(block);
  }

  ANYHIP_COLD void end_barrier(Block& block) {
    Party present = std::exchange(block.first_at_barrier, {});
    std::vector<uint32_t>& passed = block.barriers_passed;
    bool is_repeat = std::find(passed.begin(), passed.end(), present.site->rank) != passed.end();
    if (!is_repeat) passed.push_back(present.site->rank);
    uint32_t time = 0;
    for (uint32_t n = 0; n < warp_count(); ++n) {
      Warp& warp = block.warps[n];
      if (Lanes missing = warp.existing & ~warp.at_barrier) {
        Thread start = block.number << thread_bits | n << launch_.warp_shift;
        warp.from_barrier = {missing, present.site, present.thread};
        if (warp.gone_on & missing) gone_on(block, warp.gone_to, start, warp.gone_on & missing);
        // Threads may return before a barrier, but not leave a loop whose barrier the rest go on using.
        if (Lanes left = missing & warp.at_last_barrier; left && is_repeat) {
          launch_.report({Problem::missed_barrier, present, {nullptr, start + lowest(left)}});
        }
      }
      warp.at_last_barrier = std::exchange(warp.at_barrier, 0);
      time = std::max(time, warp.time);
    }
    block.barrier_rank = present.site->rank;
    pass_barrier(block, after(time));
  }

  // One thread of the block reports a grid sync, between two barriers.
  void before_grid_sync(Block& block) {
    std::lock_guard lock(launch_.mutex);
    if (launch_.grid_times.size() <= block.grid_syncs) launch_.grid_times.push_back(0);
    uint32_t& time = launch_.grid_times[block.grid_syncs];
    time = std::max(time, after(latest_time(block)));
  }

  void after_grid_sync(Block& block) {
    std::unique_lock lock(launch_.mutex);
    uint32_t& time = launch_.grid_times[block.grid_syncs++];
    if (launch_.grid_syncs < block.grid_syncs) {  // The first block to leave it.
      launch_.grid_syncs = block.grid_syncs;
      time = std::max(time, launch_.finished_time);
    }
    block.grid_time = time;
    lock.unlock();
    pass_barrier(block, block.grid_time);
  }

  void finish(Block& block) {
    if (!launch_.is_cooperative) return;
    std::lock_guard lock(launch_.mutex);
    launch_.finished_time = std::max(launch_.finished_time, after(latest_time(block)));
  }

  void before_operation(Block& block, Site site, Thread warp_start, Lanes lanes, Lanes mask) {
    Warp& warp = warp_at(block, warp_start);
    if (lanes & ~mask) launch_.report({Problem::outside_mask, {site, warp_start + lowest(lanes & ~mask)}});
    if (warp.from_operation.lanes & lanes) report_absent(warp, site, warp_start, lanes);
    if (!warp.masks) warp.masks = arena_.make<Lanes>(most_lanes);
    warp.waiting |= lanes;
    // Where all come at once, there is nothing to remember.
    if (lanes != (mask & warp.existing)) ANYHIP_EACH_LANE(lane, lanes) warp.masks[lane] = mask;
  }

  // Returns the lanes that took part.
  Lanes after_operation(Block& block, Site site, Thread warp_start, Lanes lanes, Lanes mask) {
    Warp& warp = warp_at(block, warp_start);
    if (warp.concluded & lanes) return warp.concluded &= ~lanes, warp.masks[lowest(lanes)];
    if (warp.from_operation.lanes & lanes) report_absent(warp, site, warp_start, lanes);
    Lanes present = lanes, named = mask & warp.existing;
    ANYHIP_EACH_LANE(lane, warp.waiting & ~lanes) present |= warp.masks[lane] == mask ? bit(lane) : 0;
    ANYHIP_EACH_LANE(lane, present & ~lanes) warp.masks[lane] = present & mask;
    warp.waiting &= ~present, warp.concluded |= present & ~lanes;
    // On AMD's GPUs `__syncwarp` waits for nobody.
    if (Lanes missing = named & ~present; missing && !(launch_.in_lockstep && site->flags & ANYHIP_ONLY_WAITS)) {
      warp.from_operation = {missing, site, warp_start + lowest(lanes)};
      if (warp.at_barrier & missing) report_absent(warp, block.first_at_barrier.site, warp_start, warp.at_barrier);
      if (warp.gone_on & missing) gone_on(block, warp.gone_to, warp_start, warp.gone_on & missing);
    }
    if (!launch_.in_lockstep) synchronize(block, warp, warp_start, named);
    return present & mask;
  }

  // The lanes work on at a place from which no barrier or warp operation can be reached.
  void gone_on(Block& block, Site site, Thread warp_start, Lanes lanes) {
    Warp& warp = warp_at(block, warp_start);
    if (!warp.gone_to || site->rank > warp.gone_to->rank) warp.gone_to = site, warp.gone_on = 0;
    if (site->rank == warp.gone_to->rank) warp.gone_on |= lanes;
    // Work that stands before the barrier in the source is the prelude to a `return`.
    for (Absence* absence : {&warp.from_barrier, &warp.from_operation}) {
      if (absence->lanes & lanes && site->rank > absence->site->rank) report(warp, *absence, site, warp_start, lanes);
    }
  }

  void fence(Block& block, Site site, Thread warp_start, Lanes lanes) {
    Warp& warp = warp_at(block, warp_start);
    if (launch_.has_lost_track) return;
    races_.catch_up(block);
    if (launch_.in_lockstep) lanes = warp.existing;
    View* fence = graph_.make();
    *fence = {{block.views.seen}, true, warp_start, lanes, warp.time, warp.synced, block.barrier_time};
    LaneTimes* times = warp.is_partly_synced ? arena_.make<LaneTimes>() : nullptr;
    Views* views = thread_views(block) + index_of(warp_start);
    ANYHIP_EACH_LANE(lane, lanes) {
      fence->parts[1] = graph_.join(fence->parts[1], views[lane].seen);
      if (times) raise(*times, warp.lane_times[lane]);
      views[lane].for_block = fence;
      if (!(site->flags & ANYHIP_BLOCK_SCOPE)) views[lane].for_device = fence;
    }
    fence->lane_times = times;
    warp.time = after(warp.time);
    if (graph_.made > most_views) launch_.has_lost_track = true;
  }

  // A flag passes on all that has ever been released to it, whichever write a reader sees.
  void release(Block& block, Site site, Thread thread, uint64_t address) {
    Views views = block.views;
    if (launch_.has_lost_track) return;
    if (block.thread_views) graph_.join(views, block.thread_views[index_of(thread)]);
    if (views.for_block) block.flags[address] = graph_.join(block.flags[address], views.for_block);
    if (views.for_device && !(site->flags & ANYHIP_BLOCK_SCOPE) && !block.shared.holds(address)) {
      std::lock_guard lock(launch_.mutex);
      launch_.flags[address] = graph_.join(launch_.flags[address], views.for_device);
      launch_.has_flags = true;
    }
    if (graph_.made > most_views) launch_.has_lost_track = true;
  }

  void acquire(Block& block, Site site, Thread thread, uint64_t address) {
    if (launch_.has_lost_track) return;
    if (auto found = block.flags.find(address); found != block.flags.end()) see(block, thread, found->second);
    if (!launch_.has_flags || site->flags & ANYHIP_BLOCK_SCOPE) return;
    std::unique_lock lock(launch_.mutex);
    auto found = launch_.flags.find(address);
    const View* view = found == launch_.flags.end() ? nullptr : found->second;
    lock.unlock();
    if (view) see(block, thread, view);
  }

 private:
  static constexpr size_t most_views = 1 << 22;  // For each worker.

  uint32_t warp_count() const { return (launch_.threads + launch_.warp_size - 1) >> launch_.warp_shift; }
  Warp& warp_at(Block& block, Thread thread) const { return block.warps[index_of(thread) >> launch_.warp_shift]; }

  uint32_t after(uint32_t time) {
    if (time < launch_.last_time) return time + 1;
    launch_.has_lost_track = true;
    return time;
  }

  uint32_t latest_time(const Block& block) const {
    uint32_t time = 0;
    for (uint32_t n = 0; n < warp_count(); ++n) time = std::max(time, block.warps[n].time);
    return time;
  }

  static void raise(LaneTimes& times, const LaneTimes& least) {
    for (int lane = 0; lane < most_lanes; ++lane) times[lane] = std::max(times[lane], least[lane]);
  }

  Views* thread_views(Block& block) {
    if (!block.spare_views) block.spare_views = arena_.make<Views>(launch_.threads);
    return block.thread_views = block.spare_views;
  }

  void see(Block& block, Thread thread, const View* view) {
    uint32_t index = index_of(thread), start = index & -launch_.warp_size;
    Lanes lanes = launch_.in_lockstep ? warp_at(block, thread).existing : bit(index - start);
    Views* views = thread_views(block) + start;
    ANYHIP_EACH_LANE(lane, lanes) views[lane].seen = graph_.join(views[lane].seen, view);
    if (graph_.made > most_views) launch_.has_lost_track = true;
  }

  void pass_barrier(Block& block, uint32_t time) {
    block.barrier_time = time, block.put_off_count = 0, block.has_writes = false;
    for (uint32_t n = 0; n < warp_count(); ++n) block.warps[n].time = time, block.warps[n].is_partly_synced = false;
    if (Views* views = std::exchange(block.thread_views, nullptr)) {
      for (uint32_t n = 0; n < launch_.threads; ++n) graph_.join(block.views, std::exchange(views[n], {}));
    }
  }

  void synchronize(Block& block, Warp& warp, Thread warp_start, Lanes lanes) {
    races_.catch_up(block);
    warp.time = after(warp.time);
    if (block.thread_views) {
      Views all = {}, *views = block.thread_views + index_of(warp_start);
      ANYHIP_EACH_LANE(lane, lanes) graph_.join(all, views[lane]);
      ANYHIP_EACH_LANE(lane, lanes) views[lane] = all;
    }
    if (lanes == warp.existing) return warp.synced = warp.time, void(warp.is_partly_synced = false);
    // Times that are left from before the last full synchronization are true still.
    if (!warp.lane_times) warp.lane_times = arena_.make<LaneTimes>(launch_.warp_size);
    warp.is_partly_synced = true;
    LaneTimes known = {};
    ANYHIP_EACH_LANE(lane, lanes) raise(known, warp.lane_times[lane]), known[lane] = warp.time;
    ANYHIP_EACH_LANE(lane, lanes) warp.lane_times[lane] = known;
  }

  ANYHIP_COLD void report_absent(Warp& warp, Site site, Thread warp_start, Lanes lanes) {
    for (Absence* absence : {&warp.from_barrier, &warp.from_operation}) {
      if (absence->lanes & lanes) report(warp, *absence, site, warp_start, lanes);
    }
  }

  void report(Warp& warp, Absence& absence, Site site, Thread warp_start, Lanes lanes) {
    Problem problem = &absence == &warp.from_barrier ? Problem::missed_barrier : Problem::missed_operation;
    launch_.report({problem, {absence.site, absence.present}, {site, warp_start + lowest(absence.lanes & lanes)}});
    absence.lanes &= ~lanes;
  }

  Launch& launch_;
  Arena& arena_;
  ViewGraph& graph_;
  RaceFinder& races_;
};

}  // namespace anyhip::threads
