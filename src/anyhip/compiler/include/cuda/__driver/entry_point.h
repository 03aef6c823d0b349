// libcu++'s header of this name opens NVIDIA's driver and looks up cuGetProcAddress in it.
// Here it gets anyhip's.
#ifndef __CUDACC_RTC__
#include <cuda.h>
#include <dlfcn.h>

#ifndef ANYHIP_DRIVER_ENTRY
#define ANYHIP_DRIVER_ENTRY
inline void* __anyhip_driver_entry() { return (void*)cuGetProcAddress; }
#endif

#pragma push_macro("dlopen")
#pragma push_macro("dlsym")
#define dlopen(...) __anyhip_driver_entry()
#define dlsym(...) __anyhip_driver_entry()
#include_next <cuda/__driver/entry_point.h>
#pragma pop_macro("dlopen")
#pragma pop_macro("dlsym")
#endif
