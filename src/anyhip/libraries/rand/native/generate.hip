// The kernels of the host API, for the generator that ENGINE names. Results are in cuRAND's order.
#include <anyhip/random/distributions.h>

using namespace anyhip::random;
using Engine = ENGINE;

// kernels.py has the same.
struct Job {
  void* output;
  Wide count;
  Wide position;  // In the generator's order of draws.
  Wide* moved;    // If not null, how far the position has moved since. Graphs need it here.
  void* memory;   // The lanes' states, or the directions and the constant of each dimension.
  Wide seed;
  double mean, deviation;
  unsigned lanes;  // How many subsequences take turns. For Sobol, how many dimensions there are.

  __device__ Wide start() const { return position + (moved ? *moved : 0); }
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

// Lanes take turns to give four values, and a thread does one turn. The position counts values.
// Four doubles take two counts of the lane's counter, from the round of turns where the call starts.
template <class Distribution, class Value>
__device__ void fill(const Job& job, Philox*) {
  constexpr int size = 4, lanes = 65536, counts = sizeof(Value) == 8 ? 2 : 1;
  const Wide turn = job.start() / size + thread(), first = thread() * size - job.start() % size;
  const Wide round = job.start() / size / lanes;
  Philox source;
  source.start(job.seed, turn % lanes, (round + (turn / lanes - round) * counts) * 4);
  Value values[size];
#pragma unroll
  for (int i = 0; i < size; i += Distribution::width) Distribution::draw(job, source, values + i);
#pragma unroll
  for (int i = 0; i < size; i++) {
    if (first + i < job.count) static_cast<Value*>(job.output)[first + i] = values[i];
  }
}

// A dimension's values are together, and a row of blocks does them.
template <class Distribution, class Value, class Word>
__device__ void fill(const Job& job, Sobol<Word>*) {
  constexpr int bits = 8 * sizeof(Word);
  const Wide points = job.count / job.lanes;
  if (thread() >= points) return;
  const Word* directions = static_cast<Word*>(job.memory) + blockIdx.y * (bits + 1);
  const Word point = directions[bits] ^ Sobol<Word>::point(directions, job.start() + thread());
  static_cast<Value*>(job.output)[blockIdx.y * points + thread()] = Distribution::at(job, point);
}

template <template <class> class Distribution, class Value>
__global__ void random_values(Job job) {
  fill<Distribution<Value>, Value>(job, static_cast<Engine*>(job.memory));
}

template <class Source>
__global__ void random_states(Job job) {
  const Wide turns = job.position / job.lanes + (thread() < job.position % job.lanes);
  Source source;
  source.start(job.seed, thread(), turns);
  static_cast<Source*>(job.memory)[thread()] = source;
}

template <class = void>
__global__ void random_position(Job job) {
  if (thread() == 0) *job.moved += job.count;
}
