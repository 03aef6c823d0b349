// What a hiprtc program sees without including anything.
#pragma once

#include <hip/driver_types.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>

// Programs that cannot count on <type_traits> use these.
namespace __hip_internal {
template <class T, T Value>
struct integral_constant {
  static constexpr T value = Value;
  constexpr operator T() const { return Value; }
};
template <class A, class B>
struct is_same : integral_constant<bool, __is_same(A, B)> {};
template <class T>
struct is_integral : integral_constant<bool, __is_integral(T)> {};
template <class T>
struct is_floating_point : integral_constant<bool, __is_floating_point(T)> {};
template <class T>
struct is_arithmetic : integral_constant<bool, __is_arithmetic(T)> {};
}  // namespace __hip_internal
