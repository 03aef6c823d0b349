// Running blocks that may wait for each other.
//
// A GPU starts a grid's blocks in order and keeps many running at once, so a block may spin until a
// later one has done something. Here a worker runs one block at a time while that gets anywhere. When
// it does not, the worker starts more and gives them turns, up to the number that an A100 holds.
#pragma once

#include <anyhip/abi.h>

#include <deque>
#include <vector>

#include "pages.hpp"
#include "sync.hpp"

namespace anyhip {

// What the workers of one launch know of its blocks. They count only if the grid is too large to
// run all at once.
struct Residency {
  alignas(cache_line) std::atomic<uint64_t> finished{0};
  std::atomic<uint64_t> stuck{0};  // Blocks whose last turn was ANYHIP_STUCK.
};

// The blocks that one worker has started and not finished. The worker owns them, since a fault
// leaves a kernel without unwinding.
struct StartedBlocks {
  struct Block {
    uint64_t number;
    char* memory;
    bool is_new;
  };
  // The first `count` are running. The rest are kept for their memory.
  std::vector<Block> blocks;
  size_t count = 0;
  std::deque<Pages> pages;
};

// The kernel library's `take_turns`.
void take_turns(anyhip_worker*, const anyhip_launch*, uint64_t first, uint64_t last, anyhip_turns*);

}  // namespace anyhip
