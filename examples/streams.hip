// Uploads, scales and downloads an array in two halves, each on its own stream.
//
//     anyhip hipcc examples/streams.hip -o streams && ./streams
//
// The same binary uses an NVIDIA GPU where there is one, and the CPU elsewhere.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "%s\n", hipGetErrorString(status));
    std::exit(1);
}

__global__ void scale(float* values, int count, float factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= factor;
}

int main() {
    constexpr int half = 1 << 20;
    constexpr size_t bytes = half * sizeof(float);
    float* host;
    check(hipHostMalloc(&host, 2 * bytes));
    for (int i = 0; i < 2 * half; ++i) host[i] = i;

    for (float* part : {host, host + half}) {
        hipStream_t stream;
        float* device;
        check(hipStreamCreate(&stream));
        check(hipMallocAsync(&device, bytes, stream));
        check(hipMemcpyAsync(device, part, bytes, hipMemcpyHostToDevice, stream));
        scale<<<half / 256, 256, 0, stream>>>(device, half, 2.0f);
        check(hipGetLastError());
        check(hipMemcpyAsync(part, device, bytes, hipMemcpyDeviceToHost, stream));
        check(hipFreeAsync(device, stream));
        check(hipStreamDestroy(stream));  // Its work still runs.
    }
    check(hipDeviceSynchronize());

    int wrong = 0;
    for (int i = 0; i < 2 * half; ++i) wrong += host[i] != 2.0f * i;
    hipDeviceProp_t properties;
    check(hipGetDeviceProperties(&properties, 0));
    std::printf("%d values doubled on %s, %d wrong\n", 2 * half, properties.name, wrong);
    check(hipHostFree(host));
    return wrong != 0;
}
