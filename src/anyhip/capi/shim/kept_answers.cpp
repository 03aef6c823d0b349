// Python's answers to simple queries, which each thread keeps so that asking again needs no GIL.
#include <algorithm>
#include <atomic>

#include "internal.hpp"

namespace anyhip {
namespace {

constexpr int max_calls = 4096, max_inputs = 4, index_bits = 6;

struct Answer {
  uint64_t generation;
  Word inputs[max_inputs];
  int call, value;
};

// A call's arguments: perhaps an int* for the output, and then the inputs.
struct Form {
  unsigned char outputs, count;
};

std::atomic<uint64_t> generation{1};  // Answers from earlier ones no longer hold.
std::atomic<Form> forms[max_calls];   // Empty until some answer to the call is kept.
thread_local Answer answers[1 << index_bits];

Answer& place_of(int call, Form form, const Word* words) {
  constexpr uint64_t scatter = 0x9e3779b97f4a7c15;
  uint64_t hash = call * scatter;
  for (int index = form.outputs; index < form.count; ++index) hash = (hash + words[index]) * scatter;
  return answers[hash >> (64 - index_bits)];
}

}  // namespace

uint64_t answers_generation() { return generation; }

void keep_answer(int call, const Word* words, int count, int outputs, uint64_t asked_in) {
  if (call >= max_calls || count - outputs > max_inputs) return;
  const Form form{(unsigned char)outputs, (unsigned char)count};
  forms[call].store(form, std::memory_order_relaxed);
  Answer& kept = place_of(call, form, words) = {asked_in, {}, call, outputs ? *(const int*)words[0] : 0};
  std::copy(words + outputs, words + count, kept.inputs);
}

void forget_answers() { ++generation; }

bool answer_again(int call, const Word* words) {
  const Form form = call < max_calls ? forms[call].load(std::memory_order_relaxed) : Form{};
  if (!form.count || (form.outputs && !words[0])) return false;
  const Answer& kept = place_of(call, form, words);
  if (kept.generation != generation || kept.call != call || !python_runs()) return false;
  for (int index = form.outputs; index < form.count; ++index)
    if (kept.inputs[index - form.outputs] != words[index]) return false;
  if (form.outputs) *(int*)words[0] = kept.value;
  return true;
}

}  // namespace anyhip
