// The state of one of our threads.
#pragma once

#include <anyhip/abi.h>

#include <string>

#include "fault.hpp"
#include "list.hpp"
#include "pages.hpp"
#include "residency.hpp"
#include "sync.hpp"

namespace anyhip {

class Barrier;
class Claims;

inline thread_local bool is_worker = false;

struct Worker : anyhip_worker, Linked<Worker> {
  static constexpr size_t stack_size = 16 << 20;
  // So wide that a kernel's large array does not step over it.
  static constexpr size_t stack_guard = 16 << 20;

  // Runs `main` on a new thread, which takes no signal that is meant for the program.
  static bool spawn(void* (*main)(void*));

  // Sets up the calling thread.
  explicit Worker(uint32_t processor);

  enum Call : uint32_t { is_spinning, is_asleep, is_called };
  std::atomic<uint32_t> call{is_called};  // How the scheduler reaches it while it is idle.
  Spinner for_call, for_work, for_peer;

  Guard guard{place};

  // The kernel library's.
  Pages scratch;
  std::string text;
  bool printed = false;
  uint32_t pauses = 0;
  StartedBlocks started;

  // Of the launch that it is running.
  Barrier* barrier = nullptr;
  Claims* claims = nullptr;
  Residency* residency = nullptr;
};

}  // namespace anyhip
