// The host and a kernel add to one managed word at the same time, and no update is lost.
#include "case.h"

__global__ void add(volatile int* started, int* total, int count) {
  *started = 1;
  __threadfence_system();
  for (int turn = 0; turn < count; ++turn) atomicAdd_system(total, 1);
}

int main() {
  fail_if_hung();
  constexpr int size = 1 << 16, count = 2000;
  int *started, *total;
  CHECK(hipHostMalloc(&started, sizeof(int)));
  CHECK(hipMallocManaged(&total, size));
  CHECK(hipMemAdvise(total, size, hipMemAdviseSetReadMostly, 0));
  CHECK(hipMemAdvise(total, size, hipMemAdviseUnsetReadMostly, 0));
  CHECK(hipMemAdvise(total, size, hipMemAdviseSetPreferredLocation, 1));
  CHECK(hipMemAdvise(total, size, hipMemAdviseUnsetPreferredLocation, 7));
  CHECK(hipMemsetAsync(total, 0, size));
  CHECK(hipMemPrefetchAsync(total, size, 1));
  CHECK(hipDeviceSynchronize());
  *started = 0;
  add<<<2, 32>>>(started, total, count);
  while (!__atomic_load_n(started, __ATOMIC_ACQUIRE)) std::this_thread::yield();
  for (int turn = 0; turn < 50 * count; ++turn) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
  CHECK(hipMemPrefetchAsync(total, size, hipCpuDeviceId));
  CHECK(hipDeviceSynchronize());
  EXPECT(*total == (64 + 50) * count);
  CHECK(hipFree(total));
  EXPECT_ERROR(hipFree(total), hipErrorInvalidValue);
}
