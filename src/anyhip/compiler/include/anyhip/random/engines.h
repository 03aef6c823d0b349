// The random generators of cuRAND and hipRAND. Their fields are where cuRAND has them.
#pragma once

#include <anyhip/qualifiers.h>
#include <anyhip/random/jumps.h>
#include <anyhip/vector_types.h>

namespace anyhip {
namespace random {

using Wide = unsigned long long;

// The second of a pair of normal values waits in these for the next call.
#define ANYHIP_SPARE_NORMALS                 \
  int boxmuller_flag, boxmuller_flag_double; \
  float boxmuller_extra;                     \
  double boxmuller_extra_double;

// Marsaglia, "Xorshift RNGs" (2003): a linear generator of 160 bits, plus a counter.
struct Xorwow {
  unsigned d, v[5];
  ANYHIP_SPARE_NORMALS

  ANYHIP_ANYWHERE void start(Wide seed, Wide subsequence, Wide offset) {
    const unsigned low = (unsigned(seed) ^ 0xaad26b49) * 1099087573u;
    const unsigned high = (unsigned(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
    *this = {6615241 + low + high,
             {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low},
             0,
             0,
             0,
             0};
    skip_sequences(subsequence);
    skip(offset);
  }

  ANYHIP_ANYWHERE unsigned next() {
    shift();
    return v[4] + (d += 362437);
  }

  ANYHIP_ANYWHERE void skip(Wide count) {
    jump(0, count);
    d += 362437 * unsigned(count);
  }

  // Each is 2^67 long, which brings the counter back to where it was.
  ANYHIP_ANYWHERE void skip_sequences(Wide count) { jump(1, count); }
  ANYHIP_ANYWHERE void skip_subsequences(Wide count) { jump(1, count); }

 private:
  ANYHIP_ANYWHERE void shift() {
    const unsigned t = v[0] ^ v[0] >> 2;
    v[0] = v[1], v[1] = v[2], v[2] = v[3], v[3] = v[4];
    v[4] ^= v[4] << 4 ^ t ^ t << 1;
  }

  // For each hexadecimal digit of `count`, sums those of the next 160 states that a table names.
  ANYHIP_ANYWHERE void jump(int unit, Wide count) {
    static constexpr unsigned terms[2][16][15][5] = ANYHIP_XORWOW_JUMPS;
    for (int place = 0; count; place++, count >>= 4) {
      if (!(count & 15)) continue;
      unsigned sum[5] = {};
      for (int word = 0; word < 5; word++) {
        unsigned bits = terms[unit][place][(count & 15) - 1][word];
        for (int bit = 0; bit < 32; bit++, bits >>= 1) {
          for (int i = 0; i < 5; i++) sum[i] ^= v[i] & (0 - (bits & 1));
          shift();
        }
      }
      for (int i = 0; i < 5; i++) v[i] = sum[i];
    }
  }
};

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
struct Philox {
  uint4 ctr, output;
  uint2 key;
  unsigned STATE;  // How many words of `output` have been given.
  ANYHIP_SPARE_NORMALS

  static ANYHIP_ANYWHERE uint4 scramble(uint4 c, uint2 k) {
    for (int round = 0; round < 10; round++, k.x += 0x9e3779b9, k.y += 0xbb67ae85) {
      const Wide a = Wide(0xd2511f53) * c.x, b = Wide(0xcd9e8d57) * c.z;
      c = make_uint4(unsigned(b >> 32) ^ c.y ^ k.x, unsigned(b), unsigned(a >> 32) ^ c.w ^ k.y, unsigned(a));
    }
    return c;
  }

  ANYHIP_ANYWHERE void start(Wide seed, Wide subsequence, Wide offset) {
    *this = {make_uint4(0, 0, 0, 0),
             make_uint4(0, 0, 0, 0),
             make_uint2(unsigned(seed), unsigned(seed >> 32)),
             unsigned(offset & 3),
             0,
             0,
             0,
             0};
    advance(offset >> 2, subsequence);
  }

  ANYHIP_ANYWHERE unsigned next() {
    const uint4 words = output;
    const unsigned index = STATE;
    STATE = (index + 1) & 3;
    if (index == 3) advance(1, 0);
    return index & 2 ? (index & 1 ? words.w : words.z) : (index & 1 ? words.y : words.x);
  }

  // The same as four calls of `next`.
  ANYHIP_ANYWHERE uint4 next4() {
    const uint4 a = output;
    advance(1, 0);
    const uint4 b = output;
    if (STATE & 2) return STATE & 1 ? make_uint4(a.w, b.x, b.y, b.z) : make_uint4(a.z, a.w, b.x, b.y);
    return STATE & 1 ? make_uint4(a.y, a.z, a.w, b.x) : a;
  }

  ANYHIP_ANYWHERE void skip(Wide count) {
    const unsigned words = STATE + unsigned(count & 3);
    STATE = words & 3;
    advance((count >> 2) + (words >> 2), 0);
  }

  ANYHIP_ANYWHERE void skip_sequences(Wide count) { advance(0, count); }
  ANYHIP_ANYWHERE void skip_subsequences(Wide count) { advance(0, count); }

 private:
  ANYHIP_ANYWHERE void advance(Wide blocks, Wide sequences) {
    const Wide low = (Wide(ctr.y) << 32 | ctr.x) + blocks;
    const Wide high = (Wide(ctr.w) << 32 | ctr.z) + sequences + (low < blocks);
    ctr = make_uint4(unsigned(low), unsigned(low >> 32), unsigned(high), unsigned(high >> 32));
    output = scramble(ctr, key);
  }
};

// L'Ecuyer, "Good parameters and implementations for combined multiple recursive random number
// generators" (1999).
struct Mrg {
  unsigned s1[3], s2[3];
  ANYHIP_SPARE_NORMALS
  static constexpr unsigned m1 = 4294967087, m2 = 4294944443;

  ANYHIP_ANYWHERE void start(Wide seed, Wide subsequence, Wide offset) {
    const Wide low = 12345 * Wide(seed ? unsigned(seed) ^ 0x55555555 : 1);
    const Wide high = 12345 * Wide(seed ? unsigned(seed >> 32) ^ 0xaaaaaaaa : 1);
    *this = {{reduce<m1>(low), reduce<m1>(high), reduce<m1>(low)},
             {reduce<m2>(high), reduce<m2>(low), reduce<m2>(high)},
             0,
             0,
             0,
             0};
    skip_subsequences(subsequence);
    skip(offset);
  }

  // From 1 to m1.
  ANYHIP_ANYWHERE unsigned step() {
    const unsigned a = reduce<m1>(Wide(1403580) * s1[1] + Wide(810728) * (m1 - s1[0]));
    const unsigned b = reduce<m2>(Wide(527612) * s2[2] + Wide(1370589) * (m2 - s2[0]));
    s1[0] = s1[1], s1[1] = s1[2], s1[2] = a;
    s2[0] = s2[1], s2[1] = s2[2], s2[2] = b;
    return a > b ? a - b : a - b + m1;
  }

  // Stretched over all 32 bits.
  ANYHIP_ANYWHERE unsigned next() {
    const double stretched = step() * 1.000000048662;
    return stretched < 4294967295. ? unsigned(stretched) : ~0u;
  }

  ANYHIP_ANYWHERE void skip(Wide count) { jump(0, count); }
  ANYHIP_ANYWHERE void skip_subsequences(Wide count) { jump(1, count); }  // Each is 2^76 long.
  ANYHIP_ANYWHERE void skip_sequences(Wide count) { jump(2, count); }     // Each is 2^127 long.

 private:
  // The remainder. A modulus is just below 2^32, so the high word folds into the low.
  template <unsigned modulus>
  static ANYHIP_ANYWHERE unsigned reduce(Wide x) {
    for (int fold = 0; fold < 2; fold++) x = (x >> 32) * (0 - modulus) + unsigned(x);
    return unsigned(x < modulus ? x : x - modulus);
  }

  template <unsigned modulus>
  static ANYHIP_ANYWHERE void multiply(const unsigned (&matrix)[3][3], unsigned (&vector)[3]) {
    Wide sums[3] = {};
    for (int i = 0; i < 3; i++) {
      for (int j = 0; j < 3; j++) sums[i] += reduce<modulus>(Wide(matrix[i][j]) * vector[j]);
    }
    for (int i = 0; i < 3; i++) vector[i] = reduce<modulus>(sums[i]);
  }

  ANYHIP_ANYWHERE void jump(int unit, Wide count) {
    static constexpr unsigned powers[3][64][2][3][3] = ANYHIP_MRG_JUMPS;
    for (int place = 0; count; place++, count >>= 1) {
      if (!(count & 1)) continue;
      multiply<m1>(powers[unit][place][0], s1);
      multiply<m2>(powers[unit][place][1], s2);
    }
  }
};

// One dimension of Sobol's points, in the order of the Gray code. `c` is added to each.
template <class Word>
struct Sobol {
  Word i, x, c, direction_vectors[8 * sizeof(Word)];

  static ANYHIP_ANYWHERE Word point(const Word* directions, Word index) {
    Word sum = 0;
    for (Word gray = index ^ index >> 1; gray; gray >>= 1) sum ^= *directions++ & (0 - (gray & 1));
    return sum;
  }

  // What changes from the point of this index to the next. The last is followed by the first.
  static ANYHIP_ANYWHERE Word change(const Word* directions, Word index) {
    return directions[__builtin_ctzll(~index | Word(1) << (8 * sizeof(Word) - 1))];
  }

  ANYHIP_ANYWHERE void start(const Word* directions, Word scramble, Word offset) {
    for (unsigned bit = 0; bit < 8 * sizeof(Word); bit++) direction_vectors[bit] = directions[bit];
    i = 0, c = scramble;
    skip(offset);
  }

  ANYHIP_ANYWHERE Word next() {
    const Word given = x;
    x ^= change(direction_vectors, i++);
    return given;
  }

  ANYHIP_ANYWHERE void skip(Word count) { x = c ^ point(direction_vectors, i += count); }
};

#undef ANYHIP_SPARE_NORMALS

}  // namespace random
}  // namespace anyhip
