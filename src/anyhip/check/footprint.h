// The bytes that one launch touches, gathered from the notebooks of the workers that run it.
#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "../compiler/support/notebook.h"
#include "bytes.h"

namespace anyhip {

// Keeps up to `kMost` zeroed objects for reuse, since fresh pages are slow to touch.
template <class T, size_t kMost>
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
    if (self.items_.size() < kMost) return self.items_.push_back(item);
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

struct Tile {
  uint64_t words[ANYHIP_TILE_WORDS + 1];
};
using Tiles = Spares<Tile, 8192>;

struct Notebook : anyhip_notebook {
  using Place = std::pair<const char*, uint64_t>;  // A site and a tile's number.
  struct Hash {
    size_t operator()(const Place& p) const { return reinterpret_cast<size_t>(p.first) * 31 + p.second; }
  };

  std::unordered_map<Place, Tile*, Hash> tiles;
  std::vector<anyhip_cursor*> used;

  static void turn_to(anyhip_notebook* head, anyhip_cursor* cursor, const char* site, uint64_t tile) {
    auto& self = *static_cast<Notebook*>(head);
    Tile*& found = self.tiles[{site, tile}];
    if (!found) found = Tiles::take();
    if (!cursor->site) self.used.push_back(cursor);
    *cursor = {site, tile, found->words};
  }
};
using Notebooks = Spares<Notebook, 64>;

// For each site's description, its bytes.
using Footprint = std::vector<std::pair<std::string, ByteSet>>;

// Lends notebooks to workers. One that faults never brings its own back, so all are listed.
class Shelf : public anyhip_shelf {
 public:
  anyhip_notebook* lend() {
    std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      all_.push_back(Notebooks::take());
      all_.back()->turn = Notebook::turn_to;
      return all_.back();
    }
    anyhip_notebook* notebook = idle_.back();
    idle_.pop_back();
    return notebook;
  }

  void take_back(anyhip_notebook* notebook) {
    std::lock_guard lock(mutex_);
    idle_.push_back(notebook);
  }

  // The launch has ended.
  Footprint gather() {
    std::vector<std::pair<Notebook::Place, Tile*>> tiles;
    for (Notebook* notebook : all_) {
      tiles.insert(tiles.end(), notebook->tiles.begin(), notebook->tiles.end());
      for (anyhip_cursor* cursor : notebook->used) *cursor = {};
      notebook->tiles = decltype(notebook->tiles)();
      notebook->used.clear();
      Notebooks::give(notebook);
    }
    all_.clear();
    std::sort(tiles.begin(), tiles.end());
    Footprint footprint;
    for (size_t n = 0; n < tiles.size(); ++n) {
      auto [place, tile] = tiles[n];
      if (!n || tiles[n - 1].first.first != place.first) footprint.emplace_back(place.first, ByteSet());
      if (n + 1 < tiles.size() && tiles[n + 1].first == place) {  // Another worker's.
        uint64_t* __restrict other = tiles[n + 1].second->words;
        for (size_t w = 0; w <= ANYHIP_TILE_WORDS; ++w) other[w] |= tile->words[w];
      } else {
        read(*tile, place.second * ANYHIP_TILE_WORDS, footprint.back().second);
      }
      *tile = {};
      Tiles::give(tile);
    }
    return footprint;
  }

 private:
  static void read(const Tile& tile, uint64_t base, ByteSet& bytes) {
    constexpr size_t kEnd = ANYHIP_TILE_WORDS + 1, kLeap = 16;
    const uint64_t* words = tile.words;
    for (size_t first = 0, end; first < kEnd; first = end) {
      end = first + 1;
      while (end + kLeap <= kEnd && !memcmp(words + end - 1, words + end, 8 * kLeap)) end += kLeap;
      while (end < kEnd && words[end] == words[first]) ++end;
      bytes.append(base + first, base + end, words[first]);
    }
  }

  std::mutex mutex_;
  std::vector<Notebook*> all_;
  std::vector<anyhip_notebook*> idle_;
};

}  // namespace anyhip
