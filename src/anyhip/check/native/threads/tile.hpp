// Shadow memory: what is remembered of the earlier accesses to each granule.
#pragma once

#include "packed_cells.hpp"

namespace anyhip::threads {

// A cell for each granule of a tile, for each of these. Accesses that do not conflict among themselves
// have two planes, which keep the two that lie farthest apart: whatever is ordered after both is, with
// barriers and warp operations, ordered after the rest.
enum Plane { writes, reads, reads_2, atomic_writes, atomic_writes_2, atomic_reads, atomic_reads_2, planes };

// The earlier accesses to some memory. Granules start wide, and are split when a narrower access comes.
//
// In global memory, arrays of cells may take twice the tile's bytes. Further planes are packed, for as long as
// their cells are regular. `may_pack` is false for shared memory, whose tiles are few and much used.
struct Tile {
  static constexpr uint64_t bytes = 1024;

  template <bool may_pack>
  ANYHIP_HOT bool is_packed(int plane) const {
    return may_pack && packed_planes & 1 << plane;
  }

  template <bool may_pack>
  ANYHIP_HOT Cell get(int plane, uint32_t index) const {
    return is_packed<may_pack>(plane) ? packed[plane]->get(index) : cells[plane][index];
  }

  template <bool may_pack>
  ANYHIP_HOT void put(Arena& arena, int plane, uint32_t index, Cell cell) {
    if (is_packed<may_pack>(plane)) {
      if (packed[plane]->put(arena, index, cell)) return;
      unpack(arena, plane);
    }
    cells[plane][index] = cell;
  }

  // The plane is about to be written.
  template <bool may_pack>
  ANYHIP_HOT void fill(Arena& arena, int plane) {
    if (filled & 1 << plane) return;
    if (!(made & 1 << plane)) make(arena, plane, may_pack);
    filled |= 1 << plane;
  }

  ANYHIP_COLD void split(Arena& arena, int new_shift, bool may_pack) {
    int by = shift - new_shift, old_granules = granules(), old_packed = std::exchange(packed_planes, 0);
    shift = new_shift;
    ANYHIP_EACH_LANE(plane, std::exchange(made, 0)) {
      Cell* old_cells = cells[plane];
      PackedCells* old = old_packed & 1 << plane ? packed[plane] : nullptr;
      make(arena, plane, may_pack);
      for (uint32_t n = 0; n < granules(); ++n)
        put<true>(arena, plane, n, old ? old->get(n >> by) : old_cells[n >> by]);
      old ? old->release(arena) : arena.give_back(old_cells, old_granules);
    }
  }

  SpinLock lock;          // In global memory.
  uint8_t shift;          // A granule has 2 to this many bytes.
  uint8_t filled;         // A bit for each plane that may hold something of interest.
  uint8_t made;           // And for each that exists,
  uint8_t packed_planes;  // and for each that is packed.
  uint32_t since;         // In shared memory: the barrier's time at which `filled` was last emptied.
  union {
    Cell* cells[planes];
    PackedCells* packed[planes];
  };
  char* values;  // What volatile stores to global memory have stored.

 private:
  uint32_t granules() const { return bytes >> shift; }

  ANYHIP_COLD void make(Arena& arena, int plane, bool may_pack) {
    size_t arrays = __builtin_popcount(made & ~packed_planes) + 1;
    made |= 1 << plane;
    if (!may_pack || arrays * granules() * sizeof(Cell) <= 2 * bytes) {
      cells[plane] = arena.make<Cell>(granules());
    } else {
      packed[plane] = PackedCells::make(arena, granules()), packed_planes |= 1 << plane;
    }
  }

  ANYHIP_COLD void unpack(Arena& arena, int plane) {
    PackedCells* old = packed[plane];
    cells[plane] = arena.make<Cell>(granules()), packed_planes &= ~(1 << plane);
    for (uint32_t n = 0; n < granules(); ++n) cells[plane][n] = old->get(n);
    old->release(arena);
  }
};

struct Chunk {
  static constexpr uint64_t bytes = 1 << 20;
  std::atomic<Tile*> tiles[bytes / Tile::bytes];
};

}  // namespace anyhip::threads
