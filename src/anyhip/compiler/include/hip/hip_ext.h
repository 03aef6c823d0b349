/* Launches that record an event before and after the kernel. */
#pragma once
#include <anyhip/hide_macros.h>

#include <hip/hip_runtime.h>

#ifdef __cplusplus
namespace anyhip {

// Calls `launch` with the address of each argument, once that has the type of its parameter.
template <class... Parameters>
struct Packer {
  template <class Launch>
  static void pack(Launch launch, Parameters... arguments) {
    void* addresses[] = {const_cast<void*>(static_cast<const void*>(&arguments))..., nullptr};
    launch(addresses);
  }
};
template <class... Parameters>
Packer<Parameters...> packer_of(void (*)(Parameters...));

}  // namespace anyhip

// The default for Kernel picks the instance of a kernel template.
template <class... Arguments, class Kernel = void (*)(Arguments...)>
void hipExtLaunchKernelGGL(Kernel kernel, dim3 grid, dim3 block, uint32_t shared_bytes, hipStream_t stream,
                           hipEvent_t start, hipEvent_t stop, uint32_t flags, Arguments... arguments) {
  const auto launch = [&](void** addresses) {
    (void)hipExtLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, addresses, shared_bytes, stream, start,
                             stop, int(flags));
  };
  decltype(anyhip::packer_of(kernel))::pack(launch, arguments...);
}
#endif

#include <anyhip/restore_macros.h>
