// CUDA's arithmetic on two 16-bit or four 8-bit integers packed in a word, such as __vadd4.
#pragma once

#include <anyhip/intrinsics.h>

namespace anyhip {

// Applies `operation` to each pair of fields, read as Word, and packs the results or adds them up.
template <class Word, int Bits, bool Sum, class Operation>
ANYHIP_DEVICE unsigned fieldwise(unsigned a, unsigned b, Operation operation) {
  constexpr int mask = (1 << Bits) - 1, most = IsSame<Word, int>::value ? mask / 2 : mask;
  unsigned result = 0;
#pragma unroll
  for (int i = 0; i < 32 / Bits; ++i) {
    const unsigned each = operation(field<Word>(a, Bits, i), field<Word>(b, Bits, i), most - mask, most);
    result += (each & mask) << (Sum ? 0 : Bits * i);
  }
  return result;
}

}  // namespace anyhip

// `result` may use the fields x and y, and the least and most that a field can hold.
#define ANYHIP_FIELDS(name, Word, bits, sum, result)                                        \
  template <class Read = Word> ANYHIP_DEVICE unsigned name(unsigned a, unsigned b) {        \
    return anyhip::fieldwise<Read, bits, sum>(a, b, [](int x, int y, int least, int most) { \
      return (void)least, (void)most, int(result);                                          \
    });                                                                                     \
  }
#define ANYHIP_PACKED(name, Word, sum, result)       \
  ANYHIP_FIELDS(__v##name##2, Word, 16, sum, result) \
  ANYHIP_FIELDS(__v##name##4, Word, 8, sum, result)
#define ANYHIP_BOTH_SIGNS(name, after, sum, result) \
  ANYHIP_PACKED(name##s##after, int, sum, result)   \
  ANYHIP_PACKED(name##u##after, unsigned, sum, result)
#define ANYHIP_ORDER(name, op)                     \
  ANYHIP_BOTH_SIGNS(cmp##name, , false, -(x op y)) \
  ANYHIP_BOTH_SIGNS(set##name, , false, x op y)
#define ANYHIP_CLAMP(value) (value < least ? least : value > most ? most : value)
#define ANYHIP_DISTANCE (x < y ? y - x : x - y)

ANYHIP_PACKED(add, int, false, x + y)
ANYHIP_BOTH_SIGNS(add, s, false, ANYHIP_CLAMP(x + y))
ANYHIP_PACKED(sub, int, false, x - y)
ANYHIP_BOTH_SIGNS(sub, s, false, ANYHIP_CLAMP(x - y))
ANYHIP_BOTH_SIGNS(min, , false, x < y ? x : y)
ANYHIP_BOTH_SIGNS(max, , false, x < y ? y : x)
ANYHIP_BOTH_SIGNS(avg, , false, (x + y + (x + y >= 0)) >> 1)
ANYHIP_PACKED(haddu, unsigned, false, (x + y) >> 1)
ANYHIP_BOTH_SIGNS(absdiff, , false, ANYHIP_DISTANCE)
ANYHIP_BOTH_SIGNS(sad, , true, ANYHIP_DISTANCE)
ANYHIP_PACKED(cmpeq, int, false, -(x == y))
ANYHIP_PACKED(seteq, int, false, x == y)
ANYHIP_PACKED(cmpne, int, false, -(x != y))
ANYHIP_PACKED(setne, int, false, x != y)
ANYHIP_ORDER(lt, <)
ANYHIP_ORDER(le, <=)
ANYHIP_ORDER(gt, >)
ANYHIP_ORDER(ge, >=)

#define ANYHIP_OF_ONE(count)                                                       \
  template <class Read = int> ANYHIP_DEVICE unsigned __vneg##count(unsigned a) {   \
    return __vsub##count<Read>(0, a);                                              \
  }                                                                                \
  template <class Read = int> ANYHIP_DEVICE unsigned __vnegss##count(unsigned a) { \
    return __vsubss##count<Read>(0, a);                                            \
  }                                                                                \
  template <class Read = int> ANYHIP_DEVICE unsigned __vabs##count(unsigned a) {   \
    return __vabsdiffs##count<Read>(a, 0);                                         \
  }                                                                                \
  template <class Read = int> ANYHIP_DEVICE unsigned __vabsss##count(unsigned a) { \
    return __vmaxs##count<Read>(a, __vnegss##count<Read>(a));                      \
  }
ANYHIP_OF_ONE(2)
ANYHIP_OF_ONE(4)

#undef ANYHIP_OF_ONE
#undef ANYHIP_DISTANCE
#undef ANYHIP_CLAMP
#undef ANYHIP_ORDER
#undef ANYHIP_BOTH_SIGNS
#undef ANYHIP_PACKED
#undef ANYHIP_FIELDS
