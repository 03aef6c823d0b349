/* What hip/driver_types.h has beside the table's types. */
#pragma once

#define HIP_SYMBOL(variable) variable

/* The driver-style names of the first results. */
enum { HIP_SUCCESS, HIP_ERROR_INVALID_VALUE, HIP_ERROR_NOT_INITIALIZED, HIP_ERROR_LAUNCH_OUT_OF_RESOURCES };

static inline __host__ __device__ hipPitchedPtr make_hipPitchedPtr(void* ptr, size_t pitch, size_t xsize,
                                                                   size_t ysize) {
  hipPitchedPtr made = {ptr, pitch, xsize, ysize};
  return made;
}

static inline __host__ __device__ hipPos make_hipPos(size_t x, size_t y, size_t z) {
  hipPos made = {x, y, z};
  return made;
}

static inline __host__ __device__ hipExtent make_hipExtent(size_t width, size_t height, size_t depth) {
  hipExtent made = {width, height, depth};
  return made;
}
