/* Texture references. */
#pragma once

#include <hip/channel_descriptor.h>

#ifdef __cplusplus
#ifdef __ANYHIP_KERNELS__
/* On the device, such a variable is only the handle that binding puts there. */
#define ANYHIP_TEXTURE_TYPE __attribute__((device_builtin_texture_type))
#else
#define ANYHIP_TEXTURE_TYPE
#endif

template <class Texel, int Shape = hipTextureType1D, hipTextureReadMode Mode = hipReadModeElementType>
struct ANYHIP_TEXTURE_TYPE texture : textureReference {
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

/* CUDA's dialect has no texture references to sample. */
#if defined(__ANYHIP_KERNELS__) && !defined(ANYHIP_CUDA_DIALECT)
#include <anyhip/sampling.h>

namespace anyhip {

template <class Channel, int Count>
struct TexelOf {
  using type = HIP_vector_type<Channel, Count>;
};
template <class Channel>
struct TexelOf<Channel, 0> {
  using type = Channel;
};

template <class Texel, int Shape, hipTextureReadMode Mode>
struct TextureReference<texture<Texel, Shape, Mode>> {
  using Stored = typename ChannelOf<Texel>::type;
  using Channel = typename Choose<Mode == hipReadModeNormalizedFloat, float, Stored>::type;
  using texel = typename TexelOf<Channel, IsSame<Texel, Stored>::value ? 0 : sizeof(Texel) / (sizeof(Stored))>::type;
  using gathered = HIP_vector_type<Channel, 4>;
};

}  // namespace anyhip
#endif

inline hipError_t hipBindTexture(size_t* offset, const textureReference& reference, const void* address,
                                 const hipChannelFormatDesc& format, size_t size = 0xFFFFFFFF) {
  return hipBindTexture(offset, &reference, address, &format, size);
}
inline hipError_t hipBindTexture(size_t* offset, const textureReference& reference, const void* address,
                                 size_t size = 0xFFFFFFFF) {
  return hipBindTexture(offset, reference, address, reference.channelDesc, size);
}

inline hipError_t hipBindTexture2D(size_t* offset, const textureReference& reference, const void* address,
                                   const hipChannelFormatDesc& format, size_t width, size_t height, size_t pitch) {
  return hipBindTexture2D(offset, &reference, address, &format, width, height, pitch);
}
inline hipError_t hipBindTexture2D(size_t* offset, const textureReference& reference, const void* address, size_t width,
                                   size_t height, size_t pitch) {
  return hipBindTexture2D(offset, reference, address, reference.channelDesc, width, height, pitch);
}

inline hipError_t hipBindTextureToArray(const textureReference& reference, hipArray_const_t array,
                                        const hipChannelFormatDesc& format) {
  return hipBindTextureToArray(&reference, array, &format);
}
inline hipError_t hipBindTextureToArray(const textureReference& reference, hipArray_const_t array) {
  hipChannelFormatDesc format;
  const hipError_t error = hipGetChannelDesc(&format, array);
  return error ? error : hipBindTextureToArray(reference, array, format);
}

inline hipError_t hipBindTextureToMipmappedArray(const textureReference& reference, hipMipmappedArray_const_t mipmap,
                                                 const hipChannelFormatDesc& format) {
  return hipBindTextureToMipmappedArray(&reference, mipmap, &format);
}
inline hipError_t hipBindTextureToMipmappedArray(const textureReference& reference, hipMipmappedArray_const_t mipmap) {
  return hipBindTextureToMipmappedArray(reference, mipmap, reference.channelDesc);
}

inline hipError_t hipUnbindTexture(const textureReference& reference) { return hipUnbindTexture(&reference); }
#endif
