// The ranges and marks of roctx and NVTX, for the timeline. They need no Python, so they are kept
// here as text, and added to the file at exit in the way of trace/perfetto.py.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string>

#pragma GCC visibility push(default)
#include <roctracer/roctx.h>
extern "C" int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t id));
#pragma GCC visibility pop

namespace {

constexpr char head[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", tail[] = "\n]}\n";
constexpr int first_row = 1 << 21;  // Past those of host threads and of streams.

struct Log {
  char* const path = realpath(getenv("ANYHIP_TRACE"), nullptr);
  const pid_t owner = getpid();
  std::mutex mutex;
  std::string events;
  int rows = 0;
};

// Null unless this process is traced. It outlives static destructors, which may end ranges.
Log* const log = getenv("ANYHIP_TRACE") ? new Log : nullptr;
std::atomic<uint64_t> last_range{0};
thread_local int depth = 0;

// The length of the UTF-8 character that starts here, or 0.
int character_at(const unsigned char* text) {
  const int length = *text < 0x80 ? 1 : *text < 0xc2 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : *text < 0xf5 ? 4 : 0;
  for (int i = 1; i < length; ++i)
    if ((text[i] & 0xc0) != 0x80) return 0;
  if (length < 3) return length;
  const int start = *text << 8 | text[1];  // Too long a form, a surrogate, or past Unicode's end.
  const bool bad =
      start < 0xe0a0 || (start >= 0xeda0 && start < 0xee00) || (length == 4 && (start < 0xf090 || start >= 0xf490));
  return bad ? 0 : length;
}

void escape(std::string& json, unsigned unit) {
  char text[12];
  snprintf(text, sizeof text, "\\u%04x", unit);
  json += text;
}

// These give the inside of a JSON string.
std::string quoted(const char* text) {
  std::string json;
  for (auto* at = reinterpret_cast<const unsigned char*>(text); log && at && *at;) {
    const int length = character_at(at);
    if (!length || *at < ' ' || *at == '"' || *at == '\\')
      escape(json, length ? *at : 0xfffd);
    else
      json.append(reinterpret_cast<const char*>(at), length);
    at += length ? length : 1;
  }
  return json;
}

std::string quoted(const wchar_t* text) {
  std::string json;
  for (; text && *text; ++text) {
    const unsigned code = *text;
    if (code > 0xffff) escape(json, 0xd800 + ((code - 0x10000) >> 10 & 0x3ff));
    escape(json, code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
  }
  return json;
}

// The start of nvtxEventAttributes_t.
struct Attributes {
  char unused[32];
  enum : int32_t { narrow = 1, wide, registered } kind;
  const void* message;
};

std::string quoted(const Attributes* attributes) {
  switch (attributes ? attributes->kind : 0) {
    case Attributes::narrow: return quoted(static_cast<const char*>(attributes->message));
    case Attributes::wide: return quoted(static_cast<const wchar_t*>(attributes->message));
    case Attributes::registered:
      return attributes->message ? *static_cast<const std::string*>(attributes->message) : "";
  }
  return "";
}

void add(char phase, const std::string& name, uint64_t range = 0) {
  if (!log || !log->path || log->owner != getpid()) return;
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long long nanoseconds = now.tv_sec * 1'000'000'000ll + now.tv_nsec;
  const std::lock_guard lock(log->mutex);
  char text[256];
  thread_local int row = 0;
  if (!row) {
    row = first_row + ++log->rows;
    snprintf(text, sizeof text,
             ",\n"
             R"({"ph":"M","name":"thread_name","pid":%d,"tid":%d,"ts":0,"args":{"name":"ranges %d"}})",
             log->owner, row, log->rows);
    log->events += text;
  }
  snprintf(text, sizeof text,
           ",\n"
           R"({"ph":"%c","cat":"range","pid":%d,"tid":%d,"ts":%lld.%03lld,"id2":{"local":%lu},"name":")",
           phase, log->owner, row, nanoseconds / 1000, nanoseconds % 1000, range);
  log->events += text + name + "\"}";
}

__attribute__((destructor)) void write_events() {
  if (!log || log->owner != getpid()) return;
  const std::lock_guard lock(log->mutex);
  const int file = log->events.empty() ? -1 : open(log->path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  flock(file, LOCK_EX);
  char start[sizeof head] = "";
  if (read(file, start, strlen(head)) > 0 && !strcmp(start, head)) {
    const bool is_first = lseek(file, -off_t(strlen(tail)), SEEK_END) == off_t(strlen(head));
    dprintf(file, "%s%s", log->events.c_str() + 2 * is_first, tail);
  }
  close(file);
}

// NVTX has each call for three kinds of message, and also with a domain in front, which is ignored.
template <class Message, class... Domain>
struct Calls {
  static void mark(Domain..., const Message* message) { add('i', quoted(message)); }
  static uint64_t start(Domain..., const Message* message) {
    const uint64_t range = ++last_range;
    add('b', quoted(message), range);
    return range;
  }
  static void end(Domain..., uint64_t range) { add('e', "", range); }
  static int push(Domain..., const Message* message) { return add('B', quoted(message)), depth++; }
  static int pop(Domain...) { return depth ? (add('E', ""), --depth) : -1; }
  static const void* keep(Domain..., const Message* message) { return new std::string(quoted(message)); }
};

using Narrow = Calls<char>;

}  // namespace

void roctxMarkA(const char* message) { Narrow::mark(message); }
int roctxRangePushA(const char* message) { return Narrow::push(message); }
int roctxRangePop() { return Narrow::pop(); }
roctx_range_id_t roctxRangeStartA(const char* message) { return Narrow::start(message); }
void roctxRangeStop(roctx_range_id_t range) { Narrow::end(range); }

// NVTX is all in its headers. They load the library that NVTX_INJECTION64_PATH names, and call this.
int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t id)) {
  struct Callbacks {
    size_t size;
    int (*functions_of)(int module, void**** table, unsigned* count);
  };
  const auto* callbacks = static_cast<const Callbacks*>(export_table(1));
  // Fills a module's table from its entry 1 on.
  const auto fill = [=](int module, auto*... functions) {
    void*** table = nullptr;
    unsigned count = 0, entry = 0;
    if (!callbacks->functions_of(module, &table, &count) || count < sizeof...(functions)) return;
    ((*table[++entry] = reinterpret_cast<void*>(functions)), ...);
  };
  using Full = Calls<Attributes>;
  using Wide = Calls<wchar_t>;
  using Within = Calls<Attributes, void*>;
  void (*const none)() = nullptr;
  if (!callbacks) return 0;
  fill(1, Full::mark, Narrow::mark, Wide::mark, Full::start, Narrow::start, Wide::start, Full::end, Full::push,
       Narrow::push, Wide::push, Full::pop);
  fill(5, Within::mark, Within::start, Within::end, Within::push, Within::pop, none, none, none, none,
       Calls<char, void*>::keep, Calls<wchar_t, void*>::keep);
  return 1;
}
