// The commands that queues and command lists both run. Fields mean what they do in `commands.py`.
#pragma once

#include "spread.hpp"

namespace anyhip {

struct Launch {
  uintptr_t entry;
  uint32_t grid[3], block[3], shared;
  bool cooperative;
};

// A fill has no source.
struct Transfer {
  uintptr_t target, source;
  size_t width, height, depth, target_row, target_slice, source_row, source_slice;
  uint32_t value, element;
};

struct HostCall {
  uintptr_t function, argument;
};

struct Value {
  uintptr_t address;
  uint64_t value, mask;
  uint32_t size, condition;
};

enum class Kind : uint32_t { nothing, launch, copy, fill, host_call, write_value, wait_value };

struct Work {
  Kind kind;
  uint32_t argument_bytes;
  const void* arguments;  // Of a launch. Whoever keeps the work keeps a copy, aligned to 16.
  union {
    Launch launch;
    Transfer transfer;
    HostCall call;
    Value value;
  };
};

void execute(const Context& context, const Work& work);

// Nanoseconds that the work would take one thread. It is infinite for what may block.
float estimate(const Work& work);

}  // namespace anyhip
