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

// As code that was ported from CUDA has it.
namespace hipcub {
template <>
struct FpLimits<char> {
  static char Max() { return 'z'; }
};
}  // namespace hipcub
namespace cub = hipcub;
static_assert(sizeof(hip_bfloat16) == sizeof(__half));

__global__ void lanes(int* out) { out[threadIdx.x] = cub::WarpId() * 32 + __popc(hipcub::LaneMaskLt()); }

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

  lanes<<<1, 70, 0, stream>>>(numbers + 1);
  EXPECT(hipStreamSynchronize(stream) == hipSuccess && numbers[70] == 69);
  EXPECT(cub::FpLimits<char>::Max() == 'z' && hipcub::DivideAndRoundUp(7, 2) == 4 && CUB_ROUND_UP_NEAREST(7, 4) == 8);
  return failures;
}
