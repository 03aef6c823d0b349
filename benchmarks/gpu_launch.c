// The peer of gpu_launch.py: the same launches and the same graph, directly on the driver.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                             \
    do {                                                        \
        CUresult result = (call);                               \
        if (result) {                                           \
            fprintf(stderr, "%s: error %d\n", #call, result);   \
            exit(1);                                            \
        }                                                       \
    } while (0)

static CUfunction saxpy;
static CUstream stream;
static CUgraphExec chain;
static int n;
static float a = 2;
static CUdeviceptr x, y;

void launch(int count) {
  void* arguments[] = {&n, &a, &x, &y};
  for (int i = 0; i < count; i++) {
    CHECK(cuLaunchKernel(saxpy, 1, 1, 1, n, 1, 1, 0, stream, arguments, NULL));
  }
}

void finish(void) { CHECK(cuStreamSynchronize(stream)); }

void round_trips(int count) {
  for (int i = 0; i < count; i++) {
    launch(1);
    finish();
  }
}

void replay(int count, int at_once) {
  for (int i = 1; i <= count; i++) {
    CHECK(cuGraphLaunch(chain, stream));
    if (i % at_once == 0) finish();
  }
}

// The arrays are the caller's, since a kernel's latency depends on where its memory is.
void set_up(const char* ptx, int threads, int nodes, CUdeviceptr input, CUdeviceptr output) {
  CUcontext context;
  CUmodule module;
  CUgraph graph;
  n = threads, x = input, y = output;
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, ptx));
  CHECK(cuModuleGetFunction(&saxpy, module, "saxpy"));
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(nodes);
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiate(&chain, graph, 0));
}
