// The channel format of a C++ type, as HIP's or CUDA's struct.
#pragma once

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

enum ChannelKind { signed_channel, unsigned_channel, float_channel, no_channel };

template <class Format, class Channel>
Format channels(...) {
  return {0, 0, 0, 0, decltype(Format::f)(no_channel)};
}

template <class Format, class Channel, IfNumber<Channel> = 0>
Format channels(unsigned count) {
  const int bits = 8 * sizeof(Channel);
  if (bits > 32) return channels<Format, Channel>();
  const ChannelKind kind = IsSame<Channel, float>::value ? float_channel
                           : Channel(-1) < Channel(1)    ? signed_channel
                                                         : unsigned_channel;
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, decltype(Format::f)(kind)};
}

template <class Format, class Texel>
Format channel_format() {
  using Channel = typename ChannelOf<Texel>::type;
  return channels<Format, Channel>(unsigned(sizeof(Texel) / (sizeof(Channel))));
}

}  // namespace anyhip
