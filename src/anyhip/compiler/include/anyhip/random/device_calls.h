// The device API of cuRAND and hipRAND, which works on the host too. Each vendor's header includes
// this once, with ANYHIP_RAND(Name) defined to put its prefix before a name.
#include <anyhip/random/distributions.h>

#define ANYHIP_STATE(name, Engine)                                    \
  typedef struct ANYHIP_RAND(name) : anyhip::random::Engine {         \
    ANYHIP_ANYWHERE anyhip::random::Engine& engine() { return *this; } \
  } ANYHIP_RAND(name##_t)
ANYHIP_STATE(StateXORWOW, Xorwow);
ANYHIP_STATE(StatePhilox4_32_10, Philox);
ANYHIP_STATE(StateMRG32k3a, Mrg);
ANYHIP_STATE(StateSobol32, Sobol<unsigned>);
ANYHIP_STATE(StateScrambledSobol32, Sobol<unsigned>);
ANYHIP_STATE(StateSobol64, Sobol<unsigned long long>);
ANYHIP_STATE(StateScrambledSobol64, Sobol<unsigned long long>);
typedef ANYHIP_RAND(StateXORWOW) ANYHIP_RAND(State), ANYHIP_RAND(State_t);
typedef unsigned ANYHIP_RAND(DirectionVectors32_t)[32];
typedef unsigned long long ANYHIP_RAND(DirectionVectors64_t)[64];
typedef struct ANYHIP_RAND(DiscreteDistribution_st) * ANYHIP_RAND(DiscreteDistribution_t);

// Begins a call that takes the state of any generator.
#define ANYHIP_CALL template <class State, class = decltype(&State::engine)> ANYHIP_ANYWHERE
#define ANYHIP_PHILOX ANYHIP_RAND(StatePhilox4_32_10)

ANYHIP_CALL void ANYHIP_RAND(_init)(unsigned long long seed, unsigned long long subsequence, unsigned long long offset,
                                    State* state) {
  state->start(seed, subsequence, offset);
}
ANYHIP_CALL void ANYHIP_RAND(_init)(const decltype(State::x)* directions, decltype(State::x) offset, State* state) {
  state->start(directions, 0, offset);
}
ANYHIP_CALL void ANYHIP_RAND(_init)(const decltype(State::x)* directions, decltype(State::x) scramble,
                                    decltype(State::x) offset, State* state) {
  state->start(directions, scramble, offset);
}

ANYHIP_CALL auto ANYHIP_RAND()(State* state) -> decltype(state->next()) { return state->next(); }
ANYHIP_ANYWHERE uint4 ANYHIP_RAND(4)(ANYHIP_PHILOX* state) { return state->next4(); }
ANYHIP_ANYWHERE uint4 ANYHIP_RAND(_Philox4x32_10)(uint4 counter, uint2 key) {
  return anyhip::random::Philox::scramble(counter, key);
}

#define ANYHIP_DISTRIBUTIONS(Real, suffix)                                                                        \
  ANYHIP_CALL Real ANYHIP_RAND(_uniform##suffix)(State* state) { return uniform(state->engine(), Real()); }       \
  ANYHIP_CALL Real ANYHIP_RAND(_normal##suffix)(State* state) { return bell(state->engine(), anyhip::random::plain_bell, Real(0), Real(1)); }         \
  ANYHIP_CALL Real##2 ANYHIP_RAND(_normal2##suffix)(State* state) { return normal_pair(state->engine(), Real()); } \
  ANYHIP_CALL Real ANYHIP_RAND(_log_normal##suffix)(State* state, Real mean, Real deviation) {                    \
    return bell(state->engine(), anyhip::random::log_bell, mean, deviation);                          \
  }                                                                                                               \
  ANYHIP_CALL Real##2 ANYHIP_RAND(_log_normal2##suffix)(State* state, Real mean, Real deviation) {                \
    using anyhip::random::log_normal;                                                                             \
    const Real##2 pair = normal_pair(state->engine(), Real());                                                    \
    return make_##Real##2(log_normal(pair.x, mean, deviation), log_normal(pair.y, mean, deviation));              \
  }                                                                                                               \
  ANYHIP_ANYWHERE Real##4 ANYHIP_RAND(_normal4##suffix)(ANYHIP_PHILOX* state) {                                   \
    const Real##2 a = normal_pair(state->engine(), Real()), b = normal_pair(state->engine(), Real());             \
    return make_##Real##4(a.x, a.y, b.x, b.y);                                                                    \
  }                                                                                                               \
  ANYHIP_ANYWHERE Real##4 ANYHIP_RAND(_log_normal4##suffix)(ANYHIP_PHILOX* state, Real mean, Real deviation) {    \
    const Real##2 a = ANYHIP_RAND(_log_normal2##suffix)(state, mean, deviation);                                  \
    const Real##2 b = ANYHIP_RAND(_log_normal2##suffix)(state, mean, deviation);                                  \
    return make_##Real##4(a.x, a.y, b.x, b.y);                                                                    \
  }
ANYHIP_DISTRIBUTIONS(float, )
ANYHIP_DISTRIBUTIONS(double, _double)

ANYHIP_ANYWHERE float4 ANYHIP_RAND(_uniform4)(ANYHIP_PHILOX* state) {
  using anyhip::random::to_float;
  const uint4 words = state->next4();
  return make_float4(to_float(words.x), to_float(words.y), to_float(words.z), to_float(words.w));
}
ANYHIP_ANYWHERE double2 ANYHIP_RAND(_uniform2_double)(ANYHIP_PHILOX* state) {
  const uint4 words = state->next4();
  return make_double2(anyhip::random::to_double(words.x, words.y), anyhip::random::to_double(words.z, words.w));
}
ANYHIP_ANYWHERE double4 ANYHIP_RAND(_uniform4_double)(ANYHIP_PHILOX* state) {
  const double2 a = ANYHIP_RAND(_uniform2_double)(state), b = ANYHIP_RAND(_uniform2_double)(state);
  return make_double4(a.x, a.y, b.x, b.y);
}

ANYHIP_CALL unsigned ANYHIP_RAND(_poisson)(State* state, double mean) {
  return anyhip::random::poisson_at(state->next(), mean);
}
ANYHIP_ANYWHERE uint4 ANYHIP_RAND(_poisson4)(ANYHIP_PHILOX* state, double mean) {
  using anyhip::random::poisson_at;
  const uint4 words = state->next4();
  return make_uint4(poisson_at(words.x, mean), poisson_at(words.y, mean), poisson_at(words.z, mean),
                    poisson_at(words.w, mean));
}

// Every discrete distribution is Poisson's, and its handle is the bits of its mean.
ANYHIP_CALL unsigned ANYHIP_RAND(_discrete)(State* state, ANYHIP_RAND(DiscreteDistribution_t) distribution) {
  return ANYHIP_RAND(_poisson)(state, __builtin_bit_cast(double, distribution));
}
ANYHIP_ANYWHERE uint4 ANYHIP_RAND(_discrete4)(ANYHIP_PHILOX* state, ANYHIP_RAND(DiscreteDistribution_t) distribution) {
  return ANYHIP_RAND(_poisson4)(state, __builtin_bit_cast(double, distribution));
}

#ifndef ANYHIP_HAS_SKIPAHEAD  // These have no prefix.
#define ANYHIP_HAS_SKIPAHEAD
ANYHIP_CALL void skipahead(unsigned long long count, State* state) { state->skip(count); }
ANYHIP_CALL void skipahead_sequence(unsigned long long count, State* state) { state->skip_sequences(count); }
ANYHIP_CALL void skipahead_subsequence(unsigned long long count, State* state) { state->skip_subsequences(count); }
#endif

#undef ANYHIP_STATE
#undef ANYHIP_CALL
#undef ANYHIP_PHILOX
#undef ANYHIP_DISTRIBUTIONS
#undef ANYHIP_RAND
