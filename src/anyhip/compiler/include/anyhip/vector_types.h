/* char1 to double4, their make_ functions, and dim3.
 * In HIP they are classes with constructors and operators. In CUDA and in C they are plain
 * structs, since CUDA programs bring their own operators. The layout is the same. */
#pragma once
#include <anyhip/hide_macros.h>

#include <anyhip/qualifiers.h>

#define ANYHIP_EACH_VECTOR(X)                                                                   \
  X(char, ANYHIP_VECTOR_CHAR) X(uchar, unsigned char) X(short, short) X(ushort, unsigned short) \
  X(int, int) X(uint, unsigned int) X(long, long) X(ulong, unsigned long)                       \
  X(longlong, long long) X(ulonglong, unsigned long long) X(float, float) X(double, double)

#ifdef ANYHIP_CUDA_DIALECT
#define ANYHIP_VECTOR_CHAR signed char
#else
#define ANYHIP_VECTOR_CHAR char
#endif

/* Aligned to its size, so that it loads in one instruction; none is wider than 16 bytes. */
#define ANYHIP_VECTOR_ALIGNED(Element, rank) \
  __attribute__((aligned(sizeof(Element) * (rank) < 16 ? sizeof(Element) * (rank) : 16)))

#if defined(__cplusplus) && !defined(ANYHIP_CUDA_DIALECT)
#include <anyhip/vector_class.h>
#define ANYHIP_VECTOR_TYPES(name, Element)     \
  typedef HIP_vector_type<Element, 1> name##1; \
  typedef HIP_vector_type<Element, 2> name##2; \
  typedef HIP_vector_type<Element, 3> name##3; \
  typedef HIP_vector_type<Element, 4> name##4;
#else
#define ANYHIP_VECTOR_TYPES(name, Element)                                         \
  typedef struct name##1 { Element x; }                                            \
  name##1;                                                                         \
  typedef struct ANYHIP_VECTOR_ALIGNED(Element, 2) name##2 { Element x, y; }       \
  name##2;                                                                         \
  typedef struct name##3 { Element x, y, z; }                                      \
  name##3;                                                                         \
  typedef struct ANYHIP_VECTOR_ALIGNED(Element, 4) name##4 { Element x, y, z, w; } \
  name##4;
#endif
ANYHIP_EACH_VECTOR(ANYHIP_VECTOR_TYPES)
#undef ANYHIP_VECTOR_TYPES

#ifdef __cplusplus
/* A template, so that only the vectors that a program uses take time to compile. */
#define ANYHIP_MAKE(Vector, parameters, ...)                                               \
  template <class Made = Vector> ANYHIP_ANYWHERE constexpr Made make_##Vector parameters { \
    return Made{__VA_ARGS__};                                                              \
  }
#else
#define ANYHIP_MAKE(Vector, parameters, ...)             \
  static ANYHIP_INLINE Vector make_##Vector parameters { \
    Vector made = {__VA_ARGS__};                         \
    return made;                                         \
  }
#endif
#define ANYHIP_MAKERS(name, Element)                               \
  ANYHIP_MAKE(name##1, (Element x), x)                             \
  ANYHIP_MAKE(name##2, (Element x, Element y), x, y)               \
  ANYHIP_MAKE(name##3, (Element x, Element y, Element z), x, y, z) \
  ANYHIP_MAKE(name##4, (Element x, Element y, Element z, Element w), x, y, z, w)
#ifdef __cplusplus
extern "C++" {
ANYHIP_EACH_VECTOR(ANYHIP_MAKERS)
}
#else
ANYHIP_EACH_VECTOR(ANYHIP_MAKERS)
#endif
#undef ANYHIP_MAKERS
#undef ANYHIP_MAKE

typedef struct dim3 {
  unsigned int x, y, z;
#ifdef __cplusplus
  ANYHIP_ANYWHERE constexpr dim3(unsigned int width = 1, unsigned int height = 1, unsigned int depth = 1)
      : x(width), y(height), z(depth) {}
  ANYHIP_ANYWHERE constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  ANYHIP_ANYWHERE constexpr operator uint3() const { return uint3{x, y, z}; }
#endif
} dim3;

#include <anyhip/restore_macros.h>
