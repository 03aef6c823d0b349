// Reductions over a tile or a coalesced group. Every member gets the result.
#pragma once

#include <cooperative_groups.h>

#ifdef __ANYHIP_KERNELS__
namespace cooperative_groups {

// `less` and `greater` give the lesser and the greater value, not a comparison.
#define ANYHIP_COMBINER(name, result)                                      \
  template <class Type> struct name {                                      \
    ANYHIP_DEVICE Type operator()(Type a, Type b) const { return result; } \
  };
ANYHIP_COMBINER(plus, a + b)
ANYHIP_COMBINER(less, b < a ? b : a)
ANYHIP_COMBINER(greater, a < b ? b : a)
ANYHIP_COMBINER(bit_and, a& b)
ANYHIP_COMBINER(bit_or, a | b)
ANYHIP_COMBINER(bit_xor, a ^ b)
#undef ANYHIP_COMBINER

template <unsigned Size, class Type, class Combine>
ANYHIP_DEVICE Type reduce(const thread_block_tile<Size>& tile, Type value, Combine combine) {
#pragma unroll
  for (unsigned flip = Size / 2; flip; flip /= 2) value = combine(value, tile.shfl_xor(value, flip));
  return value;
}

template <class Type, class Combine>
ANYHIP_DEVICE Type reduce(const coalesced_group& group, Type value, Combine combine) {
  return anyhip::reduce_lanes(group.get_mask(), value, combine);
}

}  // namespace cooperative_groups
#endif
