// CCCL's header, and the functors that CUDA 12's Thrust and rocThrust have and CCCL 3 has dropped.
#pragma once

#include_next <thrust/functional.h>

// Programs count on getting these with any algorithm or vector.
#include <thrust/advance.h>
#include <thrust/distance.h>
#include <thrust/pair.h>
#include <thrust/tuple.h>
#if _CCCL_HOSTED()
#include <array>
#include <iostream>
#endif

THRUST_NAMESPACE_BEGIN
template <class Argument, class Result>
struct unary_function {
  using argument_type = Argument;
  using result_type = Result;
};

template <class First, class Second, class Result>
struct binary_function {
  using first_argument_type = First;
  using second_argument_type = Second;
  using result_type = Result;
};

template <class Type = void>
struct identity : unary_function<Type, Type> {
  _CCCL_HOST_DEVICE constexpr Type operator()(const Type& value) const { return value; }
};
template <>
struct identity<void> : ::cuda::std::identity {};
THRUST_NAMESPACE_END
