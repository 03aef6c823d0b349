// The copies of <cuda_pipeline_primitives.h>, and a class for them.
#pragma once

#include <cuda_awbarrier.h>
#include <cuda_pipeline_primitives.h>

#ifdef __ANYHIP_KERNELS__
namespace nvcuda {
namespace experimental {

class pipeline {
 public:
  ANYHIP_DEVICE pipeline() {}
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;

  // Returns the batch's number.
  ANYHIP_DEVICE size_t commit() { return __pipeline_commit(), committed_++; }
  ANYHIP_DEVICE void wait(size_t batch) { __pipeline_wait_prior(batch < committed_ ? committed_ - 1 - batch : 0); }
  ANYHIP_DEVICE void commit_and_wait() { wait(commit()); }
  template <unsigned Batches>
  ANYHIP_DEVICE void wait_prior() {
    __pipeline_wait_prior(Batches);
  }
  ANYHIP_DEVICE void arrive_on(awbarrier& barrier) { __pipeline_arrive_on(&barrier.state_); }

 private:
  size_t committed_ = 0;
};

template <size_t Size, size_t Present>
ANYHIP_DEVICE void __copy_padded(void* to, const void* from) {
  static_assert(Present <= Size, "the source must fit in the destination");
  const bool is_aligned = ((uintptr_t(to) | uintptr_t(from)) & (Size - 1)) == 0;
  if ((Size == 4 || Size == 8 || Size == 16) && is_aligned && __isShared(to) && __isGlobal(from)) {
    __pipeline_memcpy_async(to, from, Size, Size - Present);
  } else {
    __builtin_memcpy(to, from, Present);
    __builtin_memset(static_cast<char*>(to) + Present, 0, Size - Present);
  }
}

template <class Type>
ANYHIP_DEVICE void memcpy_async(Type& to, const Type& from, pipeline&) {
  __copy_padded<sizeof to, sizeof from>(&to, &from);
}

template <class Type, size_t Room, size_t Count>
ANYHIP_DEVICE void memcpy_async(Type (*to)[Room], const Type (*from)[Count], pipeline&) {
  __copy_padded<sizeof *to, sizeof *from>(to, from);
}

}  // namespace experimental
}  // namespace nvcuda
#endif
