/* The words that say where a function runs and where a variable lives.
 * They mean nothing to a compiler that builds only host code, C included. */
#pragma once

#ifdef __ANYHIP_KERNELS__
#define ANYHIP_QUALIFIER(...) __attribute__((__VA_ARGS__))
#else
#define ANYHIP_QUALIFIER(...)
#endif

/* Without these marks of the vendors' headers, older Thrusts undefine __host__ and __device__. */
#define __HOST_DEFINES_H__
#define HIP_INCLUDE_HIP_AMD_DETAIL_HOST_DEFINES_H

/* Portable programs define these away themselves when they see no GPU compiler. */
#ifndef __host__
#define __host__ ANYHIP_QUALIFIER(host)
#endif
#ifndef __device__
#define __device__ ANYHIP_QUALIFIER(device)
#endif
#ifndef __global__
#define __global__ ANYHIP_QUALIFIER(global)
#endif
#ifndef __shared__
#define __shared__ ANYHIP_QUALIFIER(shared)
#endif
#ifndef __constant__
#define __constant__ ANYHIP_QUALIFIER(constant)
#endif
#ifndef __managed__
#define __managed__ ANYHIP_QUALIFIER(managed)
#endif
#ifndef __launch_bounds__
#define __launch_bounds__(...) ANYHIP_QUALIFIER(launch_bounds(__VA_ARGS__))
#endif
#ifndef __forceinline__
#define __forceinline__ __inline__ __attribute__((always_inline))
#endif
#ifndef __align__
#define __align__(bytes) __attribute__((aligned(bytes)))
#endif
#define __builtin_align__(bytes) __align__(bytes)
#define __grid_constant__

/* In HIP mode clang has this as a keyword; a macro would break libstdc++'s attributes. */
#if !defined(__ANYHIP_KERNELS__) && !defined(__noinline__)
#define __noinline__
#endif

/* How the functions of these headers are declared. They leave no code and no debug frame. */
#ifdef __clang__
#define ANYHIP_INLINE __inline__ __attribute__((always_inline, nodebug))
#else
#define ANYHIP_INLINE __inline__
#endif
#define ANYHIP_DEVICE __device__ ANYHIP_INLINE
#define ANYHIP_ANYWHERE __host__ __device__ ANYHIP_INLINE

/* The portable form of an operation that NVIDIA has an instruction for. It stays a function in the
 * bundle, so that a back end may replace it. Its name and its meaning are part of the bundle format. */
#ifdef __ANYHIP_DEVICE__
#define ANYHIP_INSTRUCTION(...) extern "C" __inline__ __attribute__((noinline, nodebug, nothrow, __VA_ARGS__))
#else
#define ANYHIP_INSTRUCTION(...) extern "C" ANYHIP_INLINE
#endif
#define ANYHIP_PURE_INSTRUCTION ANYHIP_INSTRUCTION(const, noconvergent) __host__ __device__

/* Marks what no back end can run: a kernel that uses it fails to compile, at the user's line. */
#ifdef __ANYHIP_DEVICE__
#define ANYHIP_UNSUPPORTED(what) __attribute__((unavailable("anyhip does not support " what)))
#else
#define ANYHIP_UNSUPPORTED(what)
#endif

/* CUDA and HIP differ in a few types, such as float4 and the mask of a warp. A file speaks CUDA
 * when nvcc compiles it, or when a host compiler meets a CUDA header before any HIP header. */
#if defined(__CUDACC__) || (defined(ANYHIP_CUDA_HEADER) && !defined(__ANYHIP_KERNELS__))
#define ANYHIP_CUDA_DIALECT 1
#endif
