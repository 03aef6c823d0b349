// For CUDA programs that also build with NVIDIA's nvcc, which is how their answers were checked.
// `program SECTION` runs one section, and prints the lines whose answers differ.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

static int wrong;

static void compare(int line, const char* text, long long recorded, long long got) {
  if (got != recorded) wrong++, std::printf("%d: %lld, not %lld: %s\n", line, got, recorded, text);
  std::fflush(stdout);
}

#define ANSWER(recorded, ...) compare(__LINE__, #__VA_ARGS__, recorded, (long long)(__VA_ARGS__))

static std::map<std::string, void (*)()> sections;

#define SECTION(name) \
  static void name(); \
  static const bool has_##name = (sections[#name] = name); \
  static void name()

static int fetch(void* address) {
  int value = -1;
  cudaMemcpy(&value, address, 4, cudaMemcpyDeviceToHost);
  return value;
}

int main(int, char** arguments) {
  sections.at(arguments[1])();
  return wrong != 0;
}
