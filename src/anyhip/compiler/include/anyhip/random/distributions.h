// Turns the generators' integers into values of the distributions, as cuRAND does.
#pragma once

#include <anyhip/random/engines.h>
#include <anyhip/special.h>

namespace anyhip {
namespace random {

// Integers as fractions above 0 and at most 1.
constexpr double per_32_bits = 1 / 4294967296., per_53_bits = 1 / 9007199254740992.;
ANYHIP_ANYWHERE float to_float(unsigned x) { return float(x) * float(per_32_bits) + float(per_32_bits / 2); }
ANYHIP_ANYWHERE float to_float(Wide x) { return to_float(unsigned(x >> 32)); }
ANYHIP_ANYWHERE double to_double(unsigned x) { return x * per_32_bits + per_32_bits; }
ANYHIP_ANYWHERE double to_double(Wide x) { return double(x >> 11) * per_53_bits + per_53_bits / 2; }
ANYHIP_ANYWHERE double to_double(unsigned low, unsigned high) { return to_double((low ^ Wide(high) << 21) << 11); }

// Box and Muller's pair of normal values, from two fractions.
ANYHIP_ANYWHERE float2 box_muller(float u, float v) {
  const float radius = sqrtf(-2 * logf(u)), angle = v * float(2 * special::pi);
  return make_float2(radius * sinf(angle), radius * cosf(angle));
}
ANYHIP_ANYWHERE double2 box_muller(double u, double v) {
  const double radius = sqrt(-2 * log(u)), angle = v * (2 * special::pi);
  return make_double2(radius * sin(angle), radius * cos(angle));
}

// The normal value that an integer is the quantile of. The upper half is mirrored, to keep its tail.
ANYHIP_ANYWHERE float normal_float_at(unsigned x) {
  return (x >> 31 ? -1 : 1) * normcdfinvf(to_float(x >> 31 ? ~x : x));
}
ANYHIP_ANYWHERE float normal_float_at(Wide x) { return normal_float_at(unsigned(x >> 32)); }
ANYHIP_ANYWHERE double normal_double_at(Wide x) { return (x >> 63 ? -1 : 1) * normcdfinv(to_double(x >> 63 ? ~x : x)); }
ANYHIP_ANYWHERE double normal_double_at(unsigned x) {
  return (x >> 31 ? -1 : 1) * normcdfinv(((x >> 31 ? ~x : x) + .5) * per_32_bits);
}

// The Poisson value that an integer is the quantile of. For a large mean, this is the expansion of
// Giles, "Approximation of the inverse Poisson cumulative distribution function" (2016).
ANYHIP_ANYWHERE unsigned poisson_at(unsigned x, double mean) {
  if (mean < 64) {
    unsigned count = 0;
    double term = exp(-mean);
    for (double rest = (x + .5) * per_32_bits - term; rest > 0; rest -= term) term *= mean / ++count;
    return count;
  }
  const double w = normal_double_at(x), w2 = w * w, root = sqrt(mean);
  const double count =
      mean + root * w + (2 + w2) / 6 - w * (2 + w2) / (72 * root) + (-16 + w2 * (7 + 3 * w2)) / (810 * mean);
  return count < 4294967295. ? unsigned(count) : ~0u;
}
ANYHIP_ANYWHERE unsigned poisson_at(Wide x, double mean) { return poisson_at(unsigned(x >> 32), mean); }

// Uniform values. `fine_uniform` has all the bits that the generator can give a double.

template <class Engine>
ANYHIP_ANYWHERE double fine_uniform(Engine& engine) {
  const unsigned low = engine.next();
  return to_double(low, engine.next());
}
ANYHIP_ANYWHERE double fine_uniform(Mrg& engine) { return engine.step() * 2.3283065498378288e-10; }
template <class Word>
ANYHIP_ANYWHERE double fine_uniform(Sobol<Word>& engine) {
  return to_double(engine.next());
}

template <class Engine>
ANYHIP_ANYWHERE float uniform(Engine& engine, float) {
  return to_float(engine.next());
}
template <class Engine>
ANYHIP_ANYWHERE double uniform(Engine& engine, double) {
  return fine_uniform(engine);
}
ANYHIP_ANYWHERE float uniform(Mrg& engine, float) { return float(fine_uniform(engine)); }
ANYHIP_ANYWHERE double uniform(Philox& engine, double) { return to_double(engine.next()); }

// Normal values. As for `uniform`, the last parameter only chooses the precision.

template <class Engine>
ANYHIP_ANYWHERE float2 normal_pair(Engine& engine, float) {
  const float first = uniform(engine, 0.f);
  return box_muller(first, uniform(engine, 0.f));
}
template <class Engine>
ANYHIP_ANYWHERE double2 normal_pair(Engine& engine, double) {
  const double first = fine_uniform(engine);
  return box_muller(first, fine_uniform(engine));
}

ANYHIP_ANYWHERE float log_normal(float x, float mean, float deviation) { return expf(mean + deviation * x); }
ANYHIP_ANYWHERE double log_normal(double x, double mean, double deviation) { return exp(mean + deviation * x); }

// The second value of a pair is kept for the next call, if that is of the same kind.
enum Bell { plain_bell = 1, log_bell = 2 };
template <class Engine, class Real>
ANYHIP_ANYWHERE Real spare_or_new(Engine& engine, int& kept, Real& spare, Bell kind, Real mean, Real deviation) {
  kept = kept == kind ? 0 : kind;
  if (!kept) return spare;
  const auto pair = normal_pair(engine, Real());
  spare = kind == log_bell ? log_normal(pair.y, mean, deviation) : pair.y;
  return kind == log_bell ? log_normal(pair.x, mean, deviation) : pair.x;
}

// One normal or log-normal value. Only the latter has a mean and a deviation.
template <class Engine>
ANYHIP_ANYWHERE float bell(Engine& engine, Bell kind, float mean, float deviation) {
  return spare_or_new(engine, engine.boxmuller_flag, engine.boxmuller_extra, kind, mean, deviation);
}
template <class Engine>
ANYHIP_ANYWHERE double bell(Engine& engine, Bell kind, double mean, double deviation) {
  return spare_or_new(engine, engine.boxmuller_flag_double, engine.boxmuller_extra_double, kind, mean, deviation);
}
template <class Word>
ANYHIP_ANYWHERE float bell(Sobol<Word>& engine, Bell kind, float mean, float deviation) {
  const float x = normal_float_at(engine.next());
  return kind == log_bell ? log_normal(x, mean, deviation) : x;
}
template <class Word>
ANYHIP_ANYWHERE double bell(Sobol<Word>& engine, Bell kind, double mean, double deviation) {
  const double x = normal_double_at(engine.next());
  return kind == log_bell ? log_normal(x, mean, deviation) : x;
}

}  // namespace random
}  // namespace anyhip
