// Cooperative groups: the grid, the block, tiles of it, and other sets of lanes within a warp.
#pragma once
#include <anyhip/hide_macros.h>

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
  struct arrival_token {};
  static ANYHIP_DEVICE arrival_token barrier_arrive() { return {}; }
  static ANYHIP_DEVICE void barrier_wait(arrival_token&&) { sync(); }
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
  using arrival_token = unsigned;
  static ANYHIP_DEVICE arrival_token barrier_arrive() { return 0; }
  static ANYHIP_DEVICE void barrier_wait(arrival_token&&) { sync(); }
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

namespace detail {

// A tile within a warp.
template <unsigned Size, bool IsWide = (Size > __ANYHIP_WARP_SIZE__)>
class Tile : public Lanes<Tile<Size>> {
  static ANYHIP_DEVICE unsigned first() { return __lane_id() & ~(Size - 1); }

 public:
  template <class Parent>
  ANYHIP_DEVICE explicit Tile(const Parent& parent, int)
      : Lanes<Tile>(anyhip::all_lanes >> (__ANYHIP_WARP_SIZE__ - Size) << first(), parent.thread_rank() / Size,
                    (parent.size() + Size - 1) / Size) {}

  static ANYHIP_DEVICE constexpr unsigned size() { return Size; }
  static ANYHIP_DEVICE constexpr unsigned num_threads() { return Size; }
  static ANYHIP_DEVICE unsigned thread_rank() { return __lane_id() & (Size - 1); }

  static ANYHIP_DEVICE unsigned lane_of(unsigned rank) { return first() + rank; }
  static ANYHIP_DEVICE anyhip::Lanes ranks_of(anyhip::Lanes lanes) {
    return lanes >> first() & anyhip::all_lanes >> (__ANYHIP_WARP_SIZE__ - Size);
  }
};

// A tile of several warps, which meet in shared memory. Only CUDA has these.
template <unsigned Size>
class Tile<Size, true> {
#ifdef ANYHIP_CUDA_DIALECT
  static_assert(Size <= 1024, "a tile can be no larger than a block");
#else
  static_assert(!Size, "a tile can be no wider than a warp; -mwavefrontsize64 gives 64 lanes");
#endif

 public:
  static constexpr unsigned warps = Size / __ANYHIP_WARP_SIZE__;

  template <class Parent>
  ANYHIP_DEVICE explicit Tile(const Parent& parent, int)
      : meta_rank_(parent.thread_rank() / Size), meta_size_((parent.size() + Size - 1) / Size) {
    if (__is_base_of(Tile, Parent)) return;
    parent.sync();  // An earlier tile of this size may still be waiting.
    if (thread_rank() == 0) __atomic_store_n(&arrivals(), 0, __ATOMIC_RELAXED);
    parent.sync();
  }

  static ANYHIP_DEVICE constexpr unsigned size() { return Size; }
  static ANYHIP_DEVICE constexpr unsigned num_threads() { return Size; }
  static ANYHIP_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  static ANYHIP_DEVICE unsigned warp_rank() { return thread_rank() / __ANYHIP_WARP_SIZE__; }
  ANYHIP_DEVICE unsigned meta_group_rank() const { return meta_rank_; }
  ANYHIP_DEVICE unsigned meta_group_size() const { return meta_size_; }

  static ANYHIP_DEVICE void sync() {
    __syncwarp();
    __threadfence_block();
    const unsigned before = __lane_id() ? 0 : __atomic_fetch_add(&arrivals(), 1, __ATOMIC_RELAXED);
    const unsigned all = (anyhip::shuffle(anyhip::all_lanes, before, 0) / warps + 1) * warps;
    while (int(__atomic_load_n(&arrivals(), __ATOMIC_RELAXED) - all) < 0) continue;
    __threadfence_block();
    __syncwarp();
  }

  // Takes the value of one lane of each warp, and combines those from warp `first` to `last`.
  template <class Type, class Combine>
  static ANYHIP_DEVICE Type across_warps(Type value, unsigned lane, unsigned first, unsigned last, Combine combine) {
    struct Bytes {
      alignas(Type) char bytes[sizeof(Type)];
    };
    static __shared__ Bytes all[1024 / Size][warps];
    Bytes* given = all[thread_block::thread_rank() / Size];
    if (__lane_id() == lane) given[warp_rank()] = __builtin_bit_cast(Bytes, value);
    sync();
    value = __builtin_bit_cast(Type, given[first]);
    for (unsigned warp = first + 1; warp <= last; ++warp) value = combine(value, __builtin_bit_cast(Type, given[warp]));
    sync();
    return value;
  }

  template <class Type>
  static ANYHIP_DEVICE Type shfl(Type value, unsigned rank) {
    const unsigned warp = rank % Size / __ANYHIP_WARP_SIZE__;
    return across_warps(value, rank % __ANYHIP_WARP_SIZE__, warp, warp, [](Type only, Type) { return only; });
  }
  static ANYHIP_DEVICE int any(int predicate) {
    return across_warps(__any_sync(anyhip::all_lanes, predicate), 0, 0, warps - 1, [](int a, int b) { return a | b; });
  }
  static ANYHIP_DEVICE int all(int predicate) { return !any(!predicate); }

 private:
  // How often its warps have come to `sync`, all together.
  static ANYHIP_DEVICE unsigned& arrivals() {
    static __shared__ unsigned counts[1024 / Size];
    return counts[thread_block::thread_rank() / Size];
  }

  unsigned meta_rank_, meta_size_;
};

}  // namespace detail

// A tile's type may name its parent's; it converts to the one that does not.
template <unsigned Size, class Parent = void>
class thread_block_tile;

template <unsigned Size>
class thread_block_tile<Size, void> : public detail::Tile<Size> {
  static_assert(Size != 0 && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");

 public:
  using detail::Tile<Size>::Tile;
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

// Tiles of several warps bring their own memory.
template <unsigned MaxBlockSize = 1024>
struct block_tile_memory {};
template <unsigned MaxBlockSize>
ANYHIP_DEVICE thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) {
  return {};
}

ANYHIP_DEVICE coalesced_group coalesced_threads() { return {anyhip::Lanes(__activemask()), 0, 1}; }

template <unsigned Size, class Parent>
ANYHIP_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

ANYHIP_DEVICE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

// `size` is a power of two, at most the warp's.
__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  // A block's last warp may lack some lanes, and its last tile then does too.
  const unsigned lanes = thread_block::size() - (thread_block::thread_rank() - __lane_id());
  const anyhip::Lanes mask =
      lanes > anyhip::last_lane ? parent.mask_ : parent.mask_ & ((anyhip::Lanes{1} << lanes) - 1);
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

template <class Group, class Function, class... Arguments>
ANYHIP_DEVICE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
ANYHIP_DEVICE auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments)
    -> decltype(group.shfl(function(static_cast<Arguments&&>(arguments)...), 0)) {
  decltype(group.shfl(function(static_cast<Arguments&&>(arguments)...), 0)) result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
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

#include <anyhip/restore_macros.h>
