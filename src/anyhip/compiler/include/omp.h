/* OpenMP's header is GCC's, from a folder whose other headers clang must not see. */
#pragma once
#pragma GCC system_header

#if __has_include_next(<omp.h>)
#include_next <omp.h>
#elif defined(__ANYHIP_OMP_H__)
#include __ANYHIP_OMP_H__
#else
#error "OpenMP needs GCC's libgomp and omp.h: install g++"
#endif
