// Textures and surfaces on an NVIDIA GPU. The arguments that choose an instruction are constants, so
// one remains of each function.
#pragma once

#include <anyhip/sampling_primitives.h>

// Whatever a texel holds, it comes in four registers, so `f32` serves for integers too.
#define TEXTURE(instruction, coordinates, more)                                                                 \
  asm(instruction " {%0, %1, %2, %3}, [%4, {" coordinates "}]" more ";"                                         \
      : "=f"(texel[0]), "=f"(texel[1]), "=f"(texel[2]), "=f"(texel[3])                                          \
      : "l"(texture), "f"(x), "f"(y), "f"(z), "r"(layer), "f"(level), "f"(dx_x), "f"(dx_y), "f"(dx_z), "f"(dy_x), \
        "f"(dy_y), "f"(dy_z))
#define LOOKUPS(name, geometry, coordinates, gradients)                                                      \
  if (shape == __anyhip_##name) {                                                                            \
    if (lookup == __anyhip_base) TEXTURE("tex." geometry ".v4.f32.f32", coordinates, "");                    \
    if (lookup == __anyhip_level) TEXTURE("tex.level." geometry ".v4.f32.f32", coordinates, ", %9");         \
    if (lookup == __anyhip_gradients) TEXTURE("tex.grad." geometry ".v4.f32.f32", coordinates, ", " gradients); \
  }

PRIMITIVE __anyhip_words __anyhip_texture_sample(unsigned long long texture, int shape, int lookup, float x, float y,
                                                 float z, int layer, float level, float dx_x, float dx_y, float dx_z,
                                                 float dy_x, float dy_y, float dy_z) {
  float texel[4] = {};
  LOOKUPS(1D, "1d", "%5", "{%10}, {%13}")
  LOOKUPS(2D, "2d", "%5, %6", "{%10, %11}, {%13, %14}")
  LOOKUPS(3D, "3d", "%5, %6, %7, %7", "{%10, %11, %12, %12}, {%13, %14, %15, %15}")
  LOOKUPS(1DLayered, "a1d", "%8, %5", "{%10}, {%13}")
  LOOKUPS(2DLayered, "a2d", "%8, %5, %6, %6", "{%10, %11}, {%13, %14}")
  LOOKUPS(Cubemap, "cube", "%5, %6, %7, %7", "{%10, %11, %12, %12}, {%13, %14, %15, %15}")
  LOOKUPS(CubemapLayered, "acube", "%8, %5, %6, %7", "{%10, %11, %12, %12}, {%13, %14, %15, %15}")
  if (shape == __anyhip_fetch) TEXTURE("tex.1d.v4.f32.s32", "%8", "");
  if (lookup == __anyhip_gather) TEXTURE("tld4.r.2d.v4.f32.f32", "%5, %6", "");
  if (lookup == __anyhip_gather + 1) TEXTURE("tld4.g.2d.v4.f32.f32", "%5, %6", "");
  if (lookup == __anyhip_gather + 2) TEXTURE("tld4.b.2d.v4.f32.f32", "%5, %6", "");
  if (lookup == __anyhip_gather + 3) TEXTURE("tld4.a.2d.v4.f32.f32", "%5, %6", "");
  return __builtin_bit_cast(__anyhip_words, texel);
}

// Each of these expands `ACCESS` for the shape, then the size, then the boundary mode.
#define BY_BOUNDARY(...)                                             \
  if (boundary == __anyhip_beyond_zero) ACCESS("zero", __VA_ARGS__); \
  else if (boundary == __anyhip_beyond_clamp) ACCESS("clamp", __VA_ARGS__); \
  else ACCESS("trap", __VA_ARGS__);
#define BY_SIZE(...)                                                      \
  if (bytes == 1) { BY_BOUNDARY("b8", "{%0}", __VA_ARGS__) }              \
  if (bytes == 2) { BY_BOUNDARY("b16", "{%0}", __VA_ARGS__) }             \
  if (bytes == 4) { BY_BOUNDARY("b32", "{%0}", __VA_ARGS__) }             \
  if (bytes == 8) { BY_BOUNDARY("v2.b32", "{%0, %1}", __VA_ARGS__) }      \
  if (bytes == 16) { BY_BOUNDARY("v4.b32", "{%0, %1, %2, %3}", __VA_ARGS__) }
#define BY_SHAPE                                                       \
  if (shape == __anyhip_1D) { BY_SIZE("1d", "%5") }                    \
  else if (shape == __anyhip_2D) { BY_SIZE("2d", "%5, %6") }           \
  else if (shape == __anyhip_3D) { BY_SIZE("3d", "%5, %6, %7, %7") }   \
  else if (shape == __anyhip_1DLayered) { BY_SIZE("a1d", "%7, %5") }   \
  else { BY_SIZE("a2d", "%7, %5, %6, %6") }

PRIMITIVE __anyhip_words __anyhip_surface_read(unsigned long long surface, int shape, int bytes, int boundary, int x,
                                               int y, int z) {
  __anyhip_words got = {};
#define ACCESS(mode, type, words, geometry, coordinates)                                    \
  asm volatile("suld.b." geometry "." type "." mode " " words ", [%4, {" coordinates "}];"  \
               : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)                         \
               : "l"(surface), "r"(x), "r"(y), "r"(z))
  BY_SHAPE
#undef ACCESS
  return got;
}

PRIMITIVE void __anyhip_surface_write(unsigned long long surface, int shape, int bytes, int boundary, int x, int y,
                                      int z, unsigned first, unsigned second, unsigned third, unsigned fourth) {
#define ACCESS(mode, type, words, geometry, coordinates)                                        \
  asm volatile("sust.b." geometry "." type "." mode " [%4, {" coordinates "}], " words ";"      \
               :                                                                                \
               : "r"(first), "r"(second), "r"(third), "r"(fourth), "l"(surface), "r"(x), "r"(y), "r"(z))
  BY_SHAPE
#undef ACCESS
}

#undef BY_SHAPE
#undef BY_SIZE
#undef BY_BOUNDARY
#undef LOOKUPS
#undef TEXTURE
