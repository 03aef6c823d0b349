// Python's answers to simple queries, which each thread keeps so that asking again needs no GIL.
#include <atomic>

#include "internal.hpp"

namespace anyhip {
namespace {

struct Answer {
  uint64_t generation, inputs;
  int call, value;
};

constexpr int max_calls = 4096, index_bits = 6;

std::atomic<uint64_t> generation{1};                    // Answers from earlier ones no longer hold.
std::atomic<unsigned char> argument_counts[max_calls];  // Zero until some answer to the call is kept.
thread_local Answer answers[1 << index_bits];

// The one or two ints after the output, side by side.
uint64_t inputs_of(const Word* words, int count) {
  uint64_t inputs = 0;
  for (int index = 1; index < count; ++index) inputs = inputs << 32 | uint32_t(words[index]);
  return inputs;
}

Answer& place_of(int call, uint64_t inputs) {
  return answers[(inputs + (uint64_t(call) << 16)) * 0x9e3779b97f4a7c15 >> (64 - index_bits)];
}

}  // namespace

void keep_answer(int call, const Word* words, int count) {
  if (call >= max_calls) return;
  const uint64_t inputs = inputs_of(words, count);
  argument_counts[call].store(count, std::memory_order_relaxed);
  place_of(call, inputs) = {generation, inputs, call, *(const int*)words[0]};
}

void forget_answers() { ++generation; }

bool answer_again(int call, const Word* words) {
  const int count = call < max_calls ? argument_counts[call].load(std::memory_order_relaxed) : 0;
  if (!count || !words[0]) return false;
  const uint64_t inputs = inputs_of(words, count);
  const Answer& kept = place_of(call, inputs);
  if (kept.generation != generation || kept.call != call || kept.inputs != inputs || !python_runs()) return false;
  *(int*)words[0] = kept.value;
  return true;
}

}  // namespace anyhip
