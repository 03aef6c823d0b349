// Host OpenMP for built programs. Clang calls LLVM's OpenMP runtime, which the compiler's wheel
// lacks; this file answers those calls with libgomp, which comes with the C++ library.
#include <omp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

extern "C" {
void GOMP_parallel(void (*)(void*), void*, unsigned threads, unsigned flags);
void GOMP_parallel_start(void (*)(void*), void*, unsigned threads);
void GOMP_parallel_end();
void GOMP_barrier();
void GOMP_atomic_start();
void GOMP_atomic_end();
void GOMP_critical_name_start(void**);
void GOMP_critical_name_end(void**);
void GOMP_ordered_start();
void GOMP_ordered_end();
bool GOMP_single_start();
bool GOMP_loop_dynamic_start(long begin, long end, long step, long chunk, long*, long*);
bool GOMP_loop_dynamic_next(long*, long*);
bool GOMP_loop_ordered_dynamic_start(long begin, long end, long step, long chunk, long*, long*);
bool GOMP_loop_ordered_dynamic_next(long*, long*);
void GOMP_loop_end_nowait();
}

namespace {

constexpr int max_captures = 256, max_nesting = 16;
constexpr int schedule_mask = 0xff, static_chunked = 33, first_ordered = 65;

void require(bool holds, const char* limit) {
  if (holds) return;
  fprintf(stderr, "anyhip: OpenMP: %s\n", limit);
  abort();
}

// A region's body takes each captured variable as a parameter. Under the System V ABI, four follow
// the thread ids in registers, a struct lies where the rest would, and unused ones do no harm.
struct Rest {
  void* words[max_captures - 4];
};
using Body = void(int*, int*, void*, void*, void*, void*, Rest);
struct Region {
  Body* body;
  void* first[4];
  Rest rest;
};

void run_region(void* data) {
  auto& r = *static_cast<Region*>(data);
  int id = omp_get_thread_num();
  r.body(&id, &id, r.first[0], r.first[1], r.first[2], r.first[3], r.rest);
}

// A loop with a dynamic schedule. libgomp hands out the first chunk when the loop starts.
struct Loop {
  long end, chunk_begin, chunk_end;
  bool ordered, started, found;
};

__thread Loop loops[max_nesting];
__thread unsigned requested_threads;

// Clang normalises each loop to steps of one, with an inclusive upper bound.
template <class T, class Step>
void share(int schedule, int* last, T* lower, T* upper, Step* stride, Step chunk) {
  const uint64_t count = uint64_t(*upper) - uint64_t(*lower) + 1;
  const uint64_t threads = omp_get_num_threads(), id = omp_get_thread_num();
  uint64_t begin, size;
  if ((schedule & schedule_mask) == static_chunked) {
    size = chunk > 0 ? chunk : 1;
    begin = id * size;
    *stride = threads * size;
    *last = id == (count - 1) / size % threads;
  } else {
    const uint64_t each = count / threads, extra = count % threads;
    size = each + (id < extra);
    begin = id * each + (id < extra ? id : extra);
    *stride = count;
    *last = size != 0 && begin + size == count;
  }
  *lower += begin;
  *upper = *lower + size - 1;
}

void start(int schedule, long lower, long upper, long chunk) {
  require(omp_get_level() < max_nesting, "parallel regions are nested too deeply");
  Loop& loop = loops[omp_get_level()];
  loop.end = upper + 1;
  loop.ordered = (schedule & schedule_mask) >= first_ordered;
  loop.started = false;
  loop.found = (loop.ordered ? GOMP_loop_ordered_dynamic_start : GOMP_loop_dynamic_start)(
      lower, loop.end, 1, chunk > 0 ? chunk : 1, &loop.chunk_begin, &loop.chunk_end);
}

template <class T, class Step>
int next(int* last, T* lower, T* upper, Step* stride) {
  Loop& loop = loops[omp_get_level()];
  if (loop.started)
    loop.found =
        (loop.ordered ? GOMP_loop_ordered_dynamic_next : GOMP_loop_dynamic_next)(&loop.chunk_begin, &loop.chunk_end);
  loop.started = true;
  if (!loop.found) {
    GOMP_loop_end_nowait();
    return 0;
  }
  *lower = loop.chunk_begin;
  *upper = loop.chunk_end - 1;
  *stride = 1;
  *last = loop.chunk_end == loop.end;
  return 1;
}

}  // namespace

// Each call starts with a source location and, mostly, a thread id. Neither is needed here.
#define CALL(name, ...) __kmpc_##name(void*, int, ##__VA_ARGS__)
#define LOOP_CALLS(suffix, T, Step)                                                              \
    void CALL(for_static_init_##suffix, int schedule, int* last, T* lower, T* upper,             \
              Step* stride, Step, Step chunk) {                                                  \
        share(schedule, last, lower, upper, stride, chunk);                                      \
    }                                                                                            \
    void CALL(dispatch_init_##suffix, int schedule, T lower, T upper, Step, Step chunk) {        \
        start(schedule, lower, upper, chunk);                                                    \
    }                                                                                            \
    int CALL(dispatch_next_##suffix, int* last, T* lower, T* upper, Step* stride) {              \
        return next(last, lower, upper, stride);                                                 \
    }                                                                                            \
    void CALL(dispatch_fini_##suffix) {}

// Each object that uses OpenMP carries a copy.
#pragma clang attribute push(__attribute__((weak)), apply_to = function)
extern "C" {

void __kmpc_fork_call(void*, int count, Body* body, ...) {
  require(count <= max_captures, "a parallel region uses more than 256 outer variables");
  Region region{body, {}, {}};
  va_list captures;
  va_start(captures, body);
  for (int i = 0; i < count; ++i) (i < 4 ? region.first[i] : region.rest.words[i - 4]) = va_arg(captures, void*);
  va_end(captures);
  const unsigned threads = requested_threads;
  requested_threads = 0;
  GOMP_parallel(run_region, &region, threads, 0);
}

void CALL(serialized_parallel)
{
  requested_threads = 0;
  GOMP_parallel_start(nullptr, nullptr, 1);
}
void CALL(end_serialized_parallel)
{
  GOMP_parallel_end();
}
void CALL(push_num_threads, int threads)
{
  requested_threads = threads;
}
void CALL(push_proc_bind, int)
{
}
int __kmpc_global_thread_num(void*) { return omp_get_thread_num(); }

LOOP_CALLS(4, int32_t, int32_t)
LOOP_CALLS(4u, uint32_t, int32_t)
LOOP_CALLS(8, int64_t, int64_t)
LOOP_CALLS(8u, uint64_t, int64_t)
void CALL(for_static_fini)
{
}
void CALL(dispatch_deinit)
{
}
void CALL(ordered)
{
  GOMP_ordered_start();
}
void CALL(end_ordered)
{
  GOMP_ordered_end();
}

void __kmpc_flush(void*) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void CALL(barrier)
{
  GOMP_barrier();
}
void CALL(critical, void** lock)
{
  GOMP_critical_name_start(lock);
}
void CALL(end_critical, void** lock)
{
  GOMP_critical_name_end(lock);
}
int CALL(master)
{
  return omp_get_thread_num() == 0;
}
void CALL(end_master)
{
}
int CALL(masked, int id)
{
  return omp_get_thread_num() == id;
}
void CALL(end_masked)
{
}
int CALL(single)
{
  return GOMP_single_start();
}
void CALL(end_single)
{
}

// Returning 1 tells the thread to add its own part to the result, which it does under the lock.
int CALL(reduce_nowait)
{
  return GOMP_atomic_start(), 1;
}
void CALL(end_reduce_nowait)
{
  GOMP_atomic_end();
}
int CALL(reduce)
{
  return GOMP_atomic_start(), 1;
}
void CALL(end_reduce)
{
  GOMP_atomic_end(), GOMP_barrier();
}
}
#pragma clang attribute pop
