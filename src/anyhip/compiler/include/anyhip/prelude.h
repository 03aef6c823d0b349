// The parts of the C and C++ libraries that kernels may call. The compiler includes this ahead of
// every source: a device overload such as sin(float) must be declared before <cmath> is, or clang
// takes libstdc++'s constexpr function for device code.
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/qualifiers.h>

#if defined(__ANYHIP_KERNELS__) && defined(__cplusplus)
#include <anyhip/libc.h>
#include <anyhip/libm.h>

#ifndef __HIPCC_RTC__
#include <math.h>
#include <stdlib.h>

#include <new>
#ifndef ANYHIP_CUDA_DIALECT
#include <algorithm>
#endif

// Once more, now for the host's functions too: libstdc++ leaves std::sinf and its kin out.
namespace std {
ANYHIP_USING_LIBM
}
#endif
#endif

#include <anyhip/restore_macros.h>
