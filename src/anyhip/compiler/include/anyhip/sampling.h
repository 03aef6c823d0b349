// The functions that read textures and surfaces, declared so that using one in a kernel is a
// compile error that says why. Portable code tests __HIP_NO_IMAGE_SUPPORT.
#pragma once

#include <anyhip/qualifiers.h>

#define ANYHIP_SAMPLER(name)                                                                    \
  template <class Texel = float, class... Arguments> ANYHIP_UNSUPPORTED("textures or surfaces") \
  __device__ Texel name(Arguments...);
#define ANYHIP_TEXTURE(shape)       \
  ANYHIP_SAMPLER(tex##shape)        \
  ANYHIP_SAMPLER(tex##shape##Lod)   \
  ANYHIP_SAMPLER(tex##shape##Grad)  \
  ANYHIP_SAMPLER(surf##shape##read) \
  ANYHIP_SAMPLER(surf##shape##write)
ANYHIP_TEXTURE(1D)
ANYHIP_TEXTURE(2D)
ANYHIP_TEXTURE(3D)
ANYHIP_TEXTURE(Cubemap)
ANYHIP_TEXTURE(1DLayered)
ANYHIP_TEXTURE(2DLayered)
ANYHIP_TEXTURE(CubemapLayered)
ANYHIP_SAMPLER(tex1Dfetch)
ANYHIP_SAMPLER(tex2Dgather)
#undef ANYHIP_TEXTURE
#undef ANYHIP_SAMPLER
