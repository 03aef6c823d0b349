// The device primitives under textures and surfaces. As with those of primitives.h, their names, types
// and numbers are part of the bundle format.
#pragma once

#include <anyhip/primitives.h>

// A texel's four channels, as floats' or integers' bits; or up to 16 bytes of a surface.
struct __anyhip_words {
  unsigned x, y, z, w;
};

enum __anyhip_texture_shape : int {
  __anyhip_1D,
  __anyhip_2D,
  __anyhip_3D,
  __anyhip_1DLayered,
  __anyhip_2DLayered,
  __anyhip_Cubemap,
  __anyhip_CubemapLayered,
  __anyhip_fetch,  // Of linear memory. `layer` is the index.
};

// The number of a gather is `__anyhip_gather` plus its channel.
enum __anyhip_texture_lookup : int { __anyhip_base, __anyhip_level, __anyhip_gradients, __anyhip_gather };

enum __anyhip_surface_boundary : int { __anyhip_beyond_zero, __anyhip_beyond_clamp, __anyhip_beyond_trap };

extern "C" {

// `shape` and `lookup` are constants. Arguments that they have no use for are 0.
__attribute__((device, pure, nothrow)) __anyhip_words __anyhip_texture_sample(unsigned long long texture, int shape,
                                                                              int lookup, float x, float y, float z,
                                                                              int layer, float level, float dx_x,
                                                                              float dx_y, float dx_z, float dy_x,
                                                                              float dy_y, float dy_z);

// `shape` and `bytes`, which is a power of two, are constants. `x` counts bytes. `z` is also a layer or a face.
__ANYHIP_EFFECT __anyhip_words __anyhip_surface_read(unsigned long long surface, int shape, int bytes, int boundary,
                                                     int x, int y, int z);
__ANYHIP_EFFECT void __anyhip_surface_write(unsigned long long surface, int shape, int bytes, int boundary, int x,
                                            int y, int z, unsigned first, unsigned second, unsigned third,
                                            unsigned fourth);

}  // extern "C"
