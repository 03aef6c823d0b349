// Makes every call with senseless arguments: `every_call NUMBER null|valid`. Each number and handle
// is NUMBER, and each pointer is null or points to zeros. It prints each call's name and result.
#include <cuda_api_trace.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <type_traits>

static long number;
static char* zeros;
constexpr size_t size = 1 << 16;

template <class T, class = void>
constexpr bool is_opaque = std::is_class_v<T>;
template <class T>
constexpr bool is_opaque<T, std::void_t<decltype(sizeof(T))>> = false;

template <class T>
T senseless() {
  using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_class_v<T>)
    return T{};
  else if constexpr (std::is_function_v<Target>)
    return nullptr;
  else if constexpr (std::is_void_v<Target>)
    return zeros;
  else if constexpr (std::is_pointer_v<T> && !is_opaque<Target>)
    return T(zeros);
  else
    return T(number);
}

template <class Result, class... Arguments>
void call(const char* name, Result (*function)(Arguments...)) {
  if (zeros) memset(zeros, 0, size);
  std::printf("%s ", name);
  std::fflush(stdout);
  const Result result = function(senseless<Arguments>()...);
  if constexpr (std::is_enum_v<Result>)
    std::printf("%d\n", result);
  else
    std::puts("0");
}

int main(int, char** argv) {
  number = std::atol(argv[1]);
  if (argv[2] == std::string("valid")) zeros = new char[size];
  static const anyhipTables* tables;
  anyhipRegisterTracer([](const anyhipTables* all, void*) { tables = all; }, nullptr);
#define HIP(name) call(#name, tables->runtime->name##_fn);
  // The free makes a context current.
#define CUDA(name) cudaFree(nullptr), call(#name, tables->cuda->name##_fn);
  CALLS
}
