/* Texture references. They can be declared and handed to the API, but no kernel can sample one. */
#pragma once

#include <hip/channel_descriptor.h>

#ifdef __cplusplus
template <class Texel, int Shape = hipTextureType1D, hipTextureReadMode Mode = hipReadModeElementType>
struct texture : textureReference {
  texture(int is_normalized = 0, hipTextureFilterMode filter = hipFilterModePoint,
          hipTextureAddressMode address = hipAddressModeClamp,
          hipChannelFormatDesc format = hipCreateChannelDesc<Texel>())
      : textureReference() {
    normalized = is_normalized;
    readMode = Mode;
    filterMode = filter;
    addressMode[0] = addressMode[1] = addressMode[2] = address;
    channelDesc = format;
  }
};
#endif
