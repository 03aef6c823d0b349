// Many cases in one program, since compiling is what takes time: `program NAME [ARGUMENT]` runs
// one.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "case.h"

inline std::map<std::string, void (*)()> cases;
inline const char* argument;

#define CASE(name)                                     \
    static void name();                                \
    static const bool has_##name = cases[#name] = name; \
    static void name()

// Holds a stream until it is opened.
class Gate {
 public:
  explicit Gate(hipStream_t stream) : stream_(stream) { CHECK(hipLaunchHostFunc(stream, wait, &open_)); }
  void open() { open_ = true; }
  ~Gate() {
    open();
    (void)hipStreamSynchronize(stream_);
  }

 private:
  static void wait(void* open) {
    while (!*static_cast<std::atomic<bool>*>(open)) usleep(100);
  }
  hipStream_t stream_;
  std::atomic<bool> open_{false};
};

int main(int argc, char** argv) {
  fail_if_hung();
  EXPECT(argc > 1 && cases.count(argv[1]));
  argument = argv[2];
  cases[argv[1]]();
}
