// The entry points, and the calls that need no Python: errors, names and addresses.
#include <initializer_list>
#include <string>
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

// What a call returns when Python cannot be entered.
enum class Failure { error, rtc_error, minus_one, zero };

struct Call {
  const char* name;
  void* address;
  Failure failure;
  // For a native call: its slot, the function that hands it to Python, and how to run it.
  void** slot = nullptr;
  void* forward = nullptr;
  Word (*invoke)(void* function, const Word* words) = nullptr;
};

struct ErrorText {
  int value;
  const char *name, *message;
};

static Word call_python(int number, const Word* words);

}  // namespace anyhip

#include "entries.inc"

namespace anyhip {
namespace {

thread_local hipError_t last_error = hipSuccess, last_result = hipSuccess;

// What each native call's slot held before a Python tracer took it.
void** const displaced = new void*[calls.size()]();

void intercept(int number) {
  const Call& call = calls.begin()[number];
  if (!displaced[number]) displaced[number] = std::exchange(*call.slot, call.forward);
}

Word resume(int number, const Word* words) { return calls.begin()[number].invoke(displaced[number], words); }

const ErrorText* describe(std::initializer_list<ErrorText> texts, int value) {
  for (const ErrorText& text : texts)
    if (text.value == value) return &text;
  return nullptr;
}

}  // namespace

anyhip_shim shim = {find_symbol, symbol_at, pop_configuration, intercept, resume, {}, {}, {}, {}};

static Word call_python(int number, const Word* words) {
  const InPython python{InPython::start};
  if (python) return shim.call(number, words);
  if (displaced[number]) return resume(number, words);
  switch (calls.begin()[number].failure) {
    case Failure::error: return python.refusal;
    case Failure::rtc_error: return HIPRTC_ERROR_INTERNAL_ERROR;
    case Failure::minus_one: return Word(-1);
    default: return 0;
  }
}

hipError_t remember(hipError_t status) {
  if (status != hipSuccess && status != hipErrorNotReady) last_error = status;
  return last_result = status;
}

namespace native {

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipPeekAtLastError() { return last_error; }

hipError_t hipExtGetLastError() { return std::exchange(last_result, hipSuccess); }

const char* hipGetErrorName(hipError_t error) {
  const ErrorText* text = describe(errors, error);
  return text ? text->name : "hipErrorUnknown";
}

const char* hipGetErrorString(hipError_t error) {
  const ErrorText* text = describe(errors, error);
  return text && *text->message ? text->message : "unknown error";
}

hipError_t hipDrvGetErrorName(hipError_t error, const char** name) {
  if (name) *name = native::hipGetErrorName(error);
  return name && describe(errors, error) ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipDrvGetErrorString(hipError_t error, const char** message) {
  if (message) *message = native::hipGetErrorString(error);
  return message && describe(errors, error) ? hipSuccess : hipErrorInvalidValue;
}

const char* hiprtcGetErrorString(hiprtcResult result) {
  const ErrorText* text = describe(rtc_errors, result);
  return text ? text->name : "Invalid HIPRTC error code";
}

hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, hipChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

const char* hipApiName(uint32_t id) { return id - 1 < calls.size() ? calls.begin()[id - 1].name : "unknown"; }

hipError_t hipGetProcAddress(const char* name, void** address, int version, uint64_t,
                             hipDriverProcAddressQueryResult* result) {
  if (!name || !address) return remember(hipErrorInvalidValue);
  // Before HIP 6, some calls had the layout that their R0000 form keeps.
  const std::string old_form = std::string(name) + (version < 600 ? "R0000" : "");
  *address = nullptr;
  for (const Call& call : calls)
    if (call.name == old_form || (!*address && !strcmp(call.name, name))) *address = call.address;
  if (result) *result = *address ? HIP_GET_PROC_ADDRESS_SUCCESS : HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return remember(*address ? hipSuccess : hipErrorInvalidValue);
}

}  // namespace native
}  // namespace anyhip

hipError_t anyhipRegisterTracer(anyhipTracer tracer, void* userData) {
  static const anyhipTables tables = {
      &anyhip::runtime_table,  HIP_RUNTIME_API_TABLE_MAJOR_VERSION,  HIP_RUNTIME_API_TABLE_STEP_VERSION,
      &anyhip::compiler_table, HIP_COMPILER_API_TABLE_MAJOR_VERSION, HIP_COMPILER_API_TABLE_STEP_VERSION};
  if (!tracer) return hipErrorInvalidValue;
  tracer(&tables, userData);
  return hipSuccess;
}
