// HIP's vector class and its element-wise operators. Include <anyhip/vector_types.h> instead.
// The operators are free templates, so a program's own overloads always win over them.
#pragma once

extern "C++" {
#include <anyhip/traits.h>

template <class Element, unsigned Rank>
struct HIP_vector_type;

namespace anyhip {

template <class Element, unsigned Rank>
struct VectorFields;

template <class Element>
struct VectorFields<Element, 1> {
  Element x;
  VectorFields() = default;
  ANYHIP_ANYWHERE constexpr VectorFields(Element a, Element = {}, Element = {}, Element = {}) : x(a) {}
  ANYHIP_ANYWHERE constexpr Element at(unsigned) const { return x; }
};

template <class Element>
struct ANYHIP_VECTOR_ALIGNED(Element, 2) VectorFields<Element, 2> {
  Element x, y;
  VectorFields() = default;
  ANYHIP_ANYWHERE constexpr VectorFields(Element a, Element b, Element = {}, Element = {}) : x(a), y(b) {}
  ANYHIP_ANYWHERE constexpr Element at(unsigned i) const { return i == 0 ? x : y; }
};

template <class Element>
struct VectorFields<Element, 3> {
  Element x, y, z;
  VectorFields() = default;
  ANYHIP_ANYWHERE constexpr VectorFields(Element a, Element b, Element c, Element = {}) : x(a), y(b), z(c) {}
  ANYHIP_ANYWHERE constexpr Element at(unsigned i) const { return i == 0 ? x : i == 1 ? y : z; }
};

template <class Element>
struct ANYHIP_VECTOR_ALIGNED(Element, 4) VectorFields<Element, 4> {
  Element x, y, z, w;
  VectorFields() = default;
  ANYHIP_ANYWHERE constexpr VectorFields(Element a, Element b, Element c, Element d) : x(a), y(b), z(c), w(d) {}
  ANYHIP_ANYWHERE constexpr Element at(unsigned i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

}  // namespace anyhip

template <class Element, unsigned Rank>
struct HIP_vector_type : anyhip::VectorFields<Element, Rank> {
  using value_type = Element;
  using Fields = anyhip::VectorFields<Element, Rank>;

  HIP_vector_type() = default;
  ANYHIP_ANYWHERE constexpr explicit HIP_vector_type(Fields fields) : Fields(fields) {}

  // One value fills every element.
  template <class From, anyhip::IfConverts<Element, From> = 0>
  ANYHIP_ANYWHERE constexpr explicit HIP_vector_type(From all)
      : Fields(static_cast<Element>(all), static_cast<Element>(all), static_cast<Element>(all),
               static_cast<Element>(all)) {}

  template <class... From, anyhip::If<(Rank > 1 && sizeof...(From) == Rank)> = 0>
  ANYHIP_ANYWHERE constexpr HIP_vector_type(From... each) : Fields(static_cast<Element>(each)...) {}

  ANYHIP_ANYWHERE Element& operator[](unsigned long i) { return (&this->x)[i]; }
  ANYHIP_ANYWHERE const Element& operator[](unsigned long i) const { return (&this->x)[i]; }
};

#define ANYHIP_VECTOR HIP_vector_type<Element, Rank>
#define ANYHIP_FOR_VECTORS template <class Element, unsigned Rank> ANYHIP_ANYWHERE
#define ANYHIP_FOR_SCALARS                                                                       \
  template <class Element, unsigned Rank, class Scalar, anyhip::IfConverts<Element, Scalar> = 0> \
  ANYHIP_ANYWHERE

// Past the rank, at() repeats the last element and the constructor drops the result, so one
// spelling serves every rank.
#define ANYHIP_FROM_FOUR(...) ANYHIP_VECTOR(typename ANYHIP_VECTOR::Fields(__VA_ARGS__))

#define ANYHIP_BINARY(op)                                                                      \
  ANYHIP_FOR_VECTORS constexpr ANYHIP_VECTOR operator op(const ANYHIP_VECTOR& a,               \
                                                         const ANYHIP_VECTOR& b) {             \
    return ANYHIP_FROM_FOUR(a.at(0) op b.at(0), a.at(1) op b.at(1), a.at(2) op b.at(2),        \
                            a.at(3) op b.at(3));                                               \
  }                                                                                            \
  ANYHIP_FOR_SCALARS constexpr ANYHIP_VECTOR operator op(const ANYHIP_VECTOR& a, Scalar b) {   \
    return operator op<Element, Rank>(a, ANYHIP_VECTOR(b));                                    \
  }                                                                                            \
  ANYHIP_FOR_SCALARS constexpr ANYHIP_VECTOR operator op(Scalar a, const ANYHIP_VECTOR& b) {   \
    return operator op<Element, Rank>(ANYHIP_VECTOR(a), b);                                    \
  }                                                                                            \
  ANYHIP_FOR_VECTORS ANYHIP_VECTOR& operator op##=(ANYHIP_VECTOR& a, const ANYHIP_VECTOR& b) { \
    return a = operator op<Element, Rank>(a, b);                                               \
  }                                                                                            \
  ANYHIP_FOR_SCALARS ANYHIP_VECTOR& operator op##=(ANYHIP_VECTOR& a, Scalar b) {               \
    return a = operator op<Element, Rank>(a, ANYHIP_VECTOR(b));                                \
  }
ANYHIP_BINARY(+)
ANYHIP_BINARY(-)
ANYHIP_BINARY(*)
ANYHIP_BINARY(/)
ANYHIP_BINARY(%)
ANYHIP_BINARY(&)
ANYHIP_BINARY(|)
ANYHIP_BINARY(^)
ANYHIP_BINARY(<<)
ANYHIP_BINARY(>>)

#define ANYHIP_UNARY(op)                                                           \
  ANYHIP_FOR_VECTORS constexpr ANYHIP_VECTOR operator op(const ANYHIP_VECTOR& a) { \
    return ANYHIP_FROM_FOUR(op a.at(0), op a.at(1), op a.at(2), op a.at(3));       \
  }
ANYHIP_UNARY(+)
ANYHIP_UNARY(-)
ANYHIP_UNARY(~)

#define ANYHIP_STEP(op, by)                                                          \
  ANYHIP_FOR_VECTORS ANYHIP_VECTOR& operator op(ANYHIP_VECTOR& a) { return a by 1; } \
  ANYHIP_FOR_VECTORS ANYHIP_VECTOR operator op(ANYHIP_VECTOR& a, int) {              \
    ANYHIP_VECTOR before = a;                                                        \
    a by 1;                                                                          \
    return before;                                                                   \
  }
ANYHIP_STEP(++, +=)
ANYHIP_STEP(--, -=)

#define ANYHIP_EQUALITY(op, join)                                                                 \
  ANYHIP_FOR_VECTORS constexpr bool operator op(const ANYHIP_VECTOR& a, const ANYHIP_VECTOR& b) { \
    return a.at(0) op b.at(0) join a.at(1) op b.at(1) join a.at(2) op b.at(2) join a.at(3)        \
        op b.at(3);                                                                               \
  }                                                                                               \
  ANYHIP_FOR_SCALARS constexpr bool operator op(const ANYHIP_VECTOR& a, Scalar b) {               \
    return a op ANYHIP_VECTOR(b);                                                                 \
  }                                                                                               \
  ANYHIP_FOR_SCALARS constexpr bool operator op(Scalar a, const ANYHIP_VECTOR& b) {               \
    return ANYHIP_VECTOR(a) op b;                                                                 \
  }
ANYHIP_EQUALITY(==, &&)
ANYHIP_EQUALITY(!=, ||)

#undef ANYHIP_EQUALITY
#undef ANYHIP_STEP
#undef ANYHIP_UNARY
#undef ANYHIP_BINARY
#undef ANYHIP_FROM_FOUR
#undef ANYHIP_FOR_SCALARS
#undef ANYHIP_FOR_VECTORS
#undef ANYHIP_VECTOR
}
