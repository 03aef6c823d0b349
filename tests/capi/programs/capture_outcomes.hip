// Makes the call of each row of a table during a fresh capture, and prints its
// result, the capture's state after it, and the result of ending the capture.
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "case.h"

struct Scene {
    hipStream_t capturing, side;
    hipEvent_t inside, outside, unrecorded;
    int *data, *spare, *pooled, *pinned;
    void *made = nullptr, *made_on_host = nullptr;
    hipStream_t created = nullptr;
};

hipError_t launch(Scene& s, hipStream_t stream) {
    fill<<<1, 1, 0, stream>>>(s.data, 1, 1);
    return hipGetLastError();
}

#define CALL(name, ...) {name, []([[maybe_unused]] Scene& s) { return __VA_ARGS__; }}

const std::map<std::string, std::function<hipError_t(Scene&)>> calls = {
    CALL("hipStreamSynchronize(capturing)", hipStreamSynchronize(s.capturing)),
    CALL("hipStreamQuery(capturing)", hipStreamQuery(s.capturing)),
    CALL("hipStreamSynchronize(side)", hipStreamSynchronize(s.side)),
    CALL("hipStreamQuery(side)", hipStreamQuery(s.side)),
    CALL("hipStreamSynchronize(null)", hipStreamSynchronize(nullptr)),
    CALL("hipDeviceSynchronize()", hipDeviceSynchronize()),
    CALL("hipEventSynchronize(inside)", hipEventSynchronize(s.inside)),
    CALL("hipEventQuery(inside)", hipEventQuery(s.inside)),
    CALL("hipEventSynchronize(outside)", hipEventSynchronize(s.outside)),
    CALL("hipEventQuery(outside)", hipEventQuery(s.outside)),
    {"hipEventElapsedTime(outside,inside)", [](Scene& s) {
         float milliseconds;
         return hipEventElapsedTime(&milliseconds, s.outside, s.inside);
     }},
    CALL("hipStreamWaitEvent(capturing,outside)", hipStreamWaitEvent(s.capturing, s.outside)),
    CALL("hipStreamWaitEvent(capturing,unrecorded)", hipStreamWaitEvent(s.capturing, s.unrecorded)),
    CALL("hipStreamWaitEvent(side,outside)", hipStreamWaitEvent(s.side, s.outside)),
    CALL("hipStreamWaitEvent(side,inside)", hipStreamWaitEvent(s.side, s.inside)),
    {"hipStreamWaitEvent(side,inside);launch(side)", [](Scene& s) {
         CHECK(hipStreamWaitEvent(s.side, s.inside));
         return launch(s, s.side);
     }},
    CALL("hipStreamWaitEvent(null,inside)", hipStreamWaitEvent(nullptr, s.inside)),
    CALL("hipStreamWaitEvent(null,unrecorded)", hipStreamWaitEvent(nullptr, s.unrecorded)),
    CALL("hipMalloc", hipMalloc(&s.made, 4)),
    {"hipFree", [](Scene& s) {
         const hipError_t status = hipFree(s.spare);
         if (status == hipSuccess) s.spare = nullptr;
         return status;
     }},
    CALL("hipHostMalloc", hipHostMalloc(&s.made_on_host, 4)),
    {"hipMallocAsync(capturing)", [](Scene& s) {
         void* in_graph;
         return hipMallocAsync(&in_graph, 4, s.capturing);
     }},
    CALL("hipMallocAsync(side)", hipMallocAsync(&s.made, 4, s.side)),
    CALL("hipFreeAsync(pooled,capturing)", hipFreeAsync(s.pooled, s.capturing)),
    {"hipFreeAsync(pooled,side)", [](Scene& s) {
         const hipError_t status = hipFreeAsync(s.pooled, s.side);
         if (status == hipSuccess) s.pooled = nullptr;
         return status;
     }},
    CALL("hipMemcpy(HostToDevice)", hipMemcpy(s.data, s.pinned, 4, hipMemcpyHostToDevice)),
    CALL("hipMemset", hipMemset(s.data, 0, 4)),
    CALL("hipMemcpyAsync(HostToDevice,capturing)",
         hipMemcpyAsync(s.data, s.pinned, 4, hipMemcpyHostToDevice, s.capturing)),
    CALL("hipMemcpyAsync(HostToDevice,side)",
         hipMemcpyAsync(s.data, s.pinned, 4, hipMemcpyHostToDevice, s.side)),
    CALL("launch(capturing)", launch(s, s.capturing)),
    CALL("launch(side)", launch(s, s.side)),
    CALL("launch(null)", launch(s, nullptr)),
    CALL("hipStreamAddCallback(capturing)",
         hipStreamAddCallback(s.capturing, [](hipStream_t, hipError_t, void*) {}, nullptr, 0)),
    CALL("hipLaunchHostFunc(capturing)", hipLaunchHostFunc(s.capturing, sleep_ms, nullptr)),
    CALL("hipStreamBeginCapture(capturing)",
         hipStreamBeginCapture(s.capturing, hipStreamCaptureModeGlobal)),
    {"hipStreamIsCapturing(null)", [](Scene&) {
         hipStreamCaptureStatus status;
         return hipStreamIsCapturing(nullptr, &status);
     }},
    CALL("hipStreamCreate", hipStreamCreate(&s.created)),
    CALL("hipEventRecord(unrecorded,side)", hipEventRecord(s.unrecorded, s.side)),
};

const std::map<std::string, hipStreamCaptureMode> modes = {
    {"global", hipStreamCaptureModeGlobal},
    {"thread_local", hipStreamCaptureModeThreadLocal},
    {"relaxed", hipStreamCaptureModeRelaxed},
};

void set_up(Scene& s, unsigned stream_flags) {
    CHECK(hipStreamCreateWithFlags(&s.capturing, stream_flags));
    s.side = new_stream();
    for (hipEvent_t* event : {&s.inside, &s.outside, &s.unrecorded}) CHECK(hipEventCreate(event));
    CHECK(hipMalloc(&s.spare, 4));
    s.pooled = pool_alloc(4, s.side);
    CHECK(hipEventRecord(s.outside, s.side));
    CHECK(hipDeviceSynchronize());
}

// Also shows that every stream works again.
void tear_down(Scene& s) {
    (void)hipGetLastError();
    for (hipStream_t stream : {s.capturing, s.side, s.created}) {
        CHECK(launch(s, stream));
        CHECK(hipStreamSynchronize(stream));
        if (stream) CHECK(hipStreamDestroy(stream));
    }
    for (hipEvent_t event : {s.inside, s.outside, s.unrecorded}) CHECK(hipEventDestroy(event));
    for (void* memory : {(void*)s.spare, (void*)s.pooled, s.made}) CHECK(hipFree(memory));
    CHECK(hipHostFree(s.made_on_host));
}

int main(int, char** argv) {
    std::ifstream table(argv[1]);
    int *data = device_ints(1), *pinned = pinned_ints(1);
    keep_pool_memory();
    std::string rest, stream, mode, caller, call;
    while (std::getline(table, rest) && table >> stream >> mode >> caller >> call) {
        Scene s;
        s.data = data;
        s.pinned = pinned;
        set_up(s, stream == "blocking" ? hipStreamDefault : hipStreamNonBlocking);
        CHECK(hipStreamBeginCapture(s.capturing, modes.at(mode)));
        CHECK(launch(s, s.capturing));
        CHECK(hipEventRecord(s.inside, s.capturing));

        hipError_t result;
        const auto make_call = [&] {
            hipStreamCaptureMode relaxed = hipStreamCaptureModeRelaxed;
            if (caller == "other_thread_relaxed")
                CHECK(hipThreadExchangeStreamCaptureMode(&relaxed));
            result = calls.at(call)(s);
        };
        if (caller == "capturing_thread") make_call();
        else std::thread(make_call).join();

        hipStreamCaptureStatus status;
        CHECK(hipStreamIsCapturing(s.capturing, &status));
        hipGraph_t graph;
        const hipError_t end = hipStreamEndCapture(s.capturing, &graph);
        EXPECT((end == hipSuccess) == (graph != nullptr));
        if (graph) CHECK(hipGraphDestroy(graph));
        const char* states[] = {"none", "active", "invalidated"};
        std::printf("%s %s %s\n", hipGetErrorName(result), states[status], hipGetErrorName(end));
        tear_down(s);
    }
}
