// The peer of cpu_launch.py: an empty kernel on PoCL, driven from C.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

static cl_command_queue queue;
static cl_kernel kernel;

// Gives PoCL's version, or null if it is not installed.
const char* set_up(void) {
  static char version[256];
  cl_platform_id platforms[16];
  cl_uint count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (cl_uint i = 0; i < count && i < 16; ++i) {
    cl_device_id device;
    clGetPlatformInfo(platforms[i], CL_PLATFORM_VERSION, sizeof version, version, NULL);
    if (!strstr(version, "PoCL")) continue;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL)) continue;
    const char* source = "kernel void nothing() {}";
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "nothing", NULL);
    if (queue && kernel) return strstr(version, "PoCL");
  }
  return NULL;
}

// Makes `launches`, and waits after every `at_once`. Gives 0 or an error.
int run(int launches, int at_once, size_t blocks, size_t threads) {
  size_t all = blocks * threads;
  int error = 0;
  for (int i = 1; i <= launches && !error; ++i) {
    error = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &threads, 0, NULL, NULL);
    if (!error && i % at_once == 0) error = clFinish(queue);
  }
  return error;
}
