/* The channel format of a C++ type. */
#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
#include <anyhip/channels.h>

template <class Texel>
hipChannelFormatDesc hipCreateChannelDesc() {
  return anyhip::channel_format<hipChannelFormatDesc, Texel>();
}

inline hipChannelFormatDesc hipCreateChannelDescHalf() { return {16, 0, 0, 0, hipChannelFormatKindFloat}; }
inline hipChannelFormatDesc hipCreateChannelDescHalf1() { return hipCreateChannelDescHalf(); }
inline hipChannelFormatDesc hipCreateChannelDescHalf2() { return {16, 16, 0, 0, hipChannelFormatKindFloat}; }
inline hipChannelFormatDesc hipCreateChannelDescHalf4() { return {16, 16, 16, 16, hipChannelFormatKindFloat}; }
#endif

#ifndef ANYHIP_CUDA_DIALECT
#include <hip/hip_texture_types.h>
#endif
