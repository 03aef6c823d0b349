// `program BUNDLE [trap|assert]` runs its own kernel, then one of the bundle's.
#include <hip/hip_runtime.h>

#include <cstdio>

__device__ int triple(int);
int count_threads();
__managed__ int value = 14;
__global__ void update() { value = triple(value); }

int main(int count, char** words) {
  update<<<1, 1>>>();
  if (hipDeviceSynchronize()) return 1;
  printf("%d %d\n", value, count_threads());
  fflush(stdout);

  hipModule_t module;
  hipFunction_t kernel;
  if (hipModuleLoad(&module, words[1]) || hipModuleGetFunction(&kernel, module, count > 2 ? "give_up" : "verify"))
    return 2;
  int *failed, with_message = count > 2 && words[2][0] == 'a';
  struct {
    short first;
    float second[2];
  } pair = {1, {0, 2.5f}};
  void *verify[] = {&failed, &pair}, *give_up[] = {&with_message};
  if (hipMallocManaged(&failed, sizeof *failed)) return 3;
  *failed = 0;
  if (count > 2 ? hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, give_up, nullptr)
                : hipModuleLaunchCooperativeKernel(kernel, 2, 1, 1, 16, 2, 2, 48, nullptr, verify))
    return 4;
  hipError_t result = hipDeviceSynchronize();
  printf("%s, line %d\n", hipGetErrorName(result), result ? 0 : *failed);
}
