// The barrier of <cuda_awbarrier_primitives.h> as a class.
#pragma once

#include <cuda_awbarrier_primitives.h>

#ifdef __ANYHIP_KERNELS__
namespace nvcuda {
namespace experimental {

class awbarrier {
 public:
  class arrival_token {
   public:
    ANYHIP_DEVICE uint32_t pending_count() const { return __mbarrier_token_pending_count(token_); }

   private:
    friend awbarrier;
    __mbarrier_token_t token_;
  };

  awbarrier() = default;
  awbarrier(const awbarrier&) = delete;
  awbarrier& operator=(const awbarrier&) = delete;

  ANYHIP_DEVICE arrival_token arrive() { return wrap(__mbarrier_arrive(&state_)); }
  ANYHIP_DEVICE arrival_token arrive_and_drop() { return wrap(__mbarrier_arrive_and_drop(&state_)); }
  ANYHIP_DEVICE void arrive_and_wait() { wait(arrive()); }
  ANYHIP_DEVICE void wait(arrival_token token) {
    while (!try_wait(token, 0)) {
    }
  }
  ANYHIP_DEVICE bool try_wait(arrival_token token, uint32_t nanoseconds) {
    return __mbarrier_try_wait(&state_, token.token_, nanoseconds);
  }
  ANYHIP_DEVICE bool try_wait_parity(bool parity, uint32_t nanoseconds) {
    return __mbarrier_try_wait_parity(&state_, parity, nanoseconds);
  }
  ANYHIP_DEVICE bool timed_wait(arrival_token token, uint32_t cycles) {
    return within(cycles, [&] { return try_wait(token, 0); });
  }
  ANYHIP_DEVICE bool timed_wait_parity(bool parity, uint32_t cycles) {
    return within(cycles, [&] { return try_wait_parity(parity, 0); });
  }
  static ANYHIP_ANYWHERE constexpr uint32_t max() { return (1u << 20) - 1; }

 private:
  friend class pipeline;
  friend __device__ void init(awbarrier*, uint32_t), inval(awbarrier*);

  static ANYHIP_DEVICE arrival_token wrap(__mbarrier_token_t bits) {
    arrival_token token;
    token.token_ = bits;
    return token;
  }
  template <class Test>
  static ANYHIP_DEVICE bool within(uint32_t cycles, Test is_over) {
    for (const long long end = clock64() + cycles; !is_over();)
      if (clock64() >= end) return false;
    return true;
  }

  __mbarrier_t state_;
};

ANYHIP_DEVICE void init(awbarrier* barrier, uint32_t expected) { __mbarrier_init(&barrier->state_, expected); }
ANYHIP_DEVICE void inval(awbarrier* barrier) { __mbarrier_inval(&barrier->state_); }

}  // namespace experimental
}  // namespace nvcuda
#endif
