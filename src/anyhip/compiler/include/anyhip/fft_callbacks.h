// The kernel that calls a transform's callbacks. It is part of the program, since NVIDIA gives a
// kernel only the registers that the functions of its own module need.
#pragma once

#if defined(__CUDACC__) || defined(__HIP__)
#ifndef __CUDACC__
#include <hip/hip_runtime.h>
#endif

namespace anyhip {
namespace fft {

// libraries/fft/callbacks.py has the same.
struct Job {
  void *data, *values;  // The program's array, and the plan's with the same layout.
  void *routine, *argument;
  size_t type, shape[4], strides[4];
};

template <class T>
__device__ void load(const Job& job, size_t offset, void* shared) {
  const auto routine = reinterpret_cast<T (*)(void*, size_t, void*, void*)>(job.routine);
  static_cast<T*>(job.values)[offset] =
      routine ? routine(job.data, offset, job.argument, shared) : static_cast<T*>(job.data)[offset];
}

template <class T>
__device__ void store(const Job& job, size_t offset, void* shared) {
  const auto routine = reinterpret_cast<void (*)(void*, size_t, T, void*, void*)>(job.routine);
  const T value = static_cast<T*>(job.values)[offset];
  if (routine) {
    routine(job.data, offset, value, job.argument, shared);
  } else {
    static_cast<T*>(job.data)[offset] = value;
  }
}

template <class = void>
__global__ void callbacks(Job job) {
  extern __shared__ double2 anyhip_fft_shared[];
  const size_t count = job.shape[0] * job.shape[1] * job.shape[2] * job.shape[3];
  for (size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x) {
    size_t offset = 0, rest = index;
    for (int axis = 3; axis >= 0; rest /= job.shape[axis--]) offset += rest % job.shape[axis] * job.strides[axis];
    switch (job.type) {
      case 0: load<float2>(job, offset, anyhip_fft_shared); break;
      case 1: load<double2>(job, offset, anyhip_fft_shared); break;
      case 2: load<float>(job, offset, anyhip_fft_shared); break;
      case 3: load<double>(job, offset, anyhip_fft_shared); break;
      case 4: store<float2>(job, offset, anyhip_fft_shared); break;
      case 5: store<double2>(job, offset, anyhip_fft_shared); break;
      case 6: store<float>(job, offset, anyhip_fft_shared); break;
      default: store<double>(job, offset, anyhip_fft_shared);
    }
  }
}

}  // namespace fft
}  // namespace anyhip

#define ANYHIP_FFT_CALLBACK_KERNEL(Unused) reinterpret_cast<const void*>(anyhip::fft::callbacks<Unused>)
#else
#define ANYHIP_FFT_CALLBACK_KERNEL(Unused) nullptr
#endif

// A template, so that only a file that sets a callback has the kernel.
#define ANYHIP_FFT_SET_CALLBACK(fft)                                                                          \
  template <class Unused = void>                                                                              \
  fft##Result fft##XtSetCallback(fft##Handle plan, void** routines, fft##XtCallbackType type, void** arguments) { \
    return fft##XtSetCallbackWithKernel(plan, routines, type, arguments, ANYHIP_FFT_CALLBACK_KERNEL(Unused)); \
  }
