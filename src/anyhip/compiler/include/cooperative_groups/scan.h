// Prefix sums, or any other running combination, over a tile or a coalesced group.
#pragma once

#include <cooperative_groups/reduce.h>

#ifdef __ANYHIP_KERNELS__
namespace cooperative_groups {

template <class Group, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type inclusive_scan(const Group& group, Type value, Combine combine = {}) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    const Type earlier = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = combine(earlier, value);
  }
  return value;
}

// The first member gets Type{}.
template <class Group, class Type, class Combine = plus<Type>>
ANYHIP_DEVICE Type exclusive_scan(const Group& group, Type value, Combine combine = {}) {
  const Type earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : Type{};
}

}  // namespace cooperative_groups
#endif
