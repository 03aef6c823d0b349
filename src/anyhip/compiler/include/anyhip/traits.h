// The few type traits that the language needs: <type_traits> would double a kernel's compile time.
#pragma once

namespace anyhip {

template <bool Condition, class Then, class Else> struct Choose { using type = Then; };
template <class Then, class Else> struct Choose<false, Then, Else> { using type = Else; };

template <bool Condition, class Type> struct Require {};
template <class Type> struct Require<true, Type> { using type = Type; };

// Type, in an overload that exists only when the condition holds.
template <bool Condition, class Type = int> using If = typename Require<Condition, Type>::type;

// Type, in a parameter that takes no part in deduction and so accepts conversions.
template <class Type> using Same = typename Require<sizeof(Type) != 0, Type>::type;

}  // namespace anyhip
