#include "value.hpp"

namespace anyhip {
namespace {

enum Condition { at_least, equal_to, any_bit_set, any_bit_clear };

std::atomic<uint64_t> sleepers{0};

template <class Word>
Word* word_at(const Value& value) {
  return reinterpret_cast<Word*>(value.address);
}

uint64_t load(const Value& value) {
  return value.size == 4 ? __atomic_load_n(word_at<uint32_t>(value), __ATOMIC_ACQUIRE)
                         : __atomic_load_n(word_at<uint64_t>(value), __ATOMIC_ACQUIRE);
}

bool meets(uint64_t word, const Value& value) {
  word &= value.mask;
  switch (value.condition) {
    case at_least: return word >= value.value;
    case equal_to: return word == value.value;
    case any_bit_set: return (word & value.value) != 0;
    default: return (~(word | value.value) & value.mask) != 0;
  }
}

}  // namespace

void write_value(const Context& context, const Value& value) {
  context.worker.guard.run_regardless(context.device, [&] {
    if (value.size == 4) {
      __atomic_store_n(word_at<uint32_t>(value), value.value, __ATOMIC_SEQ_CST);
    } else {
      __atomic_store_n(word_at<uint64_t>(value), value.value, __ATOMIC_SEQ_CST);
    }
  });
  futex_wake(word_at<void>(value), INT_MAX, any_process);
}

void wait_value(const Context& context, const Value& value) {
  Worker& worker = context.worker;
  uint64_t word = 0;
  bool met = false;
  auto poll = [&](bool spin) {
    auto ready = [&] { return meets(word = load(value), value); };
    worker.guard.run(context.device, 0, [&] { met = spin ? worker.for_peer.until(ready) : ready(); });
    return met || context.device.faulted();
  };
  if (poll(has_cores(0))) return;

  // `write_value` wakes us, from any process. A plain store does not, so we also look again after
  // a fraction of the time waited, and less often the more of us there are.
  Blocked blocked;
  ++sleepers;
  uint64_t start = now();
  do {
    uint64_t longest = millisecond * (1 + sleepers.load(relaxed) / 16);
    uint64_t timeout = std::clamp((now() - start) / 16, 10 * microsecond, longest);
    futex_wait(word_at<void>(value), word, timeout, any_process);
  } while (!poll(false));
  --sleepers;
  ensure_fault_handlers(true);
}

}  // namespace anyhip
