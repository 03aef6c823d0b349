// Cooperative groups: the grid, the block, and tiles and other sets of lanes within a warp.
#pragma once

#include <anyhip/language.h>

#ifdef __ANYHIP_KERNELS__
#include <anyhip/multi_grid.h>

namespace cooperative_groups {

// Any group. The classes below hide these methods with ones that need not ask which kind it is.
class thread_group {
 public:
  ANYHIP_DEVICE void sync() const;
  ANYHIP_DEVICE unsigned size() const;
  ANYHIP_DEVICE unsigned thread_rank() const;
  ANYHIP_DEVICE unsigned num_threads() const { return size(); }
  ANYHIP_DEVICE bool is_valid() const { return kind_ > Kind::grids || __anyhip_cooperative(); }

 protected:
  enum class Kind : unsigned { grid, grids, block, lanes };
  ANYHIP_DEVICE thread_group(Kind kind, anyhip::Lanes mask = anyhip::all_lanes) : kind_(kind), mask_(mask) {}

  friend __device__ inline class coalesced_group tiled_partition(const thread_group&, unsigned);

  Kind kind_;
  anyhip::Lanes mask_;  // the members among this warp's lanes
};

class thread_block : public thread_group {
 public:
  ANYHIP_DEVICE thread_block() : thread_group(Kind::block) {}
  static ANYHIP_DEVICE void sync() { __syncthreads(); }
  static ANYHIP_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static ANYHIP_DEVICE unsigned num_threads() { return size(); }
  static ANYHIP_DEVICE unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static ANYHIP_DEVICE dim3 group_index() { return blockIdx; }
  static ANYHIP_DEVICE dim3 thread_index() { return threadIdx; }
  static ANYHIP_DEVICE dim3 group_dim() { return blockDim; }
  static ANYHIP_DEVICE dim3 dim_threads() { return blockDim; }
};

class grid_group : public thread_group {
 public:
#ifdef ANYHIP_CUDA_DIALECT
  using Count = unsigned long long;
#else
  using Count = unsigned;
#endif

  ANYHIP_DEVICE grid_group() : thread_group(Kind::grid) {}
  // Only in a cooperative launch.
  static ANYHIP_DEVICE void sync() { __anyhip_grid_sync(); }
  static ANYHIP_DEVICE Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static ANYHIP_DEVICE Count block_rank() {
    return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static ANYHIP_DEVICE Count size() { return num_blocks() * thread_block::size(); }
  static ANYHIP_DEVICE Count num_threads() { return size(); }
  static ANYHIP_DEVICE Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static ANYHIP_DEVICE dim3 block_index() { return blockIdx; }
  static ANYHIP_DEVICE dim3 group_dim() { return gridDim; }
  static ANYHIP_DEVICE dim3 dim_blocks() { return gridDim; }
};

// The grids of a cooperative launch on several devices. In any other launch, the one grid.
class multi_grid_group : public thread_group {
 public:
  ANYHIP_DEVICE multi_grid_group() : thread_group(Kind::grids) {}
  static ANYHIP_DEVICE unsigned num_grids() { return anyhip::multi_grid().grids ? anyhip::multi_grid().grids : 1; }
  static ANYHIP_DEVICE unsigned grid_rank() { return anyhip::multi_grid().rank; }
  static ANYHIP_DEVICE auto size() -> grid_group::Count {
    return anyhip::multi_grid().other_threads + grid_group::size();
  }
  static ANYHIP_DEVICE auto num_threads() -> grid_group::Count { return size(); }
  static ANYHIP_DEVICE auto thread_rank() -> grid_group::Count {
    return anyhip::multi_grid().threads_before + grid_group::thread_rank();
  }
  static ANYHIP_DEVICE void sync() {
    __threadfence_system();
    grid_group::sync();
    if (num_grids() > 1 && grid_group::thread_rank() == 0) anyhip::multi_grid().meet();
    grid_group::sync();
  }
};

namespace detail {

// The lane of this rank among `lanes`, or the warp's size if there are too few.
ANYHIP_DEVICE unsigned nth_lane(anyhip::Lanes lanes, unsigned rank) {
  for (; lanes && rank; --rank) lanes &= lanes - 1;
  return lanes ? anyhip::first_lane(lanes) : __ANYHIP_WARP_SIZE__;
}

// Some lanes of one warp, ranked in lane order. Group says how ranks and lanes correspond.
template <class Group>
class Lanes : public thread_group {
 public:
  ANYHIP_DEVICE Lanes(anyhip::Lanes mask, unsigned meta_rank, unsigned meta_size)
      : thread_group(Kind::lanes, mask), meta_rank_(meta_rank), meta_size_(meta_size) {}

  ANYHIP_DEVICE anyhip::Lanes get_mask() const { return mask_; }
  ANYHIP_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  ANYHIP_DEVICE unsigned meta_group_size() const { return meta_size_; }
  ANYHIP_DEVICE void sync() const { __syncwarp(mask_); }

  ANYHIP_DEVICE int any(int predicate) const { return __any_sync(mask_, predicate); }
  ANYHIP_DEVICE int all(int predicate) const { return __all_sync(mask_, predicate); }
  ANYHIP_DEVICE anyhip::LaneMask ballot(int predicate) const {
    return self().ranks_of(__ballot_sync(mask_, predicate));
  }
  template <class Type>
  ANYHIP_DEVICE anyhip::LaneMask match_any(Type value) const {
    return self().ranks_of(__match_any_sync(mask_, value));
  }
  template <class Type>
  ANYHIP_DEVICE anyhip::LaneMask match_all(Type value, int& all) const {
    return self().ranks_of(__match_all_sync(mask_, value, &all));
  }

  template <class Type>
  ANYHIP_DEVICE Type shfl(Type value, unsigned rank) const {
    return anyhip::shuffle(mask_, value, self().lane_of(rank % self().size()));
  }
  template <class Type>
  ANYHIP_DEVICE Type shfl_up(Type value, unsigned by) const {
    return read(value, self().thread_rank() - by);
  }
  template <class Type>
  ANYHIP_DEVICE Type shfl_down(Type value, unsigned by) const {
    return read(value, self().thread_rank() + by);
  }
  template <class Type>
  ANYHIP_DEVICE Type shfl_xor(Type value, unsigned flip) const {
    return read(value, self().thread_rank() ^ flip);
  }

 private:
  ANYHIP_DEVICE const Group& self() const { return static_cast<const Group&>(*this); }

  // A thread whose source is outside the group keeps its own value.
  template <class Type>
  ANYHIP_DEVICE Type read(Type value, unsigned rank) const {
    return anyhip::shuffle(mask_, value, rank < self().size() ? self().lane_of(rank) : __lane_id());
  }

  unsigned meta_rank_, meta_size_;
};

}  // namespace detail

class coalesced_group : public detail::Lanes<coalesced_group> {
 public:
  using Lanes::Lanes;
  ANYHIP_DEVICE unsigned size() const { return anyhip::count_lanes(mask_); }
  ANYHIP_DEVICE unsigned thread_rank() const { return anyhip::count_lanes(mask_ & anyhip::lanes_below()); }

  ANYHIP_DEVICE unsigned lane_of(unsigned rank) const { return detail::nth_lane(mask_, rank); }
  ANYHIP_DEVICE anyhip::Lanes ranks_of(anyhip::Lanes lanes) const {
    anyhip::Lanes ranks = 0;
    for (lanes &= mask_; lanes; lanes &= lanes - 1)
      ranks |= anyhip::Lanes{1} << anyhip::count_lanes(mask_ & (lanes - 1) & ~lanes);
    return ranks;
  }
};

// A tile's type may name its parent's; it converts to the one that does not.
template <unsigned Size, class Parent = void>
class thread_block_tile;

template <unsigned Size>
class thread_block_tile<Size, void> : public detail::Lanes<thread_block_tile<Size>> {
  static_assert(Size <= __ANYHIP_WARP_SIZE__, "a tile can be no wider than a warp; -mwavefrontsize64 gives 64 lanes");
  static_assert(Size != 0 && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");

  static ANYHIP_DEVICE unsigned first() { return __lane_id() & ~(Size - 1); }

 public:
  template <class Parent>
  ANYHIP_DEVICE explicit thread_block_tile(const Parent& parent, int)
      : detail::Lanes<thread_block_tile>(anyhip::all_lanes >> (__ANYHIP_WARP_SIZE__ - Size) << first(),
                                         parent.thread_rank() / Size, (parent.size() + Size - 1) / Size) {}

  static ANYHIP_DEVICE constexpr unsigned size() { return Size; }
  static ANYHIP_DEVICE constexpr unsigned num_threads() { return Size; }
  static ANYHIP_DEVICE unsigned thread_rank() { return __lane_id() & (Size - 1); }

  static ANYHIP_DEVICE unsigned lane_of(unsigned rank) { return first() + rank; }
  static ANYHIP_DEVICE anyhip::Lanes ranks_of(anyhip::Lanes lanes) {
    return lanes >> first() & anyhip::all_lanes >> (__ANYHIP_WARP_SIZE__ - Size);
  }
};

template <unsigned Size, class Parent>
class thread_block_tile : public thread_block_tile<Size> {
 public:
  ANYHIP_DEVICE explicit thread_block_tile(const Parent& parent) : thread_block_tile<Size>(parent, 0) {}
};

ANYHIP_DEVICE void thread_group::sync() const {
  if (kind_ == Kind::lanes) return __syncwarp(mask_);
  if (kind_ == Kind::block) return thread_block::sync();
  kind_ == Kind::grid ? grid_group::sync() : multi_grid_group::sync();
}
ANYHIP_DEVICE unsigned thread_group::size() const {
  return kind_ == Kind::lanes   ? anyhip::count_lanes(mask_)
         : kind_ == Kind::block ? thread_block::size()
         : kind_ == Kind::grid  ? grid_group::size()
                                : multi_grid_group::size();
}
ANYHIP_DEVICE unsigned thread_group::thread_rank() const {
  return kind_ == Kind::lanes   ? anyhip::count_lanes(mask_ & anyhip::lanes_below())
         : kind_ == Kind::block ? thread_block::thread_rank()
         : kind_ == Kind::grid  ? grid_group::thread_rank()
                                : multi_grid_group::thread_rank();
}

ANYHIP_DEVICE multi_grid_group this_multi_grid() { return {}; }
ANYHIP_DEVICE grid_group this_grid() { return {}; }
ANYHIP_DEVICE thread_block this_thread_block() { return {}; }
ANYHIP_DEVICE coalesced_group coalesced_threads() { return {anyhip::Lanes(__activemask()), 0, 1}; }

template <unsigned Size, class Parent>
ANYHIP_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

ANYHIP_DEVICE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

// `size` is a power of two, at most the warp's.
__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  const anyhip::Lanes mask = parent.mask_;
  const unsigned tile = parent.thread_rank() / size;
  const unsigned first = anyhip::count_lanes(mask & anyhip::lanes_below()) / size * size;
  // The parent's lanes whose rank within this warp is at least `rank`.
  const auto from = [=](unsigned rank) {
    const unsigned lane = mask == anyhip::all_lanes ? rank : detail::nth_lane(mask, rank);
    return lane <= anyhip::last_lane ? mask >> lane << lane : 0;
  };
  return {from(first) & ~from(first + size), tile, (parent.size() + size - 1) / size};
}

template <class Parent, class Label>
ANYHIP_DEVICE coalesced_group labeled_partition(const Parent& parent, Label label) {
  const anyhip::Lanes mask = __match_any_sync(parent.get_mask(), label);
  const anyhip::Lanes leaders = __ballot_sync(parent.get_mask(), (mask & anyhip::lanes_below()) == 0);
  return {mask, anyhip::count_lanes(leaders & (mask - 1) & ~mask), anyhip::count_lanes(leaders)};
}

template <class Parent>
ANYHIP_DEVICE coalesced_group binary_partition(const Parent& parent, bool side) {
  const anyhip::Lanes chosen = __ballot_sync(parent.get_mask(), side);
  return {side ? chosen : parent.get_mask() & ~chosen, side, 2};
}

template <class Group>
ANYHIP_DEVICE void sync(const Group& group) {
  group.sync();
}
template <class Group>
ANYHIP_DEVICE void synchronize(const Group& group) {
  group.sync();
}
template <class Group>
ANYHIP_DEVICE bool is_valid(const Group& group) {
  return group.is_valid();
}
template <class Group>
ANYHIP_DEVICE auto group_size(const Group& group) -> decltype(group.size()) {
  return group.size();
}
template <class Group>
ANYHIP_DEVICE auto thread_rank(const Group& group) -> decltype(group.size()) {
  return group.thread_rank();
}

}  // namespace cooperative_groups
#endif
