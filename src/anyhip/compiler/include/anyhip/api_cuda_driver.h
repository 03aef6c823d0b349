/* What cuda.h has beside the table: for C++, the forms that CUDA 13 gives to some calls. */
#pragma once

#ifdef __cplusplus
extern "C++" {
static inline CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* params, unsigned flags, CUdevice device) {
  return cuCtxCreate_v4(context, params, flags, device);
}
}
#endif
