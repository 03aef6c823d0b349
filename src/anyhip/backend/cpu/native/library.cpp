#include "library.hpp"

#include <sched.h>

#include <cstring>

#include "barrier.hpp"
#include "device.hpp"
#include "format.hpp"

namespace anyhip {
namespace {

Worker& of(anyhip_worker* worker) { return static_cast<Worker&>(*worker); }

// Calls `body`, which may lock and allocate, and then leaves the kernel if the device has faulted.
template <class Body>
auto shielded(Worker& worker, Body body) {
  auto result = [&] {
    Guard::Shield shield(worker.guard);
    return body();
  }();
  worker.guard.leave_if_faulted();
  return result;
}

void* scratch(anyhip_worker* head, uint64_t bytes) {
  Worker& worker = of(head);
  if (bytes <= worker.scratch.size()) return worker.scratch.data();
  void* pages = shielded(worker, [&] { return worker.scratch.grow(bytes); });
  if (!pages) worker.guard.fail(Cause::resources);
  return pages;
}

int32_t print(anyhip_worker* head, const char* format, const void* arguments) {
  Worker& worker = of(head);
  if (!format) return -1;
  return shielded(worker, [&]() -> int32_t {
    try {
      format_text(worker.text, format, arguments);
    } catch (const std::bad_alloc&) {
      return -1;
    }
    worker.printed = true;
    return fwrite(worker.text.data(), 1, worker.text.size(), stdout);
  });
}

void assert_fail(anyhip_worker* head, const char* expression, const char* file, uint32_t line, const char* function,
                 const uint32_t ids[6]) {
  Worker& worker = of(head);
  char text[sizeof Fault::text];
  {
    Guard::Shield shield(worker.guard);
    snprintf(text, sizeof text,
             "%.512s:%u: %.512s: block [%u,%u,%u], thread [%u,%u,%u]: "
             "Device-side assertion `%.512s' failed.",
             file, line, function, ids[0], ids[1], ids[2], ids[3], ids[4], ids[5], expression);
    flush_printed(worker);
    dprintf(STDERR_FILENO, "%s\n", text);
  }
  worker.guard.fail_unless_debugged(Cause::assertion, 0, text);
}

void trap(anyhip_worker* head) { of(head).guard.fail_unless_debugged(Cause::trap); }

void misuse(anyhip_worker* head, const char* what) { of(head).guard.fail(Cause::misuse, 0, what); }

void overflow(anyhip_worker* head) { of(head).guard.fail(Cause::stack); }

void* allocate(anyhip_worker* head, uint64_t bytes) {
  Worker& worker = of(head);
  return shielded(worker, [&] { return worker.guard.device().heap.allocate(bytes); });
}

void release(anyhip_worker* head, void* block) {
  Worker& worker = of(head);
  if (block && !shielded(worker, [&] { return worker.guard.device().heap.release(block); })) {
    worker.guard.fail(Cause::bad_free, reinterpret_cast<uintptr_t>(block));
  }
}

uint64_t read_clock(anyhip_worker*) { return now(); }

void pause_turn(anyhip_worker* head, uint32_t nanoseconds) {
  Worker& worker = of(head);
  worker.guard.leave_if_faulted();
  if (nanoseconds >= 50 * microsecond) {
    sleep_for(std::min<uint64_t>(nanoseconds, millisecond));
  } else if (++worker.pauses % 16 == 0 && !has_cores(0)) {
    sched_yield();  // What the kernel waits for may need this core.
  } else {
    _mm_pause();
  }
}

void grid_sync(anyhip_worker* head) {
  Worker& worker = of(head);
  if (!worker.barrier) worker.guard.fail(Cause::trap);
  worker.barrier->wait(worker);
}

}  // namespace

const anyhip_library kernel_library = {scratch,    print,      assert_fail, trap,     allocate,   release,
                                       read_clock, pause_turn, grid_sync,   overflow, take_turns, misuse};

}  // namespace anyhip
