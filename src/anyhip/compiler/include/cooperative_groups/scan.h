// Prefix sums, or any other running combination, over a tile or a coalesced group.
#pragma once
#include <anyhip/hide_macros.h>

#include <cooperative_groups/reduce.h>

#ifdef __ANYHIP_KERNELS__
namespace cooperative_groups {
namespace detail {

// The combination up to a member, and that up to the one before it, which the first lacks.
template <class Type>
struct Prefixes {
  Type inclusive, exclusive;
};

template <class Members, class Type, class Combine>
ANYHIP_DEVICE Prefixes<Type> scan(const Lanes<Members>& lanes, Type value, Combine combine) {
  const Members& group = static_cast<const Members&>(lanes);
  for (unsigned by = 1; by < group.size(); by *= 2) {
    const Type earlier = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = combine(earlier, value);
  }
  return {value, group.shfl_up(value, 1)};
}

template <unsigned Size, class Type, class Combine>
ANYHIP_DEVICE Prefixes<Type> scan(const Tile<Size, true>& tile, Type value, Combine combine) {
  const Prefixes<Type> own = scan(tiled_partition<__ANYHIP_WARP_SIZE__>(tile), value, combine);
  const unsigned warp = tile.warp_rank();
  const Type earlier = tile.across_warps(own.inclusive, anyhip::last_lane, 0, warp ? warp - 1 : 0, combine);
  if (!warp) return own;
  return {Type(combine(earlier, own.inclusive)), __lane_id() ? Type(combine(earlier, own.exclusive)) : earlier};
}

// Starts from the atomic's value, and leaves the whole combination in it.
template <class Group, class Atomic, class Type, class Combine>
ANYHIP_DEVICE Prefixes<Type> scan_from(const Group& group, Atomic& target, Type value, Combine combine) {
  const Prefixes<Type> own = scan(group, value, combine);
  const unsigned last = group.size() - 1;
  if (group.thread_rank() == last) value = update(target, own.inclusive, combine);
  const Type old = group.shfl(value, last);
  return {Type(combine(old, own.inclusive)), group.thread_rank() ? Type(combine(old, own.exclusive)) : old};
}

}  // namespace detail

template <class Group, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type inclusive_scan(const Group& group, Type value, Combine combine = {}) {
  return detail::scan(group, value, combine).inclusive;
}

// The first member gets Type{}.
template <class Group, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type exclusive_scan(const Group& group, Type value, Combine combine = {}) {
  const Type earlier = detail::scan(group, value, combine).exclusive;
  return group.thread_rank() ? earlier : Type{};
}

template <class Group, class Atomic, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type inclusive_scan_update(const Group& group, Atomic&& target, Type value, Combine combine = {}) {
  return detail::scan_from(group, target, value, combine).inclusive;
}

template <class Group, class Atomic, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type exclusive_scan_update(const Group& group, Atomic&& target, Type value, Combine combine = {}) {
  return detail::scan_from(group, target, value, combine).exclusive;
}

}  // namespace cooperative_groups
#endif

#include <anyhip/restore_macros.h>
