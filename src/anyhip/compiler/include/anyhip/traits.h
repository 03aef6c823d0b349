// The few type traits that the language needs: <type_traits> would double a kernel's compile time.
#pragma once

#include <anyhip/qualifiers.h>

namespace anyhip {

template <bool Condition, class Then, class Else>
struct Choose {
  using type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
  using type = Else;
};

template <bool Condition, class Type>
struct Require {};
template <class Type>
struct Require<true, Type> {
  using type = Type;
};

// Type, in an overload that exists only when the condition holds.
template <bool Condition, class Type = int>
using If = typename Require<Condition, Type>::type;

// Type, in a parameter that takes no part in deduction and so accepts conversions.
template <class Type>
using Same = typename Require<sizeof(Type) != 0, Type>::type;

template <class One, class Other>
struct IsSame {
  static constexpr bool value = false;
};
template <class Type>
struct IsSame<Type, Type> {
  static constexpr bool value = true;
};

// Whether Type is one of the built-in number types, or an enum that converts to one.
template <class Type, class = void>
struct IsNumber {
  static constexpr bool value = false;
};
template <class Type>
struct IsNumber<Type, decltype(void(If<!__is_class(Type) && !__is_union(Type), Type>() * 1))> {
  static constexpr bool value = true;
};
template <class Type>
using IfNumber = If<IsNumber<Type>::value>;

template <class Type>
struct IsNarrowInteger {
  static constexpr bool value = IsSame<Type, char>::value || IsSame<Type, signed char>::value ||
                                IsSame<Type, unsigned char>::value || IsSame<Type, short>::value ||
                                IsSame<Type, unsigned short>::value;
};

template <class Type>
__host__ __device__ Type& some();

// Exists when From converts implicitly to To.
template <class Type>
__host__ __device__ int accept(Type);
template <class To, class From>
using IfConverts = decltype(accept<To>(some<From>()));

// Room for an object that is neither constructed nor destroyed, as in shared memory.
template <class Type>
union Unset {
  Type value;
  __host__ __device__ Unset() {}
  __host__ __device__ ~Unset() {}
};

// The bytes of a value, read as another type of the same size.
template <class To, class From>
ANYHIP_ANYWHERE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

}  // namespace anyhip
