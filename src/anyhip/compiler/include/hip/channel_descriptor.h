/* The channel format of a C++ type. */
#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
#include <anyhip/traits.h>

namespace anyhip {

// A scalar has one channel; a vector has one for each element.
template <class Texel, class = void>
struct ChannelOf {
  using type = Texel;
};
template <class Texel>
struct ChannelOf<Texel, decltype(void(Texel().x))> {
  using type = decltype(Texel().x);
};

template <class Channel, IfNumber<Channel> = 0>
hipChannelFormatDesc channels(unsigned count) {
  const int bits = 8 * sizeof(Channel);
  if (bits > 32) return {0, 0, 0, 0, hipChannelFormatKindNone};
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0,
          IsSame<Channel, float>::value ? hipChannelFormatKindFloat
          : Channel(-1) < Channel(1)    ? hipChannelFormatKindSigned
                                        : hipChannelFormatKindUnsigned};
}

template <class Channel>
hipChannelFormatDesc channels(...) {
  return {0, 0, 0, 0, hipChannelFormatKindNone};
}

}  // namespace anyhip

template <class Texel>
hipChannelFormatDesc hipCreateChannelDesc() {
  using Channel = typename anyhip::ChannelOf<Texel>::type;
  return anyhip::channels<Channel>(unsigned(sizeof(Texel) / (sizeof(Channel))));
}

inline hipChannelFormatDesc hipCreateChannelDescHalf() { return {16, 0, 0, 0, hipChannelFormatKindFloat}; }
inline hipChannelFormatDesc hipCreateChannelDescHalf1() { return hipCreateChannelDescHalf(); }
inline hipChannelFormatDesc hipCreateChannelDescHalf2() { return {16, 16, 0, 0, hipChannelFormatKindFloat}; }
inline hipChannelFormatDesc hipCreateChannelDescHalf4() { return {16, 16, 16, 16, hipChannelFormatKindFloat}; }
#endif

#ifndef ANYHIP_CUDA_DIALECT
#include <hip/hip_texture_types.h>
#endif
