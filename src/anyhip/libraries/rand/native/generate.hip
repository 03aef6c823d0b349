// The kernels of the host API, for the generator that ENGINE names. Results are in cuRAND's order.
#include <anyhip/random/distributions.h>

using namespace anyhip::random;
using Engine = ENGINE;

// kernels.py has the same.
struct Job {
  void* output;
  Wide count;
  Wide position;  // In the generator's order of draws.
  Wide* moved;    // If not null, how far Sobol's position has moved since, which graphs need.
  void* memory;   // The lanes' states, or the directions and the constant of each dimension.
  Wide seed;
  double mean, deviation;
  unsigned lanes;  // How many subsequences take turns. For Sobol, how many dimensions there are.
  unsigned is_captured;
};

// A distribution's `draw` makes `width` values from a pseudorandom generator, and its `at` makes
// one from a quasirandom point.

template <class Value>
struct Integers {
  static constexpr int width = 1;
  template <class Source>
  static __device__ void draw(const Job&, Source& source, Value* values) {
    *values = Value(source.next());
  }
  template <class Word>
  static __device__ Value at(const Job&, Word point) {
    return Value(Wide(point) << (64 - 8 * sizeof(Word)) >> (64 - 8 * sizeof(Value)));
  }
};

template <class Value>
struct Uniform {
  static constexpr int width = 1;
  template <class Source>
  static __device__ void draw(const Job&, Source& source, Value* values) {
    *values = sizeof(Value) == 4 ? uniform(source, 0.f) : fine_uniform(source);
  }
  template <class Word>
  static __device__ Value at(const Job&, Word point) {
    return sizeof(Value) == 4 ? to_float(point) : to_double(point);
  }
};

template <class Value, bool exponentiates = false>
struct Normal {
  static constexpr int width = 2;
  static __device__ Value scaled(const Job& job, Value x) {
    const Value mean = job.mean, deviation = job.deviation;
    return exponentiates ? log_normal(x, mean, deviation) : mean + deviation * x;
  }
  template <class Source>
  static __device__ void draw(const Job& job, Source& source, Value* values) {
    const auto pair = normal_pair(source, Value());
    values[0] = scaled(job, pair.x), values[1] = scaled(job, pair.y);
  }
  template <class Word>
  static __device__ Value at(const Job& job, Word point) {
    return scaled(job, sizeof(Value) == 4 ? normal_float_at(point) : normal_double_at(point));
  }
};

template <class Value>
struct LogNormal : Normal<Value, true> {};

template <class Value>
struct Poisson {
  static constexpr int width = 1;
  template <class Source>
  static __device__ void draw(const Job& job, Source& source, Value* values) {
    *values = at(job, source.next());
  }
  template <class Word>
  static __device__ Value at(const Job& job, Word point) {
    return poisson_at(point, job.mean);
  }
};

__device__ Wide thread() { return blockIdx.x * Wide(blockDim.x) + threadIdx.x; }

// Lanes take turns to draw. A thread does all the turns of one.
template <class Distribution, class Value, class Source>
__device__ void fill(const Job& job, Source* states) {
  constexpr int width = Distribution::width;
  if (thread() >= job.lanes || thread() * width >= job.count) return;
  Source& state = states[(unsigned(job.position % job.lanes) + unsigned(thread())) % job.lanes];
  Source source = state;
  for (Wide index = thread() * width; index < job.count; index += job.lanes * width) {
    Value values[width];
    Distribution::draw(job, source, values);
    for (int i = 0; i < width; i++) {
      if (index + i < job.count) static_cast<Value*>(job.output)[index + i] = values[i];
    }
  }
  state = source;
}

// A turn is four values, and the position counts values. A lane's state is only its counter, which
// stays where it is until all of the turn has been given.
template <class Distribution, class Value>
__device__ void fill(const Job& job, Philox*) {
  const Wide skipped = job.position % 4, end = skipped + job.count;
  if (thread() >= job.lanes || thread() * 4 >= end) return;
  const unsigned lane = (unsigned(job.position / 4 % job.lanes) + unsigned(thread())) % job.lanes;
  Wide counter = static_cast<Wide*>(job.memory)[lane];
  for (Wide index = thread() * 4; index < end; index += job.lanes * 4) {
    Philox source;
    source.start(job.seed, lane, counter * 4);
    Value values[4];
#pragma unroll
    for (int i = 0; i < 4; i += Distribution::width) Distribution::draw(job, source, values + i);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const Wide place = index + i - skipped;
      if (place < job.count) static_cast<Value*>(job.output)[place] = values[i];
    }
    if (index + 4 <= end || job.is_captured) counter += sizeof(Value) == 8 ? 2 : 1;
  }
  static_cast<Wide*>(job.memory)[lane] = counter;
}

// A dimension's values are together, and a row of blocks does them.
template <class Distribution, class Value, class Word>
__device__ void fill(const Job& job, Sobol<Word>*) {
  constexpr int bits = 8 * sizeof(Word);
  const Wide points = job.count / job.lanes;
  if (thread() >= points) return;
  const Word* directions = static_cast<Word*>(job.memory) + blockIdx.y * (bits + 1);
  const Word point =
      directions[bits] ^ Sobol<Word>::point(directions, job.position + (job.moved ? *job.moved : 0) + thread());
  static_cast<Value*>(job.output)[blockIdx.y * points + thread()] = Distribution::at(job, point);
}

template <template <class> class Distribution, class Value>
__global__ void random_values(Job job) {
  fill<Distribution<Value>, Value>(job, static_cast<Engine*>(job.memory));
}

// How many of so many turns are this thread's lane's.
__device__ Wide share(const Job& job, Wide turns) { return turns / job.lanes + (thread() < turns % job.lanes); }

template <class Source>
__global__ void random_states(Job job) {
  if constexpr (anyhip::IsSame<Source, Philox>::value) {
    static_cast<Wide*>(job.memory)[thread()] = share(job, job.position / 4);
  } else {
    Source source;
    source.start(job.seed, thread(), share(job, job.position));
    static_cast<Source*>(job.memory)[thread()] = source;
  }
}

template <class = void>
__global__ void random_position(Job job) {
  if (thread() == 0) *job.moved += job.count;
}
