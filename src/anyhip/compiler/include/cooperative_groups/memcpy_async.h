// Copies shared out among a group. Each thread's part is done when it returns; wait() joins them.
#pragma once

#include <cooperative_groups.h>

#ifdef __ANYHIP_KERNELS__
namespace cooperative_groups {

template <class Group, class Type>
ANYHIP_DEVICE void memcpy_async(const Group& group, Type* to, size_t room, const Type* from, size_t count) {
  for (size_t i = group.thread_rank(); i < min(room, count); i += group.size()) to[i] = from[i];
}

template <class Group>
ANYHIP_DEVICE void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  memcpy_async(group, static_cast<char*>(to), bytes, static_cast<const char*>(from), bytes);
}

template <class Group>
ANYHIP_DEVICE void wait(const Group& group) {
  group.sync();
}
template <unsigned Pending, class Group>
ANYHIP_DEVICE void wait_prior(const Group& group) {
  group.sync();
}

}  // namespace cooperative_groups
#endif
