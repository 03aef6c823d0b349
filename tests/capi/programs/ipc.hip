// Sharing between processes (IPC-1 to IPC-8).
#include <hip/hip_runtime.h>

#include <cstring>

#include "named_cases.h"

constexpr int kCount = 3 * MiB / sizeof(int);
constexpr unsigned kLazy = hipIpcMemLazyEnablePeerAccess;
constexpr auto kDescriptor = hipMemHandleTypePosixFileDescriptor;

__global__ void add(int* data, int count, int value) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) data[i] += value;
}

template <typename T>
bool same(const T& a, const T& b) {
    return std::memcmp(&a, &b, sizeof a) == 0;
}

hipIpcMemHandle_t handle_of(void* data) {
    hipIpcMemHandle_t handle;
    CHECK(hipIpcGetMemHandle(&handle, data));
    return handle;
}

int* open(const hipIpcMemHandle_t& handle) {
    void* data;
    CHECK(hipIpcOpenMemHandle(&data, handle, kLazy));
    return static_cast<int*>(data);
}

hipMemoryType type_of(const void* data) {
    hipPointerAttribute_t attributes;
    CHECK(hipPointerGetAttributes(&attributes, data));
    EXPECT(!attributes.hostPointer);
    return attributes.type;
}

hipMemPool_t new_pool(hipMemAllocationHandleType type) {
    hipMemPoolProps props{};
    props.allocType = hipMemAllocationTypePinned;
    props.handleTypes = type;
    props.location = {hipMemLocationTypeDevice, 0};
    hipMemPool_t pool;
    CHECK(hipMemPoolCreate(&pool, &props));
    return pool;
}

hipMemPool_t through_descriptor(hipMemPool_t pool) {
    int descriptor;
    CHECK(hipMemPoolExportToShareableHandle(&descriptor, pool, kDescriptor, 0));
    void* given = reinterpret_cast<void*>(std::intptr_t{descriptor});
    CHECK(hipMemPoolImportFromShareableHandle(&pool, given, kDescriptor, 0));
    EXPECT(close(descriptor) == 0);
    return pool;
}

CASE(handles_are_for_live_device_memory) {  // IPC-1, IPC-2
    int *data = device_ints(4), local = 0;
    hipIpcMemHandle_t first = handle_of(data), other;
    EXPECT(same(first, handle_of(data + 3)));
    void* opened;
    EXPECT_ERROR(hipIpcOpenMemHandle(&opened, first, kLazy), hipErrorInvalidContext);
    EXPECT_ERROR(hipIpcOpenMemHandle(&opened, first, 0), hipErrorInvalidValue);
    EXPECT_ERROR(hipIpcOpenMemHandle(&opened, {}, kLazy), hipErrorInvalidValue);
    EXPECT_ERROR(hipIpcCloseMemHandle(data), hipErrorInvalidValue);
    EXPECT_ERROR(hipIpcGetMemHandle(&other, &local), hipErrorInvalidValue);
    EXPECT_ERROR(hipIpcGetMemHandle(&other, pinned_ints(4)), hipErrorInvalidValue);
    CHECK(hipFree(data));
    EXPECT_ERROR(hipIpcGetMemHandle(&other, data), hipErrorInvalidValue);
    EXPECT(device_ints(4) == data && !same(first, handle_of(data)));
}

CASE(opens_are_counted_and_outlast_the_exporters_free) {  // IPC-2, IPC-3
    const Peer peer;
    if (peer.is_child()) {
        const auto handle = peer.receive<hipIpcMemHandle_t>();
        int* data = open(handle);
        CHECK(hipSetDevice(1));
        EXPECT(open(handle) == data && type_of(data) == hipMemoryTypeDevice);
        LAUNCH(add, kCount, nullptr, data, kCount, 1);
        CHECK(hipDeviceSynchronize());
        EXPECT_ERROR(hipFree(data), hipErrorInvalidValue);
        CHECK(hipIpcCloseMemHandle(data));
        peer.send(0);
        peer.receive<int>();
        EXPECT(all_equal(download(data, kCount), 8));
        void* again;
        EXPECT_ERROR(hipIpcOpenMemHandle(&again, handle, kLazy), hipErrorInvalidValue);
        CHECK(hipIpcCloseMemHandle(data));
        EXPECT(type_of(data) == hipMemoryTypeUnregistered);
        EXPECT_ERROR(hipIpcCloseMemHandle(data), hipErrorInvalidValue);
        return;
    }
    int* data = pool_alloc(bytes(kCount), nullptr);
    CHECK(hipMemsetD32(data, 7, kCount));
    CHECK(hipDeviceSynchronize());
    peer.send(handle_of(data));
    peer.receive<int>();
    EXPECT(all_equal(download(data, kCount), 8));
    CHECK(hipFreeAsync(data, nullptr));
    EXPECT_ERROR(hipFreeAsync(data, nullptr), hipErrorInvalidValue);
    int* next = pool_alloc(bytes(kCount), nullptr);
    EXPECT(next != data);
    CHECK(hipMemsetD32(next, 0, kCount));
    CHECK(hipFree(next));
    peer.send(0);
    peer.expect_child_succeeds();
    CHECK(hipDeviceSynchronize());
    EXPECT(pool_bytes(hipMemPoolAttrUsedMemCurrent) == 0);
}

CASE(a_reset_on_either_side_is_safe) {
    const Peer peer;
    if (peer.is_child()) {
        int* data = open(peer.receive<hipIpcMemHandle_t>());
        peer.send(0);
        peer.receive<int>();
        EXPECT(all_equal(download(data, kCount), 7));
        CHECK(hipDeviceReset());
        EXPECT(type_of(data) == hipMemoryTypeUnregistered);
        return;
    }
    int* data = device_ints(kCount, 7);
    CHECK(hipDeviceSynchronize());
    peer.send(handle_of(data));
    peer.receive<int>();
    CHECK(hipDeviceReset());
    CHECK(hipDeviceReset());
    EXPECT(device_ints(kCount, 0) != data);
    peer.send(0);
    peer.expect_child_succeeds();
}

CASE(an_event_orders_a_stream_of_another_process) {  // IPC-4
    const Peer peer;
    hipEvent_t event;
    const hipStream_t stream = new_stream();
    if (peer.is_child()) {
        int* data = open(peer.receive<hipIpcMemHandle_t>());
        CHECK(hipIpcOpenEventHandle(&event, peer.receive<hipIpcEventHandle_t>()));
        CHECK(hipStreamWaitEvent(stream, event, 0));
        CHECK(hipMemcpyAsync(data + 1, data, bytes(1), hipMemcpyDefault, stream));
        EXPECT_ERROR(hipEventQuery(event), hipErrorNotReady);
        CHECK(hipEventRecord(event, stream));
        peer.send(0);
        CHECK(hipIpcCloseMemHandle(data));
        CHECK(hipEventDestroy(event));
        return;
    }
    hipIpcEventHandle_t handle;
    EXPECT_ERROR(hipEventCreateWithFlags(&event, hipEventInterprocess), hipErrorInvalidValue);
    EXPECT_ERROR(hipIpcGetEventHandle(&handle, new_event()), hipErrorInvalidConfiguration);
    CHECK(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
    CHECK(hipIpcGetEventHandle(&handle, event));
    hipEvent_t own;
    EXPECT_ERROR(hipIpcOpenEventHandle(&own, handle), hipErrorInvalidContext);
    int* data = device_ints(2);
    LAUNCH(add, 1, nullptr, data, 1, 2);
    CHECK(hipDeviceSynchronize());
    Gate gate(stream);
    LAUNCH(add, 1, stream, data, 1, 3);
    CHECK(hipEventRecord(event, stream));
    peer.send(handle_of(data));
    peer.send(handle);
    peer.receive<int>();
    gate.open();
    CHECK(hipEventSynchronize(event));
    EXPECT(all_equal(download(data, 2), 5));
    peer.expect_child_succeeds();
}

CASE(a_pools_pointers_go_through_that_pool) {  // IPC-7, IPC-8
    int descriptor;
    const hipMemPool_t ordinary = new_pool(hipMemHandleTypeNone);
    EXPECT_ERROR(hipMemPoolExportToShareableHandle(&descriptor, ordinary, kDescriptor, 0),
                 hipErrorInvalidValue);
    hipMemPool_t pool = new_pool(kDescriptor), imported = through_descriptor(pool), none;
    EXPECT_ERROR(hipMemPoolExportToShareableHandle(&descriptor, pool, kDescriptor, 1),
                 hipErrorInvalidValue);
    void* no_pool = reinterpret_cast<void*>(STDERR_FILENO);
    EXPECT_ERROR(hipMemPoolImportFromShareableHandle(&none, no_pool, kDescriptor, 0),
                 hipErrorInvalidValue);
    int *data, *view;
    EXPECT_ERROR(hipMallocFromPoolAsync(&data, 4, imported, nullptr), hipErrorInvalidValue);
    CHECK(hipMallocFromPoolAsync(&data, bytes(kCount), pool, nullptr));
    hipMemPoolPtrExportData pointer;
    EXPECT_ERROR(hipMemPoolExportPointer(&pointer, device_ints(1)), hipErrorInvalidValue);
    CHECK(hipMemPoolExportPointer(&pointer, data));
    const auto output = reinterpret_cast<void**>(&view);
    for (const hipMemPool_t wrong : {pool, through_descriptor(new_pool(kDescriptor))}) {
        EXPECT_ERROR(hipMemPoolImportPointer(output, wrong, &pointer), hipErrorInvalidValue);
    }
    CHECK(hipMemPoolImportPointer(output, imported, &pointer));
    EXPECT_ERROR(hipIpcCloseMemHandle(view), hipErrorInvalidValue);
    const hipStream_t stream = new_stream();
    CHECK(hipDeviceSynchronize());
    {
        Gate gate(stream);
        CHECK(hipMemsetD32Async(view, 6, kCount, stream));
        CHECK(hipFreeAsync(view, stream));
    }
    EXPECT(all_equal(download(data, kCount), 6));
    CHECK(hipMemPoolImportPointer(output, imported, &pointer));
    CHECK(hipFree(data));  // The exporter frees first.
    CHECK(hipMemPoolDestroy(pool));
    CHECK(hipMemPoolDestroy(imported));
    EXPECT(all_equal(download(view, kCount), 6));
    CHECK(hipFree(view));
    CHECK(hipDeviceSynchronize());
}
