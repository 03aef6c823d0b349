// What kernels call: the implementation of `anyhip_library`.
#pragma once

#include <cstdio>
#include <utility>

#include "worker.hpp"

namespace anyhip {

extern const anyhip_library kernel_library;

// Kernels print into the program's own `stdout`. This makes it visible before the launch ends.
inline void flush_printed(Worker& worker) {
  if (std::exchange(worker.printed, false)) fflush(stdout);
}

}  // namespace anyhip
