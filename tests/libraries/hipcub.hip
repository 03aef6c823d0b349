// Thrust and CUB under the names that ROCm gives them.
#include <hip/hip_runtime.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/hip/execution_policy.h>
#include <thrust/transform.h>

#include <hipcub/device/device_reduce.hpp>

#include "expect.h"

#if defined(__CUDACC__) || defined(__CUDA_ARCH__) || defined(__CUDA__)
#error "a HIP file stays one"
#endif

int main() {
  constexpr int count = 10'000;
  int* numbers;
  hipStream_t stream;
  EXPECT(hipMallocManaged(&numbers, (count + 1) * sizeof(int)) == hipSuccess);
  EXPECT(hipStreamCreate(&stream) == hipSuccess);
  const thrust::counting_iterator<int> first(0);
  thrust::transform(thrust::hip::par.on(stream), first, first + count, numbers, thrust::identity<int>());

  void* scratch = nullptr;
  size_t bytes = 0;
  for (int round = 0; round < 2; ++round) {
    const hipError_t error =
        hipcub::DeviceReduce::Reduce(scratch, bytes, numbers, numbers + count, count, hipcub::Sum(), 7, stream);
    EXPECT(error == hipSuccess && (scratch || hipMalloc(&scratch, bytes) == hipSuccess));
  }
  EXPECT(hipStreamSynchronize(stream) == hipSuccess);
  EXPECT(numbers[count] == count * (count - 1) / 2 + 7);
  return failures;
}
