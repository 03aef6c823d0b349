// The functions with which kernels read textures, and read and write surfaces.
#pragma once

#include <anyhip/channels.h>
#include <anyhip/sampling_primitives.h>
#include <anyhip/vector_types.h>

// The API's headers have these too, but text with no host side lacks those.
typedef struct __hip_texture* hipTextureObject_t;
typedef struct __hip_surface* hipSurfaceObject_t;
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
#ifdef __HIPCC_RTC__
inline namespace anyhip_boundary_modes {
enum hipSurfaceBoundaryMode { hipBoundaryModeZero, hipBoundaryModeTrap, hipBoundaryModeClamp };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
}  // namespace anyhip_boundary_modes
#endif

#define ANYHIP_SAMPLER __attribute__((device, always_inline, nodebug)) inline

namespace anyhip {

// Either dialect's handle.
struct TextureHandle {
  ANYHIP_SAMPLER
  TextureHandle(hipTextureObject_t handle) : number((unsigned long long)handle) {}
  ANYHIP_SAMPLER
  TextureHandle(unsigned long long handle) : number(handle) {}
  unsigned long long number;
};

struct SurfaceHandle {
  ANYHIP_SAMPLER
  SurfaceHandle(hipSurfaceObject_t handle) : number((unsigned long long)handle), is_hip(true) {}
  ANYHIP_SAMPLER
  SurfaceHandle(unsigned long long handle) : number(handle), is_hip(false) {}

  // The dialects number their modes differently, and have different defaults. -1 stands for none.
  ANYHIP_SAMPLER
  int boundary(int mode) const {
    if (!is_hip) return mode < 0 ? __anyhip_beyond_trap : mode;
    return mode == 1 ? __anyhip_beyond_trap : mode == 2 ? __anyhip_beyond_clamp : __anyhip_beyond_zero;
  }

  unsigned long long number;
  bool is_hip;
};

struct Gradient {
  ANYHIP_SAMPLER
  Gradient(float x = 0) : x(x), y(0), z(0) {}
  ANYHIP_SAMPLER
  Gradient(const float2& given) : x(given.x), y(given.y), z(0) {}
  ANYHIP_SAMPLER
  Gradient(const float4& given) : x(given.x), y(given.y), z(given.z) {}
  float x, y, z;
};

template <class Texel>
ANYHIP_SAMPLER
Texel sample(TextureHandle texture, int shape, int lookup, float x, float y, float z, int layer, float level = 0,
             Gradient dx = {}, Gradient dy = {}) {
  using Channel = typename ChannelOf<Texel>::type;
  constexpr int count = sizeof(Texel) / (sizeof(Channel));
  static_assert(IsNumber<Channel>::value && sizeof(Channel) <= 4 && (count == 1 || count == 2 || count == 4),
                "a texel has 1, 2 or 4 channels, each a float or an integer of up to 32 bits");
  const __anyhip_words got =
      __anyhip_texture_sample(texture.number, shape, lookup, x, y, z, layer, level, dx.x, dx.y, dx.z, dy.x, dy.y, dy.z);
  const unsigned words[] = {got.x, got.y, got.z, got.w};
  Channel channels[count];
  for (int index = 0; index < count; ++index) __builtin_memcpy(&channels[index], &words[index], sizeof(Channel));
  Texel texel;
  __builtin_memcpy(&texel, channels, sizeof texel);
  return texel;
}

template <class Texel>
ANYHIP_SAMPLER
Texel gather(TextureHandle texture, float x, float y, int channel) {
  if (channel == 0) return sample<Texel>(texture, __anyhip_2D, __anyhip_gather, x, y, 0, 0);
  if (channel == 1) return sample<Texel>(texture, __anyhip_2D, __anyhip_gather + 1, x, y, 0, 0);
  if (channel == 2) return sample<Texel>(texture, __anyhip_2D, __anyhip_gather + 2, x, y, 0, 0);
  return sample<Texel>(texture, __anyhip_2D, __anyhip_gather + 3, x, y, 0, 0);
}

template <class Texel>
constexpr bool fits_surface() {
  return sizeof(Texel) <= 16 && !(sizeof(Texel) & (sizeof(Texel) - 1));
}

template <class Texel>
ANYHIP_SAMPLER
Texel read_surface(SurfaceHandle surface, int shape, int mode, int x, int y, int z) {
  static_assert(fits_surface<Texel>(), "a surface is read 1, 2, 4, 8 or 16 bytes at a time");
  const __anyhip_words got =
      __anyhip_surface_read(surface.number, shape, sizeof(Texel), surface.boundary(mode), x, y, z);
  Texel texel;
  __builtin_memcpy(&texel, &got, sizeof texel);
  return texel;
}

template <class Texel>
ANYHIP_SAMPLER
void write_surface(const Texel& texel, SurfaceHandle surface, int shape, int mode, int x, int y, int z) {
  static_assert(fits_surface<Texel>(), "a surface is written 1, 2, 4, 8 or 16 bytes at a time");
  __anyhip_words words = {};
  __builtin_memcpy(&words, &texel, sizeof texel);
  __anyhip_surface_write(surface.number, shape, sizeof(Texel), surface.boundary(mode), x, y, z, words.x, words.y,
                         words.z, words.w);
}

// hip/hip_texture_types.h defines it for texture references: their handle, and the types that they give.
template <class Reference>
struct TextureReference {};

}  // namespace anyhip

#define ANYHIP_LIST(...) __VA_ARGS__
// A function in its three forms: for an object, for an object with the result by pointer, and for a reference.
#define ANYHIP_TEXTURE_FUNCTION(name, helper, result, parameters, ...)                                          \
  template <class Texel>                                                                                        \
  ANYHIP_SAMPLER Texel name(anyhip::TextureHandle texture, ANYHIP_LIST parameters) {                            \
    return anyhip::helper<Texel>(texture, __VA_ARGS__);                                                         \
  }                                                                                                             \
  template <class Texel>                                                                                        \
  ANYHIP_SAMPLER void name(Texel* texel, anyhip::TextureHandle texture, ANYHIP_LIST parameters) {               \
    *texel = anyhip::helper<Texel>(texture, __VA_ARGS__);                                                       \
  }                                                                                                             \
  template <class = void, class Reference, class Texel = typename anyhip::TextureReference<Reference>::result>  \
  ANYHIP_SAMPLER Texel name(const Reference& reference, ANYHIP_LIST parameters) {                               \
    return anyhip::helper<Texel>(*(const unsigned long long*)&reference, __VA_ARGS__);                          \
  }
#define ANYHIP_TEXTURE_SHAPE(shape, Slope, parameters, ...)                                                      \
  ANYHIP_TEXTURE_FUNCTION(tex##shape, sample, texel, parameters, __anyhip_##shape, __anyhip_base, __VA_ARGS__)   \
  ANYHIP_TEXTURE_FUNCTION(tex##shape##Lod, sample, texel, (ANYHIP_LIST parameters, float level), __anyhip_##shape, \
                          __anyhip_level, __VA_ARGS__, level)                                                    \
  ANYHIP_TEXTURE_FUNCTION(tex##shape##Grad, sample, texel, (ANYHIP_LIST parameters, Slope dx, Slope dy),         \
                          __anyhip_##shape, __anyhip_gradients, __VA_ARGS__, 0, dx, dy)

ANYHIP_TEXTURE_SHAPE(1D, float, (float x), x, 0, 0, 0)
ANYHIP_TEXTURE_SHAPE(2D, float2, (float x, float y), x, y, 0, 0)
ANYHIP_TEXTURE_SHAPE(3D, float4, (float x, float y, float z), x, y, z, 0)
ANYHIP_TEXTURE_SHAPE(1DLayered, float, (float x, int layer), x, 0, 0, layer)
ANYHIP_TEXTURE_SHAPE(2DLayered, float2, (float x, float y, int layer), x, y, 0, layer)
ANYHIP_TEXTURE_SHAPE(Cubemap, float4, (float x, float y, float z), x, y, z, 0)
ANYHIP_TEXTURE_SHAPE(CubemapLayered, float4, (float x, float y, float z, int layer), x, y, z, layer)
ANYHIP_TEXTURE_FUNCTION(tex1Dfetch, sample, texel, (int index), __anyhip_fetch, __anyhip_base, 0, 0, 0, index)
ANYHIP_TEXTURE_FUNCTION(tex2Dgather, gather, gathered, (float x, float y, int channel = 0), x, y, channel)

#define ANYHIP_SURFACE_SHAPE(shape, parameters, ...)                                                              \
  template <class Texel>                                                                                          \
  ANYHIP_SAMPLER Texel surf##shape##read(anyhip::SurfaceHandle surface, ANYHIP_LIST parameters, int mode = -1) {  \
    return anyhip::read_surface<Texel>(surface, __anyhip_##shape, mode, __VA_ARGS__);                             \
  }                                                                                                               \
  template <class Texel>                                                                                          \
  ANYHIP_SAMPLER void surf##shape##read(Texel* texel, anyhip::SurfaceHandle surface, ANYHIP_LIST parameters,      \
                                        int mode = -1) {                                                          \
    *texel = anyhip::read_surface<Texel>(surface, __anyhip_##shape, mode, __VA_ARGS__);                           \
  }                                                                                                               \
  template <class Texel>                                                                                          \
  ANYHIP_SAMPLER void surf##shape##write(Texel texel, anyhip::SurfaceHandle surface, ANYHIP_LIST parameters,      \
                                         int mode = -1) {                                                         \
    anyhip::write_surface(texel, surface, __anyhip_##shape, mode, __VA_ARGS__);                                   \
  }

ANYHIP_SURFACE_SHAPE(1D, (int x), x, 0, 0)
ANYHIP_SURFACE_SHAPE(2D, (int x, int y), x, y, 0)
ANYHIP_SURFACE_SHAPE(3D, (int x, int y, int z), x, y, z)
ANYHIP_SURFACE_SHAPE(1DLayered, (int x, int layer), x, 0, layer)
ANYHIP_SURFACE_SHAPE(2DLayered, (int x, int y, int layer), x, y, layer)
ANYHIP_SURFACE_SHAPE(Cubemap, (int x, int y, int face), x, y, face)
ANYHIP_SURFACE_SHAPE(CubemapLayered, (int x, int y, int layer_face), x, y, layer_face)

#undef ANYHIP_SURFACE_SHAPE
#undef ANYHIP_TEXTURE_SHAPE
#undef ANYHIP_TEXTURE_FUNCTION
#undef ANYHIP_LIST
#undef ANYHIP_SAMPLER
