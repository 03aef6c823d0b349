// The warp matrix functions. Each is one instruction of PTX, which the CPU runs too.
#pragma once
#include <anyhip/hide_macros.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#ifdef __ANYHIP_KERNELS__
namespace nvcuda {
namespace wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

namespace experimental {
namespace precision {
struct u4;
struct s4;
struct b1;
}  // namespace precision
enum bmmaBitOp { bmmaBitOpXOR = 1, bmmaBitOpAND = 2 };
enum bmmaAccumulateOp { bmmaAccumulateOpPOPC = 1 };
}  // namespace experimental

// How elements of a type are stored: as which type, and how many to each.
template <class Type>
struct __storage {
  using type = Type;
  static constexpr int packed = 1;
};
#define ANYHIP_STORAGE(Type, Stored, count) \
  template <> struct __storage<Type> {      \
    using type = Stored;                    \
    static constexpr int packed = count;    \
  };
ANYHIP_STORAGE(precision::tf32, float, 1)
ANYHIP_STORAGE(experimental::precision::u4, unsigned, 8)
ANYHIP_STORAGE(experimental::precision::s4, int, 8)
ANYHIP_STORAGE(experimental::precision::b1, unsigned, 32)
#undef ANYHIP_STORAGE

// A lane's share of a matrix. A factor of halves always has 16, some of them more than once.
template <class Use, int __m, int __n, int __k, class Type, class Layout = void>
struct alignas(8) fragment {
  using element_type = Type;
  using storage_element_type = typename __storage<Type>::type;
  enum {
    num_elements = anyhip::IsSame<Use, accumulator>::value ? __m * __n / 32
    : anyhip::IsSame<Type, __half>::value                  ? 16
    : anyhip::IsSame<Use, matrix_a>::value                 ? __m * __k / 32
                                                           : __n * __k / 32,
    num_storage_elements = num_elements / __storage<Type>::packed
  };
  storage_element_type x[num_storage_elements];
};

template <class Use, int __m, int __n, int __k, class Type, class Layout, anyhip::If<__storage<Type>::packed == 1> = 0>
ANYHIP_DEVICE void fill_fragment(fragment<Use, __m, __n, __k, Type, Layout>& to,
                                 const typename __storage<Type>::type& value) {
#pragma unroll
  for (auto& element : to.x) element = value;
}

template <class Use, int __m, int __n, int __k, class Type, class Layout, anyhip::If<__storage<Type>::packed != 1> = 0>
ANYHIP_DEVICE void fill_fragment(fragment<Use, __m, __n, __k, Type, Layout>& to, typename __storage<Type>::type value) {
  constexpr unsigned mask = (1u << 32 / __storage<Type>::packed) - 1;
  to.x[0] = (value & mask) * (~0u / mask);
}

ANYHIP_DEVICE float __float_to_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return anyhip::bit_cast<float>(bits);
}

// A fragment's registers are an array `w` of ANYHIP_WORD_c, where c is their constraint's letter.
#define ANYHIP_WORD_r unsigned
#define ANYHIP_WORD_f float
#define ANYHIP_WORD_d double
#define ANYHIP_LIST_1(w) "{%[" #w "0]}"
#define ANYHIP_LIST_2(w) "{%[" #w "0], %[" #w "1]}"
#define ANYHIP_LIST_4(w) "{%[" #w "0], %[" #w "1], %[" #w "2], %[" #w "3]}"
#define ANYHIP_LIST_8(w) \
  "{%[" #w "0], %[" #w "1], %[" #w "2], %[" #w "3], %[" #w "4], %[" #w "5], %[" #w "6], %[" #w "7]}"
#define ANYHIP_BIND_1(c, w) [w##0] c(w[0])
#define ANYHIP_BIND_2(c, w) ANYHIP_BIND_1(c, w), [w##1] c(w[1])
#define ANYHIP_BIND_4(c, w) ANYHIP_BIND_2(c, w), [w##2] c(w[2]), [w##3] c(w[3])
#define ANYHIP_BIND_8(c, w) ANYHIP_BIND_4(c, w), [w##4] c(w[4]), [w##5] c(w[5]), [w##6] c(w[6]), [w##7] c(w[7])
#define ANYHIP_UNPACK(w, c, count, from) \
  ANYHIP_WORD_##c w[count];              \
  __builtin_memcpy(w, from.x, sizeof w);
#define ANYHIP_PACK(to, w) __builtin_memcpy(static_cast<void*>(to.x), w, sizeof w);
#define ANYHIP_SHAPE(M, N, K) ".m" #M "n" #N "k" #K

// A GPU has quicker instructions for memory of a known kind. To the CPU all addresses are global.
#define ANYHIP_IN_ITS_SPACE(access, ...)                                                         \
  if (__anyhip_on_gpu() && __anyhip_is_shared(memory)) {                                         \
    const unsigned address = (__SIZE_TYPE__)(__attribute__((address_space(3))) const void*)memory; \
    access(".shared", "r"(address), __VA_ARGS__)                                                 \
  } else {                                                                                       \
    access(".global", "l"(memory), __VA_ARGS__)                                                  \
  }
#define ANYHIP_LOAD_FROM(space, pointer, head, type, c, count)                                     \
  ANYHIP_WORD_##c w[count];                                                                        \
  asm volatile("wmma.load." head space "." #type " " ANYHIP_LIST_##count(w) ", [%[at]], %[stride];" \
               : ANYHIP_BIND_##count("=" #c, w) : [at] pointer, [stride] "r"(stride) : "memory");  \
  ANYHIP_PACK(to, w)
#define ANYHIP_STORE_TO(space, pointer, head, type, c, count)                                       \
  ANYHIP_UNPACK(w, c, count, from)                                                                  \
  asm volatile("wmma.store." head space "." #type " [%[at]], " ANYHIP_LIST_##count(w) ", %[stride];" \
               :: ANYHIP_BIND_##count(#c, w), [at] pointer, [stride] "r"(stride) : "memory");

#define ANYHIP_FACTOR(matrix, layout, M, N, K, Type, Memory, ...)                                     \
  ANYHIP_DEVICE void load_matrix_sync(fragment<matrix_##matrix, M, N, K, Type, layout##_major>& to,   \
                                      const Memory* memory, unsigned stride) {                        \
    ANYHIP_IN_ITS_SPACE(ANYHIP_LOAD_FROM, #matrix ".sync.aligned." #layout ANYHIP_SHAPE(M, N, K), __VA_ARGS__) \
  }
#define ANYHIP_EITHER_LAYOUT(access, matrix, shape, ...)                        \
  if (layout == mem_row_major) {                                                \
    ANYHIP_IN_ITS_SPACE(access, matrix ".sync.aligned.row" shape, __VA_ARGS__)  \
  } else {                                                                      \
    ANYHIP_IN_ITS_SPACE(access, matrix ".sync.aligned.col" shape, __VA_ARGS__)  \
  }
#define ANYHIP_ACCUMULATOR(M, N, K, Type, ...)                                                               \
  ANYHIP_DEVICE void load_matrix_sync(fragment<accumulator, M, N, K, Type>& to, const Type* memory,          \
                                      unsigned stride, layout_t layout) {                                    \
    ANYHIP_EITHER_LAYOUT(ANYHIP_LOAD_FROM, "c", ANYHIP_SHAPE(M, N, K), __VA_ARGS__)                          \
  }                                                                                                          \
  ANYHIP_DEVICE void store_matrix_sync(Type* memory, const fragment<accumulator, M, N, K, Type>& from,       \
                                       unsigned stride, layout_t layout) {                                   \
    ANYHIP_EITHER_LAYOUT(ANYHIP_STORE_TO, "d", ANYHIP_SHAPE(M, N, K), __VA_ARGS__)                           \
  }

// For each of D, A, B and C: the constraint's letter and the number of registers.
#define ANYHIP_MULTIPLY(text, dc, dn, ac, an, bn, cc, cn)                                                    \
  ANYHIP_UNPACK(a, ac, an, left) ANYHIP_UNPACK(b, ac, bn, right) ANYHIP_UNPACK(c, cc, cn, start)             \
  ANYHIP_WORD_##dc d[dn];                                                                                    \
  asm volatile(text " " ANYHIP_LIST_##dn(d) ", " ANYHIP_LIST_##an(a) ", " ANYHIP_LIST_##bn(b) ", "           \
               ANYHIP_LIST_##cn(c) ";" : ANYHIP_BIND_##dn("=" #dc, d)                                        \
               : ANYHIP_BIND_##an(#ac, a), ANYHIP_BIND_##bn(#ac, b), ANYHIP_BIND_##cn(#cc, c));              \
  ANYHIP_PACK(result, d)
#define ANYHIP_OPERANDS(first, second, M, N, K, Result, Type, Start)                                          \
  fragment<accumulator, M, N, K, Result>&result, const fragment<matrix_a, M, N, K, Type, first##_major>&left, \
      const fragment<matrix_b, M, N, K, Type, second##_major>&right, const fragment<accumulator, M, N, K, Start>&start
#define ANYHIP_HEAD(first, second, M, N, K) ".sync.aligned." #first "." #second ANYHIP_SHAPE(M, N, K)
#define ANYHIP_OF_FLOATS(first, second, M, N, K, Result, Type, Start, types, ...)                       \
  ANYHIP_DEVICE void mma_sync(ANYHIP_OPERANDS(first, second, M, N, K, Result, Type, Start)) {           \
    ANYHIP_MULTIPLY("wmma.mma" ANYHIP_HEAD(first, second, M, N, K) types, __VA_ARGS__)                  \
  }
#define ANYHIP_OF_INTEGERS(first, second, M, N, K, Type, type, ...)                                                 \
  ANYHIP_DEVICE void mma_sync(ANYHIP_OPERANDS(first, second, M, N, K, int, Type, int), bool satf = false) {         \
    if (satf) {                                                                                                     \
      ANYHIP_MULTIPLY("wmma.mma" ANYHIP_HEAD(first, second, M, N, K) ".s32." #type "." #type ".s32.satfinite", __VA_ARGS__) \
    } else {                                                                                                        \
      ANYHIP_MULTIPLY("wmma.mma" ANYHIP_HEAD(first, second, M, N, K) ".s32." #type "." #type ".s32", __VA_ARGS__)   \
    }                                                                                                               \
  }

#define ANYHIP_EACH_PAIR(X, ...) \
  X(row, row, __VA_ARGS__) X(row, col, __VA_ARGS__) X(col, row, __VA_ARGS__) X(col, col, __VA_ARGS__)
#define ANYHIP_FACTORS(M, N, K, Type, Memory, type, c, a_count, b_count) \
  ANYHIP_FACTOR(a, row, M, N, K, Type, Memory, type, c, a_count)         \
  ANYHIP_FACTOR(a, col, M, N, K, Type, Memory, type, c, a_count)         \
  ANYHIP_FACTOR(b, row, M, N, K, Type, Memory, type, c, b_count)         \
  ANYHIP_FACTOR(b, col, M, N, K, Type, Memory, type, c, b_count)

// A shape of depth 16, with the registers that its factors take as bfloat16 and as bytes.
#define ANYHIP_DEPTH_16(M, N, a_brain, b_brain, a_bytes, b_bytes)                                            \
  ANYHIP_ACCUMULATOR(M, N, 16, __half, f16, r, 4)                                                            \
  ANYHIP_ACCUMULATOR(M, N, 16, float, f32, f, 8)                                                             \
  ANYHIP_ACCUMULATOR(M, N, 16, int, s32, r, 8)                                                               \
  ANYHIP_FACTORS(M, N, 16, __half, __half, f16, r, 8, 8)                                                     \
  ANYHIP_FACTORS(M, N, 16, __nv_bfloat16, __nv_bfloat16, bf16, r, a_brain, b_brain)                          \
  ANYHIP_FACTORS(M, N, 16, signed char, signed char, s8, r, a_bytes, b_bytes)                                \
  ANYHIP_FACTORS(M, N, 16, unsigned char, unsigned char, u8, r, a_bytes, b_bytes)                            \
  ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, M, N, 16, __half, __half, __half, ".f16.f16", r, 4, r, 8, 8, r, 4)      \
  ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, M, N, 16, __half, __half, float, ".f16.f32", r, 4, r, 8, 8, f, 8)       \
  ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, M, N, 16, float, __half, __half, ".f32.f16", f, 8, r, 8, 8, r, 4)       \
  ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, M, N, 16, float, __half, float, ".f32.f32", f, 8, r, 8, 8, f, 8)        \
  ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, M, N, 16, float, __nv_bfloat16, float, ".f32.bf16.bf16.f32", f, 8, r, a_brain, b_brain, f, 8) \
  ANYHIP_EACH_PAIR(ANYHIP_OF_INTEGERS, M, N, 16, signed char, s8, r, 8, r, a_bytes, b_bytes, r, 8)           \
  ANYHIP_EACH_PAIR(ANYHIP_OF_INTEGERS, M, N, 16, unsigned char, u8, r, 8, r, a_bytes, b_bytes, r, 8)
ANYHIP_DEPTH_16(16, 16, 4, 4, 2, 2)
ANYHIP_DEPTH_16(32, 8, 8, 2, 4, 1)
ANYHIP_DEPTH_16(8, 32, 2, 8, 1, 4)

ANYHIP_ACCUMULATOR(16, 16, 8, float, f32, f, 8)
ANYHIP_FACTORS(16, 16, 8, precision::tf32, float, tf32, r, 4, 4)
ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, 16, 16, 8, float, precision::tf32, float, ".f32.tf32.tf32.f32", f, 8, r, 4, 4, f, 8)

ANYHIP_ACCUMULATOR(8, 8, 4, double, f64, d, 2)
ANYHIP_FACTORS(8, 8, 4, double, double, f64, d, 1, 1)
ANYHIP_EACH_PAIR(ANYHIP_OF_FLOATS, 8, 8, 4, double, double, double, ".f64.f64.f64.f64", d, 2, d, 1, 1, d, 2)

// Elements of less than a byte have one layout.
#define ANYHIP_SMALL_FACTORS(K, type)                                             \
  ANYHIP_FACTOR(a, row, 8, 8, K, experimental::precision::type, void, type, r, 1) \
  ANYHIP_FACTOR(b, col, 8, 8, K, experimental::precision::type, void, type, r, 1)
ANYHIP_ACCUMULATOR(8, 8, 32, int, s32, r, 2)
ANYHIP_ACCUMULATOR(8, 8, 128, int, s32, r, 2)
ANYHIP_SMALL_FACTORS(32, s4)
ANYHIP_SMALL_FACTORS(32, u4)
ANYHIP_SMALL_FACTORS(128, b1)
ANYHIP_OF_INTEGERS(row, col, 8, 8, 32, experimental::precision::s4, s4, r, 2, r, 1, 1, r, 2)
ANYHIP_OF_INTEGERS(row, col, 8, 8, 32, experimental::precision::u4, u4, r, 2, r, 1, 1, r, 2)

ANYHIP_DEVICE void bmma_sync(ANYHIP_OPERANDS(row, col, 8, 8, 128, int, experimental::precision::b1, int),
                             experimental::bmmaBitOp operation = experimental::bmmaBitOpXOR,
                             experimental::bmmaAccumulateOp = experimental::bmmaAccumulateOpPOPC) {
  if (operation == experimental::bmmaBitOpXOR) {
    ANYHIP_MULTIPLY("wmma.mma.xor.popc" ANYHIP_HEAD(row, col, 8, 8, 128) ".s32.b1.b1.s32", r, 2, r, 1, 1, r, 2)
  } else {
    ANYHIP_MULTIPLY("wmma.mma.and.popc" ANYHIP_HEAD(row, col, 8, 8, 128) ".s32.b1.b1.s32", r, 2, r, 1, 1, r, 2)
  }
}

}  // namespace wmma
}  // namespace nvcuda
#endif

#include <anyhip/restore_macros.h>
