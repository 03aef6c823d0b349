/* OpenMP's header is GCC's, from a folder whose other headers clang must not see.
 * This file has no guard: it may be on the path twice, and each must lead on to the next. */
#pragma GCC system_header

#if __has_include_next(<omp.h>)
#include_next <omp.h>
#elif defined(__ANYHIP_OMP_H__)
#include __ANYHIP_OMP_H__
#else
#error "OpenMP needs GCC's libgomp and omp.h: install g++"
#endif
