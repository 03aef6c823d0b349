// Launches on several devices, and the calls that came after HIP 6.3.
#include <hip/hip_cooperative_groups.h>
#include <hip/hiprtc.h>

#include "named_cases.h"

static int* pinned(int count) {
  int* made;
  CHECK(hipHostMalloc(&made, count * sizeof(int)));
  return (int*)memset(made, 0, count * sizeof(int));
}

// In each round every thread takes the value of its counterpart in the next grid.
__global__ void rotate(int* values, int rounds) {
  const auto all = cooperative_groups::this_multi_grid();
  const cooperative_groups::thread_group any = all;
  values[all.thread_rank()] = all.grid_rank() * 1000 + all.num_grids();
  for (int round = 0; round < rounds; ++round) {
    all.sync();
    const int next = values[(any.thread_rank() + cooperative_groups::this_grid().size()) % any.size()];
    any.sync();
    values[all.thread_rank()] = next + 10;
  }
}

CASE(grids_on_two_devices_meet) {
  int *values = pinned(128), rounds = 5;
  void* arguments[] = {&values, &rounds};
  hipLaunchParams parts[2];
  for (int device = 0; device < 2; ++device) {
    CHECK(hipSetDevice(device));
    parts[device] = {(void*)rotate, 2, 32, arguments, 0, new_stream()};
  }
  for (int repeat = 0; repeat < 2; ++repeat) CHECK(hipLaunchCooperativeKernelMultiDevice(parts, 2, 0));
  CHECK(hipStreamSynchronize(parts[0].stream));
  for (int i = 0; i < 128; ++i) EXPECT(values[i] == (i < 64 ? 1052 : 52));
  CHECK(hipLaunchCooperativeKernel(rotate, 2, 32, arguments, 0, parts[1].stream));
  CHECK(hipStreamSynchronize(parts[1].stream));
  EXPECT(values[63] == 51);
  rounds = 0, parts[0].gridDim = 1, parts[0].blockDim = 3;
  CHECK(hipLaunchCooperativeKernelMultiDevice(parts, 2, 0));
  CHECK(hipStreamSynchronize(parts[1].stream));
  EXPECT(values[2] == 2 && values[3] == 1002 && values[66] == 1002 && values[67] == 52);
  parts[1] = parts[0];
  EXPECT_ERROR(hipLaunchCooperativeKernelMultiDevice(parts, 2, 0), hipErrorInvalidValue);
}

CASE(launches_and_streams_have_attributes) {
  int* out = pinned(1);
  hipLaunchAttribute attribute = {};
  attribute.id = hipLaunchAttributeCooperative, attribute.val.cooperative = 1;
  hipLaunchConfig_t config = {1, 1, 60000, new_stream(), &attribute, 1};
  CHECK(hipLaunchKernelEx(&config, fill, out, 1, 'a'));
  CHECK(hipStreamSynchronize(config.stream));
  EXPECT(*out == 'a');
  config.gridDim = 1 << 20;
  EXPECT_ERROR(hipLaunchKernelEx(&config, fill, out, 1, 0), hipErrorCooperativeLaunchTooLarge);

  hipStreamAttrValue value = {};
  value.accessPolicyWindow.num_bytes = 64, value.accessPolicyWindow.hitRatio = 0.5;
  CHECK(hipStreamSetAttribute(config.stream, hipStreamAttributeAccessPolicyWindow, &value));
  const hipStream_t other = new_stream();
  CHECK(hipStreamCopyAttributes(other, config.stream));
  value = {};
  CHECK(hipStreamGetAttribute(other, hipStreamAttributeAccessPolicyWindow, &value));
  EXPECT(value.accessPolicyWindow.num_bytes == 64 && value.accessPolicyWindow.hitRatio == 0.5);
}

CASE(a_node_attribute_fits_the_union_of_hip_6) {
  int *out = pinned(1), count = 1;
  void* arguments[] = {&out, &count, &count};
  hipKernelNodeParams params = {1, nullptr, (void*)fill, 1, arguments, 0};
  hipGraph_t graph;
  hipGraphNode_t node;
  CHECK(hipGraphCreate(&graph, 0));
  CHECK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  hipKernelNodeAttrValue value;
  memset(&value, 7, sizeof value);
  CHECK(hipGraphKernelNodeGetAttribute(node, hipKernelNodeAttributePriority, &value));
  EXPECT(value.priority == 0 && value.pad[sizeof(hipAccessPolicyWindow)] == 7);
}

CASE(batches) {
  int* words = pinned(16);
  const hipStream_t stream = new_stream();
  CHECK(hipMemsetD2D32Async(words, 16, 5, 2, 2, stream));
  void *targets[] = {words + 8, words + 9}, *sources[] = {words + 5, words + 6};
  size_t sizes[] = {4, 4}, first = 0, failed;
  hipMemcpyAttributes order = {};
  order.srcAccessOrder = hipMemcpySrcAccessOrderStream;
  CHECK(hipMemcpyBatchAsync(targets, sources, sizes, 2, &order, &first, 1, &failed, stream));
  hipStreamBatchMemOpParams steps[2] = {};
  steps[0].operation = hipStreamMemOpWaitValue32, steps[0].waitValue.address = words + 10;
  steps[0].waitValue.value = 3, steps[0].waitValue.flags = hipStreamWaitValueEq;
  steps[1].operation = hipStreamMemOpWriteValue32, steps[1].writeValue.address = words + 11;
  steps[1].writeValue.value = 9;
  CHECK(hipStreamBatchMemOp(stream, 2, steps, 0));
  EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
  __atomic_store_n(words + 10, 3, __ATOMIC_RELEASE);
  CHECK(hipStreamSynchronize(stream));
  EXPECT(words[8] == 5 && words[9] == 0 && words[11] == 9);
}

CASE(links_and_libraries) {
  hiprtcProgram program;
  const char *source = "extern \"C\" __global__ void put(char skip, int* out) { *out = 42; }", *option = "-fgpu-rdc";
  size_t size, offset;
  EXPECT(!hiprtcCreateProgram(&program, source, "put.hip", 0, nullptr, nullptr));
  EXPECT(!hiprtcCompileProgram(program, 1, &option) && !hiprtcGetBitcodeSize(program, &size));
  std::vector<char> code(size);
  EXPECT(!hiprtcGetBitcode(program, code.data()));
  hipLinkState_t link;
  void* image;
  CHECK(hipLinkCreate(0, nullptr, nullptr, &link));
  CHECK(hipLinkAddData(link, hipJitInputLLVMBitcode, code.data(), size, "put", 0, nullptr, nullptr));
  CHECK(hipLinkComplete(link, &image, &size));
  hipLibrary_t library;
  hipKernel_t kernel;
  hipFunction_t function;
  CHECK(hipLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(hipLinkDestroy(link));
  CHECK(hipLibraryGetKernel(&kernel, library, "put"));
  CHECK(hipKernelGetParamInfo(kernel, 1, &offset, &size));
  EXPECT(offset == 8 && size == 8);
  CHECK(hipKernelGetFunction(&function, kernel));
  int* out = pinned(1);
  void* arguments[] = {&size, &out};
  const HIP_LAUNCH_CONFIG config = {1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, 0};
  CHECK(hipDrvLaunchKernelEx(&config, function, arguments, nullptr));
  CHECK(hipLibraryUnload(library));
  EXPECT(*out == 42);
}
