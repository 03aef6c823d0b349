// Calls that are made again, which takes them by short cuts or to the shim's kept answers.
#include <thread>
#include <vector>

#include "answers.h"

__global__ void add(int* sum, int value) { *sum += value; }
__global__ void dynamic(int* out) {
  extern __shared__ int room[];
  *out = room[0];
}

SECTION(occupancy_follows_the_opt_in) {
  const auto fits = [](size_t shared) {
    int blocks = -1;
    for (int round = 0; round < 3; ++round)
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, dynamic, 32, shared);
    return blocks > 0;
  };
  const auto allow = [] {
    return cudaFuncSetAttribute(dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
  };
  ANSWER(true, fits(100));
  ANSWER(false, fits(60000));
  std::thread(allow).join();
  ANSWER(true, fits(60000));
  cudaDeviceReset();
  ANSWER(false, fits(60000));
}

SECTION(the_device_is_set_again) {
  int count = 0, found = -1;
  cudaGetDeviceCount(&count);
  for (int device : {0, 0, 0, count - 1, count - 1, count - 1, 0, count - 1, 0, 0}) {
    ANSWER(0, cudaSetDevice(device));
    ANSWER(cudaErrorInvalidDevice, cudaSetDevice(count));
    ANSWER(device, (cudaGetDevice(&found), found));
  }
}

SECTION(pointers_keep_their_own_attributes) {
  static char pageable[64];
  int count = 0;
  cudaGetDeviceCount(&count);
  const auto check = [](char* start, cudaMemoryType type, int device) {
    for (char* pointer : {start, start + 1, start + 63}) {
      cudaPointerAttributes found;
      std::memset(&found, 1, sizeof found);
      ANSWER(0, cudaPointerGetAttributes(&found, pointer));
      ANSWER(type, found.type);
      ANSWER(device, found.device);
      ANSWER(true, found.devicePointer == (type == cudaMemoryTypeUnregistered ? nullptr : pointer));
      ANSWER(true, found.hostPointer == (type == cudaMemoryTypeDevice ? nullptr : pointer));
    }
  };
  for (int device : {0, count - 1, 0}) {
    char *plain, *pinned, *managed;
    cudaSetDevice(device);
    cudaMalloc(&plain, 64), cudaMallocHost(&pinned, 300000), cudaMallocManaged(&managed, 64);
    check(plain, cudaMemoryTypeDevice, device);
    check(pageable, cudaMemoryTypeUnregistered, -2);
    check(pinned, cudaMemoryTypeHost, device);
    check(managed, cudaMemoryTypeManaged, device);
    cudaFreeHost(pinned), cudaFree(managed);
    check(pinned, cudaMemoryTypeUnregistered, -2);
  }
}

SECTION(mistakes_are_still_refused) {
  int *block, *freed, host[2] = {7, 8};
  cudaStream_t stream;
  cudaEvent_t event;
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  cudaStreamCreate(&stream), cudaMalloc(&block, 8);
  for (int round = 0; round < 3; ++round) {
    ANSWER(0, cudaMemcpyAsync(block, host, 8, cudaMemcpyHostToDevice, stream));
    ANSWER(0, cudaMemsetAsync(block, 0x100 + round, 1, stream));
    ANSWER(round, fetch(block));
    ANSWER(8, fetch(block + 1));
    ANSWER(cudaErrorInvalidValue, cudaMemcpyAsync(host, block, 8, cudaMemcpyHostToDevice, stream));
    ANSWER(cudaErrorInvalidValue, cudaMemcpy(block + 1, host, 8, cudaMemcpyHostToDevice));
    ANSWER(cudaErrorInvalidMemcpyDirection, cudaMemcpy(block, host, 8, cudaMemcpyKind(7)));
    ANSWER(cudaErrorInvalidValue, cudaMemsetAsync(host, 0, 8, stream));
    ANSWER(0, cudaMallocAsync(&freed, 8, stream));
    ANSWER(cudaErrorInvalidValue, cudaFreeAsync(freed + 1, stream));
    ANSWER(0, cudaFreeAsync(freed, stream));
    ANSWER(0, cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    ANSWER(0, cudaEventRecord(event, stream));
    float time;
    ANSWER(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&time, event, event));
    ANSWER(0, cudaEventDestroy(event));
    ANSWER(cudaErrorInvalidValue, cudaEventCreate(nullptr));
    ANSWER(cudaStreamCaptureStatusNone, (cudaStreamIsCapturing(stream, &status), status));
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    ANSWER(cudaStreamCaptureStatusActive, (cudaStreamIsCapturing(stream, &status), status));
    ANSWER(0, cudaStreamEndCapture(stream, &graph));
  }
}

// Half of the threads share a stream. One polls until the others have ended, and starves none.
SECTION(threads_take_turns) {
  constexpr int count = 8, launches = 2000;
  int* sums;
  cudaStream_t streams[count];
  cudaMalloc(&sums, count * sizeof(int)), cudaMemset(sums, 0, count * sizeof(int));
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  std::vector<std::thread> threads;
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([=, own = index % 2 ? index : 0] {
      for (int launch = 1; launch <= launches; ++launch) {
        add<<<1, 1, 0, streams[own]>>>(sums + own, 1);
        if (launch % 500 == 0) cudaStreamSynchronize(streams[own]);
      }
    });
  }
  int ended = 0;
  std::thread poller([&] {
    while (!__atomic_load_n(&ended, __ATOMIC_RELAXED)) cudaStreamQuery(streams[0]);
  });
  for (std::thread& thread : threads) thread.join();
  __atomic_store_n(&ended, 1, __ATOMIC_RELAXED);
  poller.join();
  ANSWER(count / 2 * launches, fetch(sums));
  for (int index = 1; index < count; index += 2) ANSWER(launches, fetch(sums + index));
}
