// CCCL's header, and the intrinsics that CUDA 12's CUB has and CCCL 3 has dropped.
#pragma once

#include_next <cub/util_ptx.cuh>

CUB_NAMESPACE_BEGIN
#define ANYHIP_INTRINSIC _CCCL_DEVICE _CCCL_FORCEINLINE
ANYHIP_INTRINSIC unsigned LaneId() { return __anyhip_lane(); }
ANYHIP_INTRINSIC unsigned WarpId() { return RowMajorTid(blockDim.x, blockDim.y, blockDim.z) / 32; }
ANYHIP_INTRINSIC unsigned LaneMaskLt() { return (1u << LaneId()) - 1; }
ANYHIP_INTRINSIC unsigned LaneMaskLe() { return (2u << LaneId()) - 1; }
ANYHIP_INTRINSIC unsigned LaneMaskGt() { return ~LaneMaskLe(); }
ANYHIP_INTRINSIC unsigned LaneMaskGe() { return ~LaneMaskLt(); }
ANYHIP_INTRINSIC void CTA_SYNC() { __syncthreads(); }
ANYHIP_INTRINSIC int CTA_SYNC_AND(int predicate) { return __syncthreads_and(predicate); }
ANYHIP_INTRINSIC int CTA_SYNC_OR(int predicate) { return __syncthreads_or(predicate); }
ANYHIP_INTRINSIC void WARP_SYNC(unsigned mask) { __syncwarp(mask); }
ANYHIP_INTRINSIC int WARP_ANY(int predicate, unsigned mask) { return __any_sync(mask, predicate); }
ANYHIP_INTRINSIC int WARP_ALL(int predicate, unsigned mask) { return __all_sync(mask, predicate); }
ANYHIP_INTRINSIC int WARP_BALLOT(int predicate, unsigned mask) { return __ballot_sync(mask, predicate); }
ANYHIP_INTRINSIC unsigned SHFL_IDX_SYNC(unsigned word, int lane, unsigned mask) {
  return __shfl_sync(mask, word, lane);
}
ANYHIP_INTRINSIC void ThreadTrap() { __trap(); }
#undef ANYHIP_INTRINSIC
CUB_NAMESPACE_END
