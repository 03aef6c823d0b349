// The cells of one plane of a tile, in a byte each.
//
// Neighbouring granules are mostly accessed by neighbouring threads of one block, at one site and time.
// So a few patterns give all the cells, and each granule only names its pattern. Nothing is lost: a cell
// that no pattern gives gets one of its own.
#pragma once

#include <algorithm>
#include <utility>

#include "basics.hpp"

namespace anyhip::threads {

class PackedCells {
 public:
  static PackedCells* make(Arena& arena, uint32_t granules) {
    auto* made = arena.make<PackedCells>();
    made->names_ = arena.make<uint8_t>(granules), made->patterns_ = arena.make<Pattern>(least_room);
    made->granules_ = granules, made->room_ = least_room, made->count_ = 1;
    made->slope_ = one_thread;
    return made;
  }

  void release(Arena& arena) {
    arena.give_back(names_, granules_), arena.give_back(patterns_, room_), arena.give_back(this, 1);
  }

  ANYHIP_HOT Cell get(uint32_t index) const { return patterns_[names_[index]].at(index); }

  ANYHIP_HOT bool are_empty(uint32_t index, int count) const {
    uint8_t any = 0;
    for (int n = 0; n < count; ++n) any |= names_[index + n];
    return !any;
  }

  // False, with nothing done, if the cells have become too irregular.
  ANYHIP_HOT bool put(Arena& arena, uint32_t index, Cell cell) {
    if (patterns_[latest_].at(index) != cell && !choose(arena, index, cell)) return false;
    Pattern& pattern = patterns_[names_[index] = latest_];
    pattern.is_settled |= index != pattern.origin;
    return true;
  }

  // Gives the granules after one that was just put to the next threads, if its pattern does that.
  ANYHIP_HOT bool extend(uint32_t index, int more) {
    Pattern& pattern = patterns_[latest_];
    if (pattern.slope != one_thread) return false;
    memset(names_ + index + 1, latest_, more);
    return pattern.is_settled = true;
  }

 private:
  static constexpr int fraction_bits = 20, least_room = 8, granules_per_pattern = 8, most_room = 128;
  static constexpr int32_t one_thread = 1 << fraction_bits;
  static constexpr Cell thread_field = ((Cell{1} << thread_bits) - 1) << ANYHIP_SITE_BITS;

  // The first is all zeros, and so gives empty cells.
  struct Pattern {
    Cell first;     // At the origin.
    int32_t slope;  // Threads for each granule.
    uint16_t origin;
    bool is_settled;  // It has served another granule than its origin, so its slope must stay.

    ANYHIP_HOT Cell at(uint32_t index) const {
      return first + ((int64_t{index} - origin) * slope >> fraction_bits) * ANYHIP_SITES;
    }
  };

  // Makes `latest_` a pattern that gives the cell.
  ANYHIP_COLD bool choose(Arena& arena, uint32_t index, Cell cell) {
    int kin = 0;                       // Patterns of the same block, site and time.
    const Pattern* related = nullptr;  // The latest of those whose slope is yet to be learnt, or is 0.
    for (uint32_t name = count_; name--;) {
      const Pattern& pattern = patterns_[name];
      if (pattern.at(index) == cell) return latest_ = name, true;
      if ((pattern.first ^ cell) & ~thread_field) continue;
      ++kin;
      if (!related && (!pattern.is_settled || !pattern.slope) && pattern.origin != index) related = &pattern;
    }
    Pattern made{cell, slope_, uint16_t(index), false};
    if (kin >= 2 && kin < 6) {  // Learning has not helped. Threads that swap places keep a few distances.
      made.slope = one_thread, made.is_settled = true;
    } else if (related) {
      int64_t rise = (cell - related->first) / ANYHIP_SITES * one_thread, run = int64_t{index} - related->origin;
      int32_t slope = rise / run + (rise % run ? run > 0 ? rise > 0 : -(rise > 0) : 0);  // So that it gets there.
      made = {related->first, slope_ = slope, related->origin, true};
      if (!related->is_settled) return patterns_[latest_ = related - patterns_] = made, true;
    }
    if (count_ == room_ && !make_room(arena)) return false;
    patterns_[latest_ = count_++] = made;
    return true;
  }

  // Drops the patterns that no granule names, and grows if that leaves little room.
  bool make_room(Arena& arena) {
    bool is_named[most_room] = {true};
    for (uint32_t n = 0; n < granules_; ++n) is_named[names_[n]] = true;
    uint8_t renamed[most_room], kept = 0;
    for (uint32_t name = 0; name < count_; ++name) {
      if (is_named[name]) patterns_[renamed[name] = kept++] = patterns_[name];
    }
    if (kept < count_) std::transform(names_, names_ + granules_, names_, [&](uint8_t name) { return renamed[name]; });
    count_ = kept, latest_ = 0;
    if (count_ <= room_ - room_ / 4) return true;
    bool is_scattered = room_ >= 32 && granules_ - std::count(names_, names_ + granules_, 0) < 2 * count_;
    if (is_scattered || room_ >= granules_ / granules_per_pattern) return false;
    Pattern* old = std::exchange(patterns_, arena.make<Pattern>(2 * room_));
    std::copy_n(old, count_, patterns_);
    arena.give_back(old, room_);
    room_ *= 2;
    return true;
  }

  uint8_t* names_;
  Pattern* patterns_;
  int32_t slope_;  // The latest that was learnt. A new pattern starts with it.
  uint16_t granules_;
  uint8_t room_, count_, latest_;
};

}  // namespace anyhip::threads
