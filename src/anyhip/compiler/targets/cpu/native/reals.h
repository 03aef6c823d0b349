// What lowered code calls for arithmetic on reals: see atomics.py and denormals.py.
#pragma once

// Returns the mode as it was.
unsigned anyhip_flush_denormals(void) {
  enum { flush_results = 0x8000, flush_operands = 0x40 };
  const unsigned mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode | flush_results | flush_operands);
  return mode;
}

void anyhip_restore_mode(unsigned mode) { __builtin_ia32_ldmxcsr(mode); }

static float flushed(float x) { return __builtin_fabsf(x) < __FLT_MIN__ ? __builtin_copysignf(0, x) : x; }

// Returns the total as it was.
static float add_floats(float* total, const float* terms, int count) {
  float old, sum;
  __atomic_load(total, &old, __ATOMIC_RELAXED);
  do {
    sum = flushed(old);
    for (int i = 0; i < count; ++i) sum += flushed(terms[i]);
    sum = flushed(sum);
  } while (!__atomic_compare_exchange(total, &old, &sum, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

float anyhip_add_float(float* total, float term) { return add_floats(total, &term, 1); }

void anyhip_add_floats(float* total, const float* terms, int count) { add_floats(total, terms, count); }

void anyhip_add_doubles(double* total, const double* terms, int count) {
  double old, sum;
  __atomic_load(total, &old, __ATOMIC_RELAXED);
  do {
    sum = old;
    for (int i = 0; i < count; ++i) sum += terms[i];
  } while (!__atomic_compare_exchange(total, &old, &sum, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}
