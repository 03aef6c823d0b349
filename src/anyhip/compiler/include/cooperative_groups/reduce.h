// Reductions over a tile or a coalesced group. Every member gets the result.
#pragma once
#include <anyhip/hide_macros.h>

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
ANYHIP_DEVICE Type reduce(const detail::Tile<Size, false>& tile, Type value, Combine combine) {
#pragma unroll
  for (unsigned flip = Size / 2; flip; flip /= 2) value = combine(value, tile.shfl_xor(value, flip));
  return value;
}

template <unsigned Size, class Type, class Combine>
ANYHIP_DEVICE Type reduce(const detail::Tile<Size, true>& tile, Type value, Combine combine) {
  value = reduce(tiled_partition<__ANYHIP_WARP_SIZE__>(tile), value, combine);
  return tile.across_warps(value, 0, 0, tile.warps - 1, combine);
}

template <class Type, class Combine>
ANYHIP_DEVICE Type reduce(const coalesced_group& group, Type value, Combine combine) {
  return anyhip::reduce_lanes(group.get_mask(), value, combine);
}

namespace detail {

// `Atomic` is libcu++'s `atomic` or `atomic_ref`. These give the value that it had.
template <class Atomic, class Type, class Combine>
ANYHIP_DEVICE auto update(Atomic& target, Type value, Combine combine) -> decltype(target.load()) {
  auto old = target.load();
  while (!target.compare_exchange_weak(old, combine(old, value))) continue;
  return old;
}
template <class Atomic, class Type, class Summed>
ANYHIP_DEVICE auto update(Atomic& target, Type value, plus<Summed>) -> decltype(target.fetch_add(value)) {
  return target.fetch_add(value);
}

template <class Atomic, class Type>
ANYHIP_DEVICE auto store(Atomic& target, Type value) -> decltype(target.store(value)) {
  target.store(value);
}
template <class Stored, class Type>
ANYHIP_DEVICE void store(Stored* target, Type value) {
  *target = value;
}

}  // namespace detail

template <class Group, class Atomic, class Type, class Combine>
ANYHIP_DEVICE void reduce_update_async(const Group& group, Atomic&& target, Type value, Combine combine) {
  value = reduce(group, value, combine);
  if (group.thread_rank() == 0) detail::update(target, value, combine);
}

template <class Group, class Target, class Type, class Combine>
ANYHIP_DEVICE void reduce_store_async(const Group& group, Target&& target, Type value, Combine combine) {
  value = reduce(group, value, combine);
  if (group.thread_rank() == 0) detail::store(target, value);
}

}  // namespace cooperative_groups
#endif

#include <anyhip/restore_macros.h>
