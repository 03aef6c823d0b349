// The bytes that one launch touches, gathered from the logs of the workers that run it.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "compiler/instrument/native/access_log.h"
#include "bytes.hpp"

namespace anyhip {

// Keeps up to `most` zeroed objects for reuse, since fresh pages are slow to touch.
template <class T, size_t most>
class Spares {
 public:
  static T* take() {
    Spares& self = instance();
    std::unique_lock lock(self.mutex_);
    if (self.items_.empty()) return lock.unlock(), new T();
    T* item = self.items_.back();
    self.items_.pop_back();
    return item;
  }

  static void give(T* item) {
    Spares& self = instance();
    std::lock_guard lock(self.mutex_);
    if (self.items_.size() < most) return self.items_.push_back(item);
    delete item;
  }

 private:
  static Spares& instance() {
    static Spares& spares = *new Spares;  // Workers may outlive static destructors.
    return spares;
  }

  std::mutex mutex_;
  std::vector<T*> items_;
};

using Spill = std::array<uint64_t, ANYHIP_SPILL_WORDS>;

struct Tile {
  uint64_t words[ANYHIP_TILE_WORDS];
  Spill spill;

  // Where the run of equal words that starts at `first` ends.
  size_t run_end(size_t first) const {
    constexpr size_t leap = 32;
    size_t end = first + 1;
    while (end + leap <= ANYHIP_TILE_WORDS && words[end] == words[first] &&
           !memcmp(words + end - 1, words + end, 8 * leap)) {
      end += leap;
    }
    while (end < ANYHIP_TILE_WORDS && words[end] == words[first]) ++end;
    return end;
  }
};
using Tiles = Spares<Tile, 8192>;

inline void release(Tile* tile) {
  *tile = {};
  Tiles::give(tile);
}

// What one site has touched of one tile.
struct Map {
  Tile* tile = nullptr;
  bool is_full = false;
  Spill spill = {};

  void add_spill(const Spill& more) {
    for (size_t n = 0; n < spill.size(); ++n) spill[n] |= more[n];
  }

  // Takes in another worker's.
  void absorb(Map& other) {
    is_full |= other.is_full;
    add_spill(other.spill);
    if (!tile) return void(tile = other.tile);
    if (!other.tile) return;
    for (size_t n = 0; n < ANYHIP_TILE_WORDS; ++n) tile->words[n] |= other.tile->words[n];
    add_spill(other.tile->spill);
    release(other.tile);
  }
};

struct AccessLog : anyhip_access_log {
  using Place = std::pair<const char*, uint64_t>;  // A site and a tile's number.
  struct Hash {
    size_t operator()(const Place& p) const { return reinterpret_cast<size_t>(p.first) * 31 + p.second; }
  };

  std::unordered_map<Place, Map, Hash> maps;
  std::vector<anyhip_cursor*> used;

  static void move_cursor(anyhip_access_log* head, anyhip_cursor* cursor, const char* site, uint64_t tile) {
    auto& self = *static_cast<AccessLog*>(head);
    Map& map = self.maps[{site, tile}];
    if (!map.tile) map.tile = self.blank_tile(cursor, {site, tile - 1});
    if (!cursor->site) self.used.push_back(cursor);
    *cursor = {site, tile, map.tile->words};
  }

  // A sweep through memory fills one tile after another, so it can use one that is still in cache.
  Tile* blank_tile(anyhip_cursor* cursor, Place before) {
    auto found = maps.find(before);
    Map* map = found == maps.end() ? nullptr : &found->second;
    if (!map || map->is_full || ~map->tile->words[0] || map->tile->run_end(0) < ANYHIP_TILE_WORDS) {
      return Tiles::take();
    }
    anyhip_cursor& its = cursors[(cursor - cursors + ANYHIP_CURSORS - 1) % ANYHIP_CURSORS];
    if (its.words == map->tile->words) its.tile = ~uint64_t{0};
    map->is_full = true;
    map->spill = map->tile->spill;
    *map->tile = {};
    return std::exchange(map->tile, nullptr);
  }
};
using SpareLogs = Spares<AccessLog, 64>;

// For each site's description, its bytes.
using Footprint = std::vector<std::pair<std::string, ByteSet>>;

// Lends logs to workers. One that faults never brings its own back, so all are listed.
class LogPool : public anyhip_log_pool {
 public:
  anyhip_access_log* lend() {
    std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      all_.push_back(SpareLogs::take());
      all_.back()->seek = AccessLog::move_cursor;
      return all_.back();
    }
    anyhip_access_log* log = idle_.back();
    idle_.pop_back();
    return log;
  }

  void take_back(anyhip_access_log* log) {
    std::lock_guard lock(mutex_);
    idle_.push_back(log);
  }

  // The launch has ended.
  Footprint gather() {
    std::map<AccessLog::Place, Map> maps;
    for (AccessLog* log : std::exchange(all_, {})) {
      for (auto& [place, map] : std::exchange(log->maps, {})) maps[place].absorb(map);
      for (anyhip_cursor* cursor : log->used) *cursor = {};
      log->used.clear();
      log->inspector = nullptr;
      SpareLogs::give(log);
    }
    Footprint footprint;
    const char* site = nullptr;
    for (auto& [place, map] : maps) {  // The loop reaches the maps that it adds.
      if (site != place.first) footprint.emplace_back(site = place.first, ByteSet());
      if (map.tile) map.add_spill(map.tile->spill);
      if (map.spill != Spill{}) spill(map.spill, maps[{site, place.second + 1}]);
      read(map, place.second * ANYHIP_TILE_WORDS, footprint.back().second);
      if (map.tile) release(map.tile);
    }
    return footprint;
  }

 private:
  static void spill(const Spill& words, Map& next) {
    if (next.is_full) return;
    if (!next.tile) next.tile = Tiles::take();
    for (size_t n = 0; n < words.size(); ++n) next.tile->words[n] |= words[n];
  }

  static void read(const Map& map, uint64_t base, ByteSet& bytes) {
    if (map.is_full) return bytes.append(base, base + ANYHIP_TILE_WORDS, ~uint64_t{0});
    for (size_t first = 0, end; first < ANYHIP_TILE_WORDS; first = end) {
      end = map.tile->run_end(first);
      bytes.append(base + first, base + end, map.tile->words[first]);
    }
  }

  std::mutex mutex_;
  std::vector<AccessLog*> all_;
  std::vector<anyhip_access_log*> idle_;
};

}  // namespace anyhip
