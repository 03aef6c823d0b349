// Which memory a pointer points into, and the addresses that PTX uses within each kind of memory.
#pragma once

#include <anyhip/primitives.h>
#include <anyhip/qualifiers.h>

#define ANYHIP_SPACE(name, Name, ptx)                                                              \
  ANYHIP_DEVICE unsigned __is##Name(const void* pointer) {                                         \
    unsigned found;                                                                                \
    asm("{ .reg .pred p; isspacep." ptx " p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(found) : "l"(pointer)); \
    return found;                                                                                  \
  }                                                                                                \
  ANYHIP_ADDRESSING(name, ptx)
#define ANYHIP_ADDRESSING(name, ptx)                                           \
  ANYHIP_DEVICE __SIZE_TYPE__ __cvta_generic_to_##name(const void* pointer) {   \
    __SIZE_TYPE__ address;                                                      \
    asm("cvta.to." ptx ".u64 %0, %1;" : "=l"(address) : "l"(pointer));          \
    return address;                                                             \
  }                                                                             \
  ANYHIP_DEVICE void* __cvta_##name##_to_generic(__SIZE_TYPE__ address) {       \
    void* pointer;                                                              \
    asm("cvta." ptx ".u64 %0, %1;" : "=l"(pointer) : "l"(address));             \
    return pointer;                                                             \
  }
ANYHIP_SPACE(global, Global, "global")
ANYHIP_SPACE(local, Local, "local")
ANYHIP_SPACE(constant, Constant, "const")
ANYHIP_ADDRESSING(shared, "shared")
#undef ANYHIP_ADDRESSING
#undef ANYHIP_SPACE

ANYHIP_DEVICE unsigned __isCtaShared(const void* pointer) { return __anyhip_is_shared(pointer); }
