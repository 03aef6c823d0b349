// Conditional graph nodes.
#include "answers.h"

using Handle = cudaGraphConditionalHandle;

__global__ void set(Handle handle, const int* value) { cudaGraphSetConditional(handle, *value); }
__global__ void append(int* log, int digit) { *log = *log * 10 + digit; }
__global__ void count_down(Handle handle, int* left) { cudaGraphSetConditional(handle, --*left); }

static int *trail, *value;
static cudaGraph_t graph;
static cudaGraphExec_t exec;
static cudaGraph_t* bodies;

static void begin() { cudaMalloc(&trail, 4), cudaMalloc(&value, 4), cudaGraphCreate(&graph, 0); }

static Handle handle_of(cudaGraph_t owner, unsigned first = 0, unsigned flags = 0) {
  Handle handle = 0;
  ANSWER(0, cudaGraphConditionalHandleCreate(&handle, owner, first, flags));
  return handle;
}

template <class... Arguments>
static cudaGraphNode_t add(cudaGraph_t to, cudaGraphNode_t after, void (*kernel)(Arguments...), Arguments... given) {
  void* arguments[] = {&given...};
  const cudaKernelNodeParams params = {(void*)kernel, 1, 1, 0, arguments};
  cudaGraphNode_t node = nullptr;
  ANSWER(0, cudaGraphAddKernelNode(&node, to, &after, after != nullptr, &params));
  return node;
}

static int status;

static cudaGraphNode_t choose(cudaGraph_t to, cudaGraphNode_t after, Handle handle, cudaGraphConditionalNodeType type,
                              unsigned size) {
  cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
  params.conditional.handle = handle, params.conditional.type = type, params.conditional.size = size;
  cudaGraphNode_t node = nullptr;
  status = cudaGraphAddNode(&node, to, &after, nullptr, after != nullptr, &params);
  bodies = params.conditional.phGraph_out;
  return node;
}

static int run(int given) {
  if (!exec) ANSWER(0, cudaGraphInstantiate(&exec, graph));
  cudaMemset(trail, 0, 4), cudaMemcpy(value, &given, 4, cudaMemcpyHostToDevice);
  ANSWER(0, cudaGraphLaunch(exec, 0));
  return fetch(trail);
}

SECTION(if_and_else) {
  begin();
  const Handle handle = handle_of(graph);
  const cudaGraphNode_t node = choose(graph, add(graph, nullptr, set, handle, (const int*)value), handle, cudaGraphCondTypeIf, 2);
  const cudaGraphNode_t inner = add(bodies[0], nullptr, append, trail, 1);
  add(bodies[1], nullptr, append, trail, 2);
  add(graph, node, append, trail, 9);
  cudaGraphNodeType type;
  ANSWER(cudaGraphNodeTypeConditional, cudaGraphNodeGetType(node, &type), type);
  ANSWER(19, run(5));
  ANSWER(29, run(0));

  int digit = 3;
  void* arguments[] = {&trail, &digit};
  const cudaKernelNodeParams params = {(void*)append, 1, 1, 0, arguments};
  ANSWER(0, cudaGraphExecKernelNodeSetParams(exec, inner, &params));
  ANSWER(39, run(1));
  ANSWER(0, cudaGraphNodeSetEnabled(exec, inner, 0));
  ANSWER(9, run(1));
  ANSWER(0, cudaGraphNodeSetEnabled(exec, inner, 1));
  cudaGraphExecUpdateResultInfo info;
  ANSWER(0, digit = 4, cudaGraphKernelNodeSetParams(inner, &params), cudaGraphExecUpdate(exec, graph, &info));
  ANSWER(0, cudaGraphDestroy(graph));
  ANSWER(49, run(1));
}

SECTION(switches) {
  begin();
  const Handle handle = handle_of(graph);
  choose(graph, add(graph, nullptr, set, handle, (const int*)value), handle, cudaGraphCondTypeSwitch, 4);
  for (int body = 0; body < 3; ++body) add(bodies[body], nullptr, append, trail, body + 1);
  ANSWER(1, run(0));
  ANSWER(3, run(2));
  ANSWER(0, run(3));
  ANSWER(0, run(4));
}

SECTION(a_captured_loop_around_an_if) {
  begin();
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  const Handle again = handle_of(graph, 1, cudaGraphCondAssignDefault);
  choose(graph, nullptr, again, cudaGraphCondTypeWhile, 1);
  const cudaGraph_t body = bodies[0];
  ANSWER(0, cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  append<<<1, 1, 0, stream>>>(trail, 1);
  count_down<<<1, 1, 0, stream>>>(again, value);
  const Handle more = handle_of(body);
  set<<<1, 1, 0, stream>>>(more, value);
  cudaStreamCaptureStatus state;
  const cudaGraphNode_t* last;
  size_t count;
  cudaStreamGetCaptureInfo(stream, &state, nullptr, nullptr, &last, nullptr, &count);
  cudaGraphNode_t node = choose(body, *last, more, cudaGraphCondTypeIf, 1);
  add(bodies[0], nullptr, append, trail, 2);
  cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies);
  ANSWER(0, cudaStreamEndCapture(stream, nullptr));
  ANSWER(12121, run(3));
  ANSWER(121, run(2));
}

SECTION(refusals) {
  begin();
  Handle handle;
  cudaGraph_t other, clone;
  cudaGraphNode_t node;
  cudaGraphCreate(&other, 0);
  ANSWER(1, cudaGraphConditionalHandleCreate(&handle, graph, 0, 2));
  handle = handle_of(graph);
  ANSWER(1, cudaGraphInstantiate(&exec, graph));
  ANSWER(1, choose(graph, nullptr, handle, cudaGraphCondTypeIf, 3), status);
  ANSWER(1, choose(graph, nullptr, handle, cudaGraphCondTypeWhile, 2), status);
  ANSWER(1, choose(graph, nullptr, handle, cudaGraphCondTypeSwitch, 0), status);
  ANSWER(1, choose(graph, nullptr, 12345, cudaGraphCondTypeIf, 1), status);
  ANSWER(1, choose(other, nullptr, handle, cudaGraphCondTypeIf, 1), status);
  ANSWER(0, choose(graph, nullptr, handle, cudaGraphCondTypeIf, 1), status);
  const cudaGraph_t body = bodies[0];
  ANSWER(1, choose(graph, nullptr, handle, cudaGraphCondTypeIf, 1), status);
  ANSWER(801, cudaGraphClone(&clone, graph));
  ANSWER(801, cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
  ANSWER(0, cudaGraphInstantiate(&exec, graph));
  cudaGraphExec_t second;
  ANSWER(801, cudaGraphInstantiate(&second, graph));
  ANSWER(0, cudaGraphExecDestroy(exec));
  const cudaHostNodeParams call = {[](void*) {}};
  ANSWER(0, cudaGraphAddHostNode(&node, body, nullptr, 0, &call));
  ANSWER(1, cudaGraphInstantiate(&exec, graph));
}
