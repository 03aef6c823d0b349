// The instructions of PTX that are too long to write out as IR. Only a kernel that has one links this.
#include <anyhip/intrinsics.h>
#include <anyhip/primitives.h>
#include <anyhip/sampling_primitives.h>

#define INSTRUCTION extern "C" __attribute__((device, always_inline))

#define DIRECTED(Real, bits, letter, fused, ptx, cuda)                                                        \
  INSTRUCTION Real __anyhip_ptx_add_f##bits##_##ptx(Real a, Real b) { return __##letter##add_##cuda(a, b); } \
  INSTRUCTION Real __anyhip_ptx_mul_f##bits##_##ptx(Real a, Real b) { return __##letter##mul_##cuda(a, b); } \
  INSTRUCTION Real __anyhip_ptx_div_f##bits##_##ptx(Real a, Real b) { return __##letter##div_##cuda(a, b); } \
  INSTRUCTION Real __anyhip_ptx_sqrt_f##bits##_##ptx(Real a) { return __##letter##sqrt_##cuda(a); }          \
  INSTRUCTION Real __anyhip_ptx_fma_f##bits##_##ptx(Real a, Real b, Real c) { return __##fused##_##cuda(a, b, c); }
#define IN_BOTH_SIZES(ptx, cuda) DIRECTED(float, 32, f, fmaf, ptx, cuda) DIRECTED(double, 64, d, fma, ptx, cuda)
IN_BOTH_SIZES(rz, rz)
IN_BOTH_SIZES(rm, rd)
IN_BOTH_SIZES(rp, ru)

extern "C" __ANYHIP_PURE unsigned __anyhip_thread_index();

// A block's barriers that have a count. One worker runs the block, and changes threads only where they wait.
struct barriers {
  struct {
    unsigned arrived, votes, waiting_warps;
  } each[16];
  unsigned votes_for[32];  // What each warp's last barrier gave.
  unsigned waiting_warps;
};

// Each word is read and written atomically, which tells the checker that the barrier orders memory.
ANYHIP_DEVICE unsigned get(unsigned& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }
ANYHIP_DEVICE unsigned add(unsigned& word, unsigned n) { return __atomic_add_fetch(&word, n, __ATOMIC_ACQ_REL); }
ANYHIP_DEVICE unsigned put(unsigned& word, unsigned n) { return __atomic_exchange_n(&word, n, __ATOMIC_ACQ_REL); }

INSTRUCTION void __anyhip_ptx_reset_barriers(barriers* all) {
  if (__anyhip_thread_index() == 0) *all = {};
  __anyhip_barrier();
}

// A warp arrives as a whole, and counts for 32 threads. Returns how many threads voted.
INSTRUCTION unsigned __anyhip_ptx_barrier(barriers* all, unsigned number, unsigned count, unsigned vote,
                                          unsigned waits) {
  if (number >= 16 || count % 32) __anyhip_trap();
  const unsigned warp = __anyhip_thread_index() / 32, own = waits << warp;
  __anyhip_warp_sync(~0u);
  const unsigned lanes = __anyhip_ballot(~0u, true), ayes = __builtin_popcount(__anyhip_ballot(~0u, vote));
  if (__anyhip_lane() == __builtin_ctz(lanes)) {
    auto& barrier = all->each[number];
    add(all->waiting_warps, own);
    add(barrier.waiting_warps, own);
    add(barrier.votes, ayes);
    if (add(barrier.arrived, 32) >= count) {
      const unsigned woken = put(barrier.waiting_warps, 0), votes = put(barrier.votes, 0);
      put(barrier.arrived, 0);
      for (unsigned rest = woken; rest; rest &= rest - 1) put(all->votes_for[__builtin_ctz(rest)], votes);
      add(all->waiting_warps, -woken);
    }
  }
  __anyhip_warp_sync(~0u);
  if (!waits) return 0;
  while (get(all->waiting_warps) & own) {
  }
  return get(all->votes_for[warp]);
}

// These give their words as one integer, which the translator can take apart.
ANYHIP_DEVICE unsigned __int128 joined(__anyhip_words words) {
  return words.x | (unsigned __int128)words.y << 32 | (unsigned __int128)words.z << 64 |
         (unsigned __int128)words.w << 96;
}

INSTRUCTION unsigned __int128 __anyhip_ptx_sample(unsigned long long texture, int shape, int lookup, int layer, float x,
                                                  float y, float z, float level, float dx_x, float dx_y, float dx_z,
                                                  float dy_x, float dy_y, float dy_z) {
  return joined(
      __anyhip_texture_sample(texture, shape, lookup, x, y, z, layer, level, dx_x, dx_y, dx_z, dy_x, dy_y, dy_z));
}

INSTRUCTION unsigned __int128 __anyhip_ptx_read_surface(unsigned long long surface, int shape, int bytes, int boundary,
                                                        int x, int y, int z) {
  return joined(__anyhip_surface_read(surface, shape, bytes, boundary, x, y, z));
}
