// The rules of graphs, graph memory and user objects that only the C API can reach.
#include <fstream>
#include <iterator>

#include "named_cases.h"

#define REJECTED(call) EXPECT_ERROR(call, hipErrorInvalidValue)

__device__ int variable[4] = {1, 2, 3, 4};
__global__ void read_variable(int* out) { *out = variable[0]; }

static hipGraph_t new_graph() {
    hipGraph_t graph;
    CHECK(hipGraphCreate(&graph, 0));
    return graph;
}

static hipGraphExec_t instantiate(hipGraph_t graph, unsigned long long flags = 0) {
    hipGraphExec_t exec;
    CHECK(hipGraphInstantiateWithFlags(&exec, graph, flags));
    return exec;
}

static void run(hipGraphExec_t exec) {
    CHECK(hipGraphLaunch(exec, nullptr));
    CHECK(hipStreamSynchronize(nullptr));
}

static hipGraphNode_t add_to(hipGraph_t graph, std::vector<hipGraphNode_t> after, int* x, int n) {
    return add_kernel_node(graph, after, add, 1, x, static_cast<const int*>(x), 1, n);
}

static int* add_allocation(hipGraph_t graph, size_t size, hipGraphNode_t* node) {
    hipMemAllocNodeParams params{};
    params.poolProps.allocType = hipMemAllocationTypePinned;
    params.poolProps.location.type = hipMemLocationTypeDevice;
    params.bytesize = size;
    CHECK(hipGraphAddMemAllocNode(node, graph, nullptr, 0, &params));
    return static_cast<int*>(params.dptr);
}

// A graph that leaves an allocation whose first word is the value.
static hipGraph_t producer(int** data, int value, size_t size = 4 * MiB) {
    hipGraph_t graph = new_graph();
    hipGraphNode_t node;
    *data = add_allocation(graph, size, &node);
    add_kernel_node(graph, {node}, fill, 1, *data, 1, value);
    return graph;
}

static size_t graph_memory(hipGraphMemAttributeType attribute) {
    size_t value;
    CHECK(hipDeviceGetGraphMemAttribute(0, attribute, &value));
    return value;
}

static size_t used() { return graph_memory(hipGraphMemAttrUsedMemCurrent); }
static size_t reserved() { return graph_memory(hipGraphMemAttrReservedMemCurrent); }

CASE(an_executable_is_a_snapshot_and_its_launches_outlive_it) {  // GRAPH-1
    int* x = device_ints(1);
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add_to(graph, {}, x, 1);
    hipGraphExec_t exec = instantiate(graph);
    add_to(graph, {node}, x, 100);
    CHECK(hipGraphDestroy(graph));
    hipGraphNodeType type;
    REJECTED(hipGraphNodeGetType(node, &type));
    {
        hipStream_t stream = new_stream();
        Gate gate(stream);
        CHECK(hipGraphLaunch(exec, stream));
        CHECK(hipGraphExecDestroy(exec));
        REJECTED(hipGraphLaunch(exec, stream));
    }
    EXPECT(download(x, 1)[0] == 1);
}

CASE(a_refused_batch_of_edges_adds_none) {  // GRAPH-1, GRAPH-3
    int* x = device_ints(1);
    hipGraph_t graph = new_graph();
    hipGraphNode_t a = add_to(graph, {}, x, 1), b = add_to(graph, {}, x, 1);
    hipGraphNode_t foreign = add_to(new_graph(), {}, x, 1);
    hipGraphNode_t from[] = {a, a};
    for (hipGraphNode_t bad : {a, b, foreign}) {
        hipGraphNode_t to[] = {b, bad};
        REJECTED(hipGraphAddDependencies(graph, from, to, 2));
    }
    size_t edges;
    CHECK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
    EXPECT(edges == 0);
    CHECK(hipGraphAddDependencies(graph, &a, &b, 1));
    CHECK(hipGraphAddDependencies(graph, &b, &a, 1));
    hipGraphExec_t exec;
    char log[80];
    REJECTED(hipGraphInstantiate(&exec, graph, nullptr, log, sizeof log));
    EXPECT(std::strstr(log, "cycle"));
    CHECK(hipGraphRemoveDependencies(graph, &b, &a, 1));
    run(instantiate(graph));
    EXPECT(download(x, 1)[0] == 2);
}

CASE(kernel_parameters_can_be_read_edited_and_set_again) {  // GRAPH-5
    struct {
        int* out;
        int count, value;
    } packed = {device_ints(1), 1, 5};
    size_t size = sizeof packed;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add_kernel_node(graph, {}, fill, 1, packed.out, 1, 1);
    hipKernelNodeParams params;
    CHECK(hipGraphKernelNodeGetParams(node, &params));
    *static_cast<int*>(params.kernelParams[2]) += 1;
    CHECK(hipGraphKernelNodeSetParams(node, &params));
    run(instantiate(graph));
    EXPECT(download(packed.out, 1)[0] == 2);

    params.kernelParams = nullptr;
    params.extra = extra;
    CHECK(hipGraphKernelNodeSetParams(node, &params));
    packed.value = -1;
    CHECK(hipGraphKernelNodeGetParams(node, &params));
    static_cast<decltype(packed)*>(params.extra[1])->value += 1;
    CHECK(hipGraphKernelNodeSetParams(node, &params));
    run(instantiate(graph));
    EXPECT(download(packed.out, 1)[0] == 6);
}

CASE(kernel_attributes_are_independent_and_survive_a_set) {  // GRAPH-7
    hipGraphNode_t node = add_to(new_graph(), {}, device_ints(1), 1);
    hipKernelNodeAttrValue value{};
    value.priority = -1;
    CHECK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributePriority, &value));
    hipKernelNodeParams params;
    CHECK(hipGraphKernelNodeGetParams(node, &params));
    CHECK(hipGraphKernelNodeSetParams(node, &params));
    CHECK(hipGraphKernelNodeGetAttribute(node, hipKernelNodeAttributeCooperative, &value));
    EXPECT(value.cooperative == 0);
    CHECK(hipGraphKernelNodeGetAttribute(node, hipKernelNodeAttributePriority, &value));
    EXPECT(value.priority == -1);
    value.accessPolicyWindow = {};
    value.accessPolicyWindow.hitRatio = 2;
    REJECTED(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeAccessPolicyWindow, &value));
}

CASE(a_graph_runs_on_the_device_of_its_stream) {  // GRAPH-6
    int* out = pinned_ints(1);
    hipGraph_t graph = new_graph();
    add_kernel_node(graph, {}, read_variable, 1, out);
    hipGraphExec_t exec = instantiate(graph);
    const int other = 42;
    CHECK(hipSetDevice(1));
    CHECK(hipMemcpyToSymbol(variable, &other, sizeof other));
    run(exec);
    EXPECT(*out == 42);
    CHECK(hipSetDevice(0));
    run(exec);
    EXPECT(*out == 1);
}

CASE(symbol_copies_check_their_kind_and_device) {  // GRAPH-9, GRAPH-10
    int pageable = 7, *pinned = pinned_ints(1, 8), *near = device_ints(1, 9);
    CHECK(hipSetDevice(1));
    int* far = device_ints(1, 10);
    CHECK(hipSetDevice(0));
    hipGraph_t graph = new_graph();
    hipGraphNode_t node;
    const auto any = hipMemcpyDefault, within = hipMemcpyDeviceToDevice;
    CHECK(hipGraphAddMemcpyNodeToSymbol(&node, graph, nullptr, 0, variable, near, 4, 4, any));
    hipGraphExec_t exec = instantiate(graph);
    REJECTED(hipGraphExecMemcpyNodeSetParamsToSymbol(exec, node, variable, far, 4, 4, any));
    REJECTED(hipGraphMemcpyNodeSetParamsToSymbol(node, variable, &pageable, 4, 0, within));
    EXPECT_ERROR(hipGraphMemcpyNodeSetParamsFromSymbol(node, &pageable, variable, 4, 0, within),
                 hipErrorInvalidMemcpyDirection);
    CHECK(hipGraphMemcpyNodeSetParamsToSymbol(node, variable, pinned, 4, 0, within));
    CHECK(hipGraphMemcpyNodeSetParamsToSymbol(node, variable, far, 4, 0, any));
    run(exec);
    run(instantiate(graph));
    int values[4];
    CHECK(hipMemcpyFromSymbol(values, variable, sizeof values));
    EXPECT(snapshot(values, 4) == std::vector({10, 9, 3, 4}));
}

CASE(updates_reach_child_graphs_and_keep_disabled_nodes_off) {  // GRAPH-11, GRAPH-13
    int* x = device_ints(1);
    hipGraphNode_t holder, last;
    const auto child_adding = [&](int value) {
        hipGraph_t child = new_graph();
        add_to(child, {add_to(child, {}, x, value)}, x, value);
        return child;
    };
    const auto build = [&](int value) {
        hipGraph_t graph = new_graph();
        CHECK(hipGraphAddChildGraphNode(&holder, graph, nullptr, 0, child_adding(value)));
        last = add_to(graph, {holder}, x, 1000 * value);
        return graph;
    };
    hipGraph_t newer = build(2);
    hipGraphExec_t exec = instantiate(build(1));
    CHECK(hipGraphNodeSetEnabled(exec, last, 0));
    REJECTED(hipGraphNodeSetEnabled(exec, holder, 0));
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    CHECK(hipGraphExecUpdate(exec, newer, &culprit, &result));
    run(exec);
    EXPECT(download(x, 1)[0] == 4);
    CHECK(hipGraphExecChildGraphNodeSetParams(exec, holder, child_adding(10)));
    REJECTED(hipGraphExecChildGraphNodeSetParams(exec, holder, newer));
    CHECK(hipGraphNodeSetEnabled(exec, last, 1));
    run(exec);
    EXPECT(download(x, 1)[0] == 2024);

    CHECK(hipSetDevice(1));
    EXPECT_ERROR(hipGraphExecUpdate(exec, build(1), &culprit, &result),
                 hipErrorGraphExecUpdateFailure);
    EXPECT(result == hipGraphExecUpdateErrorUnsupportedFunctionChange && culprit);
}

CASE(bad_access_windows_are_rejected) {  // GRAPH-8
    hipGraphNode_t node = add_to(new_graph(), {}, device_ints(1), 1);
    const auto set = [&](float ratio, hipAccessProperty miss, size_t size) {
        hipKernelNodeAttrValue value{};
        value.accessPolicyWindow.hitRatio = ratio;
        value.accessPolicyWindow.missProp = miss;
        value.accessPolicyWindow.num_bytes = size;
        return hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeAccessPolicyWindow, &value);
    };
    int largest;
    CHECK(hipDeviceGetAttribute(&largest, hipDeviceAttributeAccessPolicyMaxWindowSize, 0));
    CHECK(set(0.5, hipAccessPropertyNormal, 0));
    REJECTED(set(-0.5, hipAccessPropertyNormal, 0));
    REJECTED(set(0.5, hipAccessPropertyPersisting, 0));
    REJECTED(set(0, hipAccessPropertyNormal, 1));
    REJECTED(set(1, hipAccessPropertyNormal, largest + 1));
}

CASE(a_refused_update_says_what_differs) {  // GRAPH-4, GRAPH-14, GRAPH-16
    int *x = device_ints(2), *host = pinned_ints(1, 5);
    hipGraphNode_t node, culprit;
    const auto copying = [&](int* source, hipMemcpyKind kind) {
        hipGraph_t graph = new_graph();
        CHECK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, x, source, 4, kind));
        return graph;
    };
    hipGraphExec_t exec = instantiate(copying(host, hipMemcpyHostToDevice));
    hipGraphNodeType type;
    CHECK(hipGraphNodeGetType(node, &type));
    EXPECT(type == hipGraphNodeTypeMemcpy);
    REJECTED(hipGraphExecMemcpyNodeSetParams1D(exec, node, x, x + 1, 4, hipMemcpyDeviceToDevice));
    const auto difference = [&](hipGraph_t graph) {
        hipGraphExecUpdateResult result;
        EXPECT_ERROR(hipGraphExecUpdate(exec, graph, &culprit, &result),
                     hipErrorGraphExecUpdateFailure);
        return result;
    };
    hipGraph_t other = new_graph();
    EXPECT(difference(other) == hipGraphExecUpdateErrorTopologyChanged && !culprit);
    node = add_to(other, {}, x, 1);
    EXPECT(difference(other) == hipGraphExecUpdateErrorNodeTypeChanged && culprit == node);
    other = copying(x + 1, hipMemcpyDeviceToDevice);
    EXPECT(difference(other) == hipGraphExecUpdateErrorParametersChanged && culprit == node);
    REJECTED(hipGraphExecMemcpyNodeSetParams1D(exec, node, x, host, 4, hipMemcpyHostToDevice));
    REJECTED(hipGraphLaunch(nullptr, nullptr));
    run(exec);
    EXPECT(download(x, 1)[0] == 5);
}

CASE(only_the_origin_and_its_thread_end_a_capture) {  // CAP-3
    hipStream_t origin = new_stream(), side = new_stream();
    hipEvent_t fork = new_event();
    hipGraph_t graph;
    EXPECT_ERROR(hipStreamEndCapture(origin, &graph), hipErrorIllegalState);
    CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    CHECK(hipEventRecord(fork, origin));
    CHECK(hipStreamWaitEvent(side, fork));
    EXPECT_ERROR(hipStreamEndCapture(side, &graph), hipErrorStreamCaptureUnmatched);
    std::thread([&] {
        EXPECT_ERROR(hipStreamEndCapture(origin, &graph), hipErrorStreamCaptureWrongThread);
    }).join();
    CHECK(hipStreamDestroy(origin));
    CHECK(hipStreamSynchronize(side));
    CHECK(hipDeviceSynchronize());
}

CASE(dot_shows_directions) {  // GRAPH-15
    hipGraph_t graph = new_graph();
    hipGraphNode_t node;
    CHECK(hipGraphAddMemcpyNodeFromSymbol(&node, graph, nullptr, 0, pinned_ints(1), variable, 4, 0,
                                          hipMemcpyDefault));
    CHECK(hipGraphDebugDotPrint(graph, "graph.dot", hipGraphDebugDotFlagsVerbose));
    std::ifstream file("graph.dot");
    EXPECT(std::string(std::istreambuf_iterator<char>(file), {}).find("DtoH") != std::string::npos);
    EXPECT_ERROR(hipGraphDebugDotPrint(graph, "none/graph.dot", 0), hipErrorOperatingSystem);
}

CASE(memory_without_a_free_node_outlives_its_graph) {  // GMEM-5 to GMEM-7, GMEM-10
    int *first, *second;
    hipGraph_t graph = producer(&first, 1);
    hipGraphExec_t exec = instantiate(graph), again;
    EXPECT_ERROR(hipGraphInstantiateWithFlags(&again, graph, 0), hipErrorNotSupported);
    REJECTED(hipFree(first));
    run(exec);
    REJECTED(hipGraphLaunch(exec, nullptr));
    CHECK(hipGraphExecDestroy(exec));
    exec = instantiate(graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
    REJECTED(hipGraphLaunch(exec, nullptr));
    CHECK(hipGraphExecDestroy(exec));
    CHECK(hipGraphDestroy(graph));

    exec = instantiate(producer(&second, 2), hipGraphInstantiateFlagAutoFreeOnLaunch);
    run(exec);
    run(exec);
    CHECK(hipDeviceGraphMemTrim(0));
    EXPECT(download(first, 1)[0] == 1 && download(second, 1)[0] == 2);
    EXPECT(used() == 8 * MiB && reserved() == 8 * MiB);
    CHECK(hipFree(first));
    CHECK(hipFree(second));
    CHECK(hipDeviceSynchronize());
    EXPECT(used() == 0 && reserved() == 4 * MiB);
    CHECK(hipDeviceGraphMemTrim(0));
    EXPECT(reserved() == 0 && graph_memory(hipGraphMemAttrUsedMemHigh) == 8 * MiB);
}

CASE(memory_cannot_be_used_before_a_launch_or_after_a_trim) {
    int *data, value;
    hipGraphExec_t exec = instantiate(producer(&data, 7));
    for (int round = 0; round < 2; ++round) {
        REJECTED(hipMemcpy(&value, data, 4, hipMemcpyDefault));
        REJECTED(hipMemsetAsync(data, 0, 4, nullptr));
        run(exec);
        EXPECT(download(data, 1)[0] == 7);
        CHECK(hipFree(data));
        CHECK(hipDeviceGraphMemTrim(0));
    }
}

CASE(memory_can_be_freed_before_its_node_has_run) {  // GMEM-5
    int *data, *out = pinned_ints(2);
    hipGraphExec_t exec = instantiate(producer(&data, 3));
    hipStream_t stream = new_stream();
    {
        Gate gate(stream);
        for (int index = 0; index < 2; ++index) {
            CHECK(hipGraphLaunch(exec, stream));
            CHECK(hipMemcpyAsync(out + index, data, 4, hipMemcpyDefault, stream));
            std::thread([&] { CHECK(hipFreeAsync(data, stream)); }).join();
        }
        REJECTED(hipFreeAsync(data, stream));
        CHECK(hipDeviceGraphMemTrim(0));
        EXPECT(reserved() == 4 * MiB);
    }
    EXPECT(out[0] == 3 && out[1] == 3 && used() == 0);
    run(instantiate(producer(&data, 4)));
    EXPECT(reserved() == 4 * MiB);
    run(exec);
    EXPECT(reserved() == 8 * MiB && download(data, 1)[0] == 4);
}

CASE(another_graph_can_hold_the_free_node) {  // GMEM-4
    int *data, *out = pinned_ints(1);
    hipGraphExec_t make = instantiate(producer(&data, 5));
    hipGraph_t graph = new_graph();
    hipGraphNode_t copy, node;
    CHECK(hipGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, out, data, 4, hipMemcpyDefault));
    REJECTED(hipGraphAddMemFreeNode(&node, graph, &copy, 1, device_ints(1)));
    REJECTED(hipGraphAddMemFreeNode(&node, graph, &copy, 1, data + 1));
    CHECK(hipGraphAddMemFreeNode(&node, graph, &copy, 1, data));
    REJECTED(hipGraphAddMemFreeNode(&node, new_graph(), nullptr, 0, data));
    hipGraphExec_t take = instantiate(graph);
    for (int round = 0; round < 2; ++round) {
        REJECTED(hipGraphLaunch(take, nullptr));
        *out = 0;
        CHECK(hipGraphLaunch(make, nullptr));
        run(take);
        EXPECT(*out == 5 && used() == 0);
    }
}

CASE(captured_allocations_reuse_what_their_stream_freed) {  // GMEM-1
    hipStream_t stream = new_stream();
    int* out = pinned_ints(1);
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    int* first = pool_alloc(MiB, stream);
    CHECK(hipMemsetAsync(first, 1, MiB, stream));
    CHECK(hipFreeAsync(first, stream));
    REJECTED(hipFreeAsync(first, stream));
    int* second = pool_alloc(MiB, stream);
    EXPECT(second == first);
    LAUNCH(fill, 1, stream, second, 1, 6);
    CHECK(hipMemcpyAsync(out, second, 4, hipMemcpyDefault, stream));
    CHECK(hipFreeAsync(second, stream));
    hipGraphExec_t exec = finish_capture(stream);
    run(exec);
    run(exec);
    EXPECT(*out == 6 && used() == 0 && reserved() == 2 * MiB);
    EXPECT(pool_bytes(hipMemPoolAttrReservedMemHigh) == 0);
    CHECK(hipGraphExecDestroy(exec));
    CHECK(hipStreamSynchronize(stream));
    EXPECT(reserved() == 0);
}

static std::atomic<int> destroyed;

static hipUserObject_t new_object(unsigned count) {
    hipUserObject_t object;
    const auto destroy = [](void* counter) { ++*static_cast<std::atomic<int>*>(counter); };
    CHECK(hipUserObjectCreate(&object, &destroyed, destroy, count, hipUserObjectNoDestructorSync));
    return object;
}

CASE(bad_user_objects_are_rejected) {  // UOBJ-1, UOBJ-4
    hipUserObject_t object;
    const unsigned flag = hipUserObjectNoDestructorSync;
    REJECTED(hipUserObjectCreate(&object, nullptr, nullptr, 1, flag));
    REJECTED(hipUserObjectCreate(&object, nullptr, free, 0, flag));
    REJECTED(hipUserObjectCreate(&object, nullptr, free, 1, 0));
    REJECTED(hipUserObjectRetain(nullptr, 1));
    REJECTED(hipUserObjectRelease(new_object(1), 0));
    REJECTED(hipGraphRetainUserObject(new_graph(), new_object(1), 1, 2));
    EXPECT(destroyed == 0);
}

CASE(a_user_object_is_destroyed_once) {  // UOBJ-2, UOBJ-3
    hipUserObject_t object = new_object(2);
    REJECTED(hipUserObjectRetain(object, 1u << 31));
    CHECK(hipUserObjectRelease(object, 3));
    CHECK(hipUserObjectRelease(object, 1));
    EXPECT(destroyed == 0);
    for (int round = 0; round < 2; ++round) {
        CHECK(hipUserObjectRelease(object, 1));
        CHECK(hipUserObjectRetain(object, 1));
    }
    EXPECT(destroyed == 1);
}

CASE(clones_executables_and_launches_hold_user_objects) {  // UOBJ-4, UOBJ-5
    hipGraph_t graph = new_graph(), clone, outer = new_graph();
    CHECK(hipGraphRetainUserObject(graph, new_object(1), 1, hipGraphUserObjectMove));
    CHECK(hipGraphClone(&clone, graph));
    CHECK(hipGraphDestroy(graph));
    hipGraphNode_t node;
    CHECK(hipGraphAddChildGraphNode(&node, outer, nullptr, 0, clone));
    CHECK(hipGraphDestroy(clone));
    hipGraphExec_t exec = instantiate(outer);
    CHECK(hipGraphDestroy(outer));
    {
        hipStream_t stream = new_stream();
        Gate gate(stream);
        CHECK(hipGraphLaunch(exec, stream));
        CHECK(hipGraphExecDestroy(exec));
        EXPECT(destroyed == 0);
    }
    EXPECT(destroyed == 1);
}

CASE(threads_share_an_executable_while_it_is_updated) {
    int* x = device_ints(1);
    hipGraph_t graph = new_graph();
    add_to(graph, {add_to(graph, {}, x, 1)}, x, 1);
    hipGraphExec_t exec = instantiate(graph);
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; ++index)
        threads.emplace_back([=] {
            hipGraph_t clone;
            CHECK(hipGraphClone(&clone, graph));
            hipGraphNode_t culprit;
            hipGraphExecUpdateResult result;
            for (int launch = 0; launch < 100; ++launch) {
                CHECK(hipGraphLaunch(exec, hipStreamPerThread));
                CHECK(hipGraphExecUpdate(exec, clone, &culprit, &result));
            }
        });
    for (std::thread& thread : threads) thread.join();
    CHECK(hipDeviceSynchronize());
    EXPECT(download(x, 1)[0] == 800);
}
