// Transforms with callbacks. The test also turns this file into HIP's dialect.
#include <cufftXt.h>

#include <cmath>

#include "expect.h"

constexpr int n = 10, batch = 3, bins = n / 2 + 1;

__device__ float from_byte(void* data, size_t offset, void*, void*) { return static_cast<char*>(data)[offset]; }

__device__ void to_power(void* data, size_t offset, cufftComplex z, void* scale, void*) {
  static_cast<float*>(data)[offset] = (z.x * z.x + z.y * z.y) * *static_cast<float*>(scale);
}

__device__ cufftCallbackLoadR loader = from_byte;
__device__ cufftCallbackStoreC storer = to_power;

float power(const char* x, int bin) {
  double re = 0, im = 0;
  for (int i = 0; i < n; ++i) re += x[i] * cos(2 * M_PI * i * bin / n), im += x[i] * sin(2 * M_PI * i * bin / n);
  return re * re + im * im;
}

int main() {
  char* bytes;
  float *powers, *scale;
  cufftComplex* spectrum;
  cudaMallocManaged(&bytes, n * batch), cudaMallocManaged(&scale, 4);
  cudaMallocManaged(&powers, 4 * bins * batch), cudaMallocManaged(&spectrum, 8 * bins * batch);
  for (int i = 0; i < n * batch; ++i) bytes[i] = i * i % 7 - 3;
  *scale = 0.5f;

  void *load, *store;
  cudaMemcpyFromSymbol(&load, loader, sizeof load), cudaMemcpyFromSymbol(&store, storer, sizeof store);
  cufftHandle plan;
  cufftPlan1d(&plan, n, CUFFT_R2C, batch);
  EXPECT(cufftXtSetCallback(plan, &load, CUFFT_CB_LD_COMPLEX, nullptr) == CUFFT_INVALID_TYPE);
  EXPECT(cufftXtSetCallback(plan, &load, CUFFT_CB_LD_REAL, nullptr) == CUFFT_SUCCESS);
  EXPECT(cufftXtSetCallback(plan, &store, CUFFT_CB_ST_COMPLEX, (void**)&scale) == CUFFT_SUCCESS);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaStreamCreate(&stream), cufftSetStream(plan, stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  EXPECT(cufftExecR2C(plan, (float*)bytes, (cufftComplex*)powers) == CUFFT_SUCCESS);
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiateWithFlags(&exec, graph, 0);

  EXPECT(cufftXtClearCallback(plan, CUFFT_CB_ST_COMPLEX) == CUFFT_SUCCESS);
  EXPECT(cufftExecR2C(plan, (float*)bytes, spectrum) == CUFFT_SUCCESS);
  cufftDestroy(plan);
  cudaGraphLaunch(exec, stream);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  for (int i = 0; i < bins * batch; ++i) {
    const float expected = power(bytes + i / bins * n, i % bins);
    EXPECT(fabs(powers[i] - expected / 2) < 1e-3);
    EXPECT(fabs(spectrum[i].x * spectrum[i].x + spectrum[i].y * spectrum[i].y - expected) < 1e-3);
  }
  return failures;
}
