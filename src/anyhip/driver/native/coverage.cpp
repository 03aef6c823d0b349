// Writes the counters of host code that clang compiled with --coverage, for the system's gcov.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

namespace {

constexpr uint32_t magic = 0x67636461, function_tag = 0x01000000, arcs_tag = 0x01a10000;
constexpr uint32_t gcc_12 = 'B' << 24 | '2' << 16;  // Since then a length counts bytes, not words.

struct Unit {
  void (*write)(), (*reset)();
  Unit* next;
}* units;

// The file being written. Counts are added to those that it holds for the same compilation.
int file = -1;
off_t position;
uint32_t word_length;
bool adds;

void put(const void* data, size_t size) {
  if (file >= 0 && pwrite(file, data, size, position) != ssize_t(size)) perror("anyhip: coverage");
  position += size;
}

}  // namespace

// Each instrumented object carries a copy.
#pragma clang attribute push(__attribute__((weak)), apply_to = function)
extern "C" {

void llvm_gcda_start_file(const char* path, uint32_t version, uint32_t stamp) {
  file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0 || flock(file, LOCK_EX)) perror(path);
  const uint32_t header[] = {magic, version, stamp, 0};
  uint32_t old[3];
  adds = pread(file, old, sizeof old, 0) == sizeof old && !memcmp(old, header, sizeof old);
  word_length = version >= gcc_12 ? 4 : 1;
  position = 0;
  put(header, version >= gcc_12 ? 16 : 12);
}

void llvm_gcda_emit_function(uint32_t id, uint32_t line_checksum, uint32_t flow_checksum) {
  const uint32_t record[] = {function_tag, 3 * word_length, id, line_checksum, flow_checksum};
  put(record, sizeof record);
}

void llvm_gcda_emit_arcs(uint32_t count, const uint64_t* counters) {
  const uint32_t record[] = {arcs_tag, 2 * count * word_length};
  put(record, sizeof record);
  const size_t size = count * sizeof *counters;
  auto* sums = static_cast<uint64_t*>(calloc(1, size));
  if (!sums) return;
  if (adds && pread(file, sums, size, position) < 0) perror("anyhip: coverage");
  for (uint32_t i = 0; i < count; ++i) sums[i] += counters[i];
  put(sums, size);
  free(sums);
}

void llvm_gcda_summary_info() {}

void llvm_gcda_end_file() {
  const uint32_t end = 0;
  put(&end, sizeof end);
  if (file >= 0 && (ftruncate(file, position) | close(file))) perror("anyhip: coverage");
}

void llvm_writeout_files() {
  for (Unit* unit = units; unit; unit = unit->next) unit->write();
}

void llvm_reset_counters() {
  for (Unit* unit = units; unit; unit = unit->next) unit->reset();
}

void llvm_gcov_init(void (*write)(), void (*reset)()) {
  if (!units) {
    atexit(llvm_writeout_files);
    pthread_atfork(nullptr, nullptr, llvm_reset_counters);
  }
  if (auto* unit = static_cast<Unit*>(malloc(sizeof(Unit)))) units = &(*unit = {write, reset, units});
}
}
#pragma clang attribute pop
