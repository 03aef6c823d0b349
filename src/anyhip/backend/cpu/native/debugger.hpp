// Telling a debugger of loaded objects, through the interface that gdb and lldb have for JIT compilers.
#pragma once

#include <atomic>
#include <cstdint>

namespace anyhip {

// The debugger fixes this layout.
struct Announcement {
  Announcement *next, *previous;
  const char* object;  // ELF, with each section's address in its header.
  uint64_t size;
};

// Callers hold the GIL. What is announced must stay in place until it is withdrawn.
void announce(Announcement& announcement);
void withdraw(Announcement& announcement);

// Whether a debugger is attached now. Signal handlers may ask.
bool is_debugged();

// Whether code that was built for debugging has been loaded.
inline std::atomic<bool> expects_debugger{false};

inline bool expect_debugger() {
  expects_debugger.store(true);
  return is_debugged();
}

}  // namespace anyhip
