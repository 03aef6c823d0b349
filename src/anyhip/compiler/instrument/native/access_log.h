// What an instrumented kernel and the checker know of each other. Plain C.
#pragma once

#include <anyhip/abi.h>
#include <stdint.h>

struct anyhip_kernel_facts;

// Memory is cut into tiles. For each tile that a site of the kernel touches there is a map with a
// bit for each byte, and some more words, into which an access at the tile's end spills.
enum { ANYHIP_TILE_BITS = 16, ANYHIP_TILE_WORDS = 1024, ANYHIP_SPILL_WORDS = 2, ANYHIP_CURSORS = 1024 };

typedef struct {
  const char* site;
  uint64_t tile;
  uint64_t* words;
} anyhip_cursor;

// Where one worker notes the accesses of one launch.
typedef struct anyhip_access_log {
  void (*seek)(struct anyhip_access_log*, anyhip_cursor*, const char* site, uint64_t tile);
  struct anyhip_inspector* inspector;     // If the kernel was compiled for one.
  anyhip_cursor cursors[ANYHIP_CURSORS];  // A cache of the maps.
} anyhip_access_log;

// A checked launch's arguments start with a pointer to this, padded to 16 bytes.
typedef struct anyhip_log_pool {
  anyhip_access_log* (*take)(struct anyhip_log_pool*, const anyhip_launch*, const struct anyhip_kernel_facts*);
  void (*put_back)(struct anyhip_log_pool*, anyhip_access_log*);
} anyhip_log_pool;
