// With no argument, a hello-world program. With one, the median time of some calls, in
// microseconds.
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

__global__ void store(int* out, int value, float unused) { *out = value; }

// Batches are short, so that the host never waits for room in a queue.
template <class Call>
void report(const char* name, Call call) {
    using Clock = std::chrono::steady_clock;
    constexpr int batches = 100, calls = 256;
    double times[batches];
    for (double& time : times) {
        cudaDeviceSynchronize();
        const Clock::time_point start = Clock::now();
        for (int index = 0; index < calls; ++index) call();
        time = std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
    }
    std::sort(times, times + batches);
    std::printf("%s\t%.3f\n", name, times[batches / 2]);
}

// The same number of launches in all, each thread on a stream of its own.
void report_threads(int count, int* out) {
    using Clock = std::chrono::steady_clock;
    constexpr int batches = 5, launches = 64000;
    std::vector<cudaStream_t> streams(count);
    for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
    const auto work = [=](cudaStream_t stream) {
        for (int index = 0; index < launches / count; ++index)
            store<<<1, 1, 0, stream>>>(out, 1, 0);
    };
    double times[batches];
    for (double& time : times) {
        const Clock::time_point start = Clock::now();
        std::vector<std::thread> threads;
        for (cudaStream_t stream : streams) threads.emplace_back(work, stream);
        for (std::thread& thread : threads) thread.join();
        cudaDeviceSynchronize();
        time = std::chrono::duration<double, std::micro>(Clock::now() - start).count() / launches;
    }
    std::sort(times, times + batches);
    std::printf("launch, in all of %d threads\t%.3f\n", count, times[batches / 2]);
}

int main(int argc, char**) {
    int *out, value = 0;
    cudaMalloc(&out, sizeof value);
    store<<<1, 1>>>(out, 42, 0);
    cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
    if (argc > 1) {
        cudaStream_t stream;
        cudaEvent_t event;
        cudaStreamCreate(&stream);
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
        report("launch", [&] { store<<<1, 1, 0, stream>>>(out, 1, 0); });
        report("launch on the null stream", [&] { store<<<1, 1>>>(out, 1, 0); });
        report("launch and synchronize", [&] {
            store<<<1, 1, 0, stream>>>(out, 1, 0);
            cudaStreamSynchronize(stream);
        });
        report("record an event", [&] { cudaEventRecord(event, stream); });
        char* block;
        int word = 0;
        cudaMalloc(&block, 8192);
        report("upload 4 bytes", [&] { cudaMemcpy(out, &word, 4, cudaMemcpyHostToDevice); });
        report("download 4 bytes", [&] { cudaMemcpy(&word, out, 4, cudaMemcpyDeviceToHost); });
        report("copy 4 KiB, asynchronous", [&] {
            cudaMemcpyAsync(block, block + 4096, 4096, cudaMemcpyDeviceToDevice, stream);
        });
        report("set 4 KiB, asynchronous", [&] { cudaMemsetAsync(block, 0, 4096, stream); });
        report("get the device", [device = 0]() mutable { cudaGetDevice(&device); });
        report("get the last error", cudaGetLastError);
        for (int count : {1, 8}) report_threads(count, out);
    }
    return value != 42 || cudaDeviceSynchronize() != cudaSuccess ||
           cudaGetLastError() != cudaSuccess;
}
