#include "debugger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

// Debuggers look for these two names in each library. Another JIT compiler's must not replace ours.
extern "C" {

struct JitDescriptor {
  uint32_t version;
  enum : uint32_t { nothing, added, removed } action;
  anyhip::Announcement *relevant, *first;
};

__attribute__((visibility("protected"))) JitDescriptor __jit_debug_descriptor = {1, JitDescriptor::nothing, {}, {}};

// The debugger keeps a breakpoint here.
__attribute__((visibility("protected"), noinline)) void __jit_debug_register_code() {
  __asm__ volatile("" ::: "memory");
}
}

namespace anyhip {

void announce(Announcement& announcement) {
  JitDescriptor& list = __jit_debug_descriptor;
  announcement.previous = nullptr, announcement.next = list.first;
  if (list.first) list.first->previous = &announcement;
  list.first = list.relevant = &announcement, list.action = JitDescriptor::added;
  __jit_debug_register_code();
}

void withdraw(Announcement& announcement) {
  JitDescriptor& list = __jit_debug_descriptor;
  (announcement.previous ? announcement.previous->next : list.first) = announcement.next;
  if (announcement.next) announcement.next->previous = announcement.previous;
  list.relevant = &announcement, list.action = JitDescriptor::removed;
  __jit_debug_register_code();
}

bool is_debugged() {
  char status[1024] = {};
  int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  bool is_read = read(file, status, sizeof status - 1) > 0;
  close(file);
  return is_read && strstr(status, "\nTracerPid:\t") && !strstr(status, "\nTracerPid:\t0");
}

}  // namespace anyhip
