// Device overloads of the C library and of operator new. primitives.h declares printf.
#pragma once
#pragma clang system_header

#include <anyhip/primitives.h>
#include <anyhip/qualifiers.h>
#include <stddef.h>

ANYHIP_DEVICE void* malloc(size_t bytes) { return __anyhip_malloc(bytes); }
ANYHIP_DEVICE void free(void* block) { __anyhip_free(block); }

ANYHIP_DEVICE void* memcpy(void* to, const void* from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
ANYHIP_DEVICE void* memset(void* to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }

ANYHIP_DEVICE long clock() { return __anyhip_clock(); }

__attribute__((noreturn)) ANYHIP_DEVICE void abort() { __anyhip_trap(); }

// What glibc's assert() calls.
__attribute__((noreturn)) ANYHIP_DEVICE void __assert_fail(const char* expression, const char* file, unsigned line,
                                                           const char* function) {
  __anyhip_assert_fail(expression, file, line, function);
}

#ifdef __ANYHIP_DEVICE__
extern "C" __attribute__((weak)) __device__ void __cxa_pure_virtual() { __anyhip_trap(); }
extern "C" __attribute__((weak)) __device__ void __cxa_deleted_virtual() { __anyhip_trap(); }
#endif

#define ANYHIP_NEW(brackets)                                                                    \
  ANYHIP_DEVICE void* operator new brackets(size_t bytes) { return malloc(bytes ? bytes : 1); } \
  ANYHIP_DEVICE void* operator new brackets(size_t, void* place) noexcept { return place; }     \
  ANYHIP_DEVICE void operator delete brackets(void* block) noexcept { free(block); }            \
  ANYHIP_DEVICE void operator delete brackets(void* block, size_t) noexcept { free(block); }    \
  ANYHIP_DEVICE void operator delete brackets(void*, void*) noexcept {}
ANYHIP_NEW()
ANYHIP_NEW([])
#undef ANYHIP_NEW

// A source compiled for the device alone gets what programs get from the system's headers. It may
// still include those: their definitions replace these.
#ifdef __HIPCC_RTC__
#include <float.h>
#ifndef __CUDACC_RTC__  // NVRTC has none, so its sources bring their own.
#include <stdint.h>
#endif

typedef long clock_t;

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

#include <limits.h>
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#endif
