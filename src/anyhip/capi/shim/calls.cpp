// The entry points, and how their arguments reach Python.
#include <type_traits>
#include <utility>

#include "internal.hpp"

namespace anyhip {

template <class T>
Word pack(const T& value) {
  if constexpr (std::is_class_v<T>)
    return Word(&value);
  else if constexpr (std::is_enum_v<T>)
    return Word(int(value));
  else if constexpr (std::is_same_v<T, float>)
    return __builtin_bit_cast(uint32_t, value);
  else
    return Word(value);
}

template <class T>
T unpack(Word word) {
  if constexpr (std::is_class_v<T>)
    return word ? *(const T*)word : T{};
  else
    return T(word);
}

// Calls a function of some signature with packed arguments.
template <class Result, class... Arguments, size_t... index>
Word apply(Result (*function)(Arguments...), const Word* words, std::index_sequence<index...>) {
  if constexpr (std::is_void_v<Result>)
    return function(unpack<Arguments>(words[index])...), 0;
  else {
    thread_local Result result;
    return pack(result = function(unpack<Arguments>(words[index])...));
  }
}

template <class Result, class... Arguments>
Word apply(Result (*function)(Arguments...), const Word* words) {
  return apply(function, words, std::index_sequence_for<Arguments...>{});
}

template <class Function>
Word invoke(void* function, const Word* words) {
  return apply(Function(function), words);
}

static Word call_python(int number, const Word* words);

}  // namespace anyhip

#include "entries.inc"

namespace anyhip {
namespace {

// What each native call's slot held before a Python tracer took it.
void** const displaced = new void*[calls.size()]();

void intercept(int number) {
  const Call& call = calls.begin()[number];
  if (!displaced[number]) displaced[number] = std::exchange(*call.slot, call.forward);
}

Word resume(int number, const Word* words) { return calls.begin()[number].invoke(displaced[number], words); }

}  // namespace

anyhip_shim shim = {find_symbol,
                    symbol_at,
                    pop_configuration,
                    watch_launch_error,
                    intercept,
                    resume,
                    answers_generation,
                    keep_answer,
                    forget_answers,
                    {},
                    {},
                    {},
                    {},
                    {},
                    {},
                    {}};

static Word call_python(int number, const Word* words) {
  if (answer_again(number, words)) return hipSuccess;
  const InPython python{InPython::start};
  if (python) return shim.call(number, words);
  if (displaced[number]) return resume(number, words);
  switch (calls.begin()[number].failure) {
    case Failure::error: return is_moot(python, calls.begin()[number].name) ? hipSuccess : python.refusal;
    case Failure::rtc_error: return HIPRTC_ERROR_INTERNAL_ERROR;
    case Failure::minus_one: return Word(-1);
    default: return 0;
  }
}

}  // namespace anyhip

hipError_t anyhipRegisterTracer(anyhipTracer tracer, void* userData) {
  static const anyhipTables tables = {
      &anyhip::runtime_table,  HIP_RUNTIME_API_TABLE_MAJOR_VERSION,  HIP_RUNTIME_API_TABLE_STEP_VERSION,
      &anyhip::compiler_table, HIP_COMPILER_API_TABLE_MAJOR_VERSION, HIP_COMPILER_API_TABLE_STEP_VERSION,
      &anyhip::cuda_table,     CUDA_API_TABLE_MAJOR_VERSION,         CUDA_API_TABLE_STEP_VERSION};
  if (!tracer) return hipErrorInvalidValue;
  tracer(&tables, userData);
  return hipSuccess;
}
