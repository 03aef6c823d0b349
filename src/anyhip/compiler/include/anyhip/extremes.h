// CUDA's minima and maxima for dynamic programming, such as __vimax3_s32, for host and device.
// Each comes for a whole word and for a pair of 16-bit halves. With `_relu`, no result is below 0.
#pragma once

#include <anyhip/traits.h>

namespace anyhip {

template <class Field>
ANYHIP_ANYWHERE Field field_max(Field a, Field b) {
  return a < b ? b : a;
}
template <class Field>
ANYHIP_ANYWHERE Field field_min(Field a, Field b) {
  return b < a ? b : a;
}

// Applies `operation` to the words, or to their low and their high halves.
template <class Field, class Operation>
ANYHIP_ANYWHERE unsigned by_fields(unsigned a, unsigned b, unsigned c, Operation operation) {
  const unsigned low = operation(Field(a), Field(b), Field(c));
  if (sizeof(Field) == 4) return low;
  return (low & 0xffff) | unsigned(operation(Field(a >> 16), Field(b >> 16), Field(c >> 16))) << 16;
}

}  // namespace anyhip

// `result` may use the fields x, y and z.
#define ANYHIP_OF_THREE(name, Word, Type, result)                                                  \
  template <class Field = Type> ANYHIP_ANYWHERE Word name(Word a, Word b, Word c) {                \
    return anyhip::by_fields<Field>(a, b, c, [](Field x, Field y, Field z) { return result; });    \
  }
#define ANYHIP_EXTREMES(which, kind, Word, Type, finish)                                           \
  ANYHIP_OF_THREE(__vi##which##3_##kind, Word, Type,                                               \
                  finish(anyhip::field_##which(anyhip::field_##which(x, y), z)))                   \
  ANYHIP_OF_THREE(__viadd##which##_##kind, Word, Type,                                             \
                  finish(anyhip::field_##which(Field(unsigned(x) + unsigned(y)), z)))
#define ANYHIP_RELU(value) anyhip::field_max(value, Field(0))
#define ANYHIP_SIGNED(which, kind, Word, Type)                                                     \
  ANYHIP_EXTREMES(which, kind, Word, Type, )                                                       \
  ANYHIP_EXTREMES(which, kind##_relu, Word, Type, ANYHIP_RELU)                                     \
  template <class Field = Type> ANYHIP_ANYWHERE Word __vi##which##_##kind##_relu(Word a, Word b) { \
    return __vi##which##3_##kind##_relu<Field>(a, b, b);                                           \
  }
// These also say whether the first operand wins. It does in a tie.
#define ANYHIP_TELLING(which, wins, sign, Word, Half)                                              \
  template <class = void> ANYHIP_ANYWHERE Word __vib##which##_##sign##32(Word a, Word b, bool* first) { \
    return (*first = a wins b) ? a : b;                                                            \
  }                                                                                                \
  template <class Field = Half>                                                                    \
  ANYHIP_ANYWHERE unsigned __vib##which##_##sign##16x2(unsigned a, unsigned b, bool* high, bool* low) { \
    *high = Field(a >> 16) wins Field(b >> 16), *low = Field(a) wins Field(b);                     \
    return __vi##which##3_##sign##16x2<Field>(a, b, b);                                            \
  }
#define ANYHIP_ALL(which, wins)                              \
  ANYHIP_SIGNED(which, s32, int, int)                        \
  ANYHIP_SIGNED(which, s16x2, unsigned, short)               \
  ANYHIP_EXTREMES(which, u32, unsigned, unsigned, )          \
  ANYHIP_EXTREMES(which, u16x2, unsigned, unsigned short, )  \
  ANYHIP_TELLING(which, wins, s, int, short)                 \
  ANYHIP_TELLING(which, wins, u, unsigned, unsigned short)
ANYHIP_ALL(max, >=)
ANYHIP_ALL(min, <=)

#undef ANYHIP_ALL
#undef ANYHIP_TELLING
#undef ANYHIP_SIGNED
#undef ANYHIP_RELU
#undef ANYHIP_EXTREMES
#undef ANYHIP_OF_THREE
