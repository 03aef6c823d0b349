// Copies shared out among a group. Each thread's part is done when it returns; wait() joins them.
#pragma once
#include <anyhip/hide_macros.h>

#include <cooperative_groups.h>

#ifdef __ANYHIP_KERNELS__
namespace cooperative_groups {

template <class Group, class Type>
ANYHIP_DEVICE void memcpy_async(const Group& group, Type* to, size_t room, const Type* from, size_t count) {
  for (size_t i = group.thread_rank(); i < min(room, count); i += group.size()) to[i] = from[i];
}

template <class Group>
ANYHIP_DEVICE void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  typedef unsigned __attribute__((may_alias)) Word;
  const size_t words = ((size_t)to | (size_t)from) % 4 ? 0 : bytes / 4, rest = bytes - 4 * words;
  for (size_t i = group.thread_rank(); i < words; i += group.size()) ((Word*)to)[i] = ((const Word*)from)[i];
  memcpy_async(group, static_cast<char*>(to) + 4 * words, rest, static_cast<const char*>(from) + 4 * words, rest);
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

#include <anyhip/restore_macros.h>
