"""`mma.h`, and the headers for asynchronous copies and split barriers."""

import numpy as np
import pytest

import anyhip as hip

PRODUCTS = r"""
#include <mma.h>
using namespace nvcuda::wmma;
using namespace nvcuda::wmma::experimental::precision;

template <class Stored, bool ByRows>
__device__ void stage(Stored *to, const float *from, int rows, int columns) {
  for (int i = threadIdx.x; i < rows * columns; i += 32)
    to[ByRows ? i : i % columns * rows + i / columns] = Stored(from[i]);
  __syncwarp();
}

// d = 2 * (a * b + c), with a and b in shared memory.
template <int M, int N, int K, class Type, class Total, class A, class B, layout_t Layout>
__global__ void product(const float *a, const float *b, Total *c) {
  using Left = fragment<matrix_a, M, N, K, Type, A>;
  using Stored = typename Left::storage_element_type;
  constexpr bool a_rows = __is_same(A, row_major), b_rows = __is_same(B, row_major);
  __shared__ __align__(32) Stored left[M * K], right[K * N];
  stage<Stored, a_rows>(left, a, M, K);
  stage<Stored, b_rows>(right, b, K, N);
  Left x;
  fragment<matrix_b, M, N, K, Type, B> y;
  fragment<accumulator, M, N, K, Total> total;
  load_matrix_sync(x, left, a_rows ? K : M);
  load_matrix_sync(y, right, b_rows ? N : K);
  load_matrix_sync(total, c, Layout == mem_row_major ? N : M, Layout);
  mma_sync(total, x, y, total);
  for (int i = 0; i < total.num_elements; ++i) total.x[i] = total.x[i] + total.x[i];
  store_matrix_sync(c, total, Layout == mem_row_major ? N : M, Layout);
}

__global__ void small(const unsigned *words, int *out) {
  fragment<matrix_a, 8, 8, 32, s4, row_major> a;
  fragment<matrix_b, 8, 8, 32, s4, col_major> b;
  fragment<accumulator, 8, 8, 32, int> sums;
  fill_fragment(a, -2);
  fill_fragment(sums, 1);
  load_matrix_sync(b, words, 32);
  mma_sync(sums, a, b, sums);
  store_matrix_sync(out, sums, 8, mem_row_major);
  fragment<matrix_a, 8, 8, 128, b1, row_major> x;
  fragment<matrix_b, 8, 8, 128, b1, col_major> y;
  fragment<accumulator, 8, 8, 128, int> counts;
  fill_fragment(x, 1);
  fill_fragment(counts, 0);
  load_matrix_sync(y, words, 128);
  bmma_sync(counts, x, y, counts);
  store_matrix_sync(out + 64, counts, 8, mem_row_major);
}
"""
FORMS = [
    (16, 16, 16, "half", "f4", "row", "row", "row"),
    (8, 32, 16, "half", "f2", "col", "col", "row"),
    (32, 8, 16, "__nv_bfloat16", "f4", "row", "col", "col"),
    (16, 16, 16, "signed char", "i4", "col", "row", "row"),
    (16, 16, 8, "precision::tf32", "f4", "row", "row", "col"),
    (8, 8, 4, "double", "f8", "row", "col", "row"),
]


def name_of(m, n, k, type, total, a, b, layout):
    total = {"f2": "half", "f4": "float", "f8": "double", "i4": "int"}[total]
    return f"product<{m}, {n}, {k}, {type}, {total}, {a}_major, {b}_major, mem_{layout}_major>"


@pytest.fixture
def module(device):
    if device.properties.capability < (8, 0):
        pytest.skip("this GPU's tensor cores lack most types")
    return hip.compile(PRODUCTS, kernels=[name_of(*form) for form in FORMS])


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form[3])
def test_product(module, form):
    m, n, k, _, total, _, _, layout = form
    a, b, c = (np.random.default_rng(n).integers(-4, 5, size) for size in [(m, k), (k, n), (m, n)])
    stored = np.transpose if layout == "col" else np.asarray
    out = hip.array(np.ascontiguousarray(stored(c), total))
    module.kernel(name_of(*form))[1, 32](hip.array(a.astype("f4")), hip.array(b.astype("f4")), out)
    np.testing.assert_array_equal(stored(out.numpy()), 2 * (a @ b + c))


def test_elements_of_less_than_a_byte(module):
    words, out = (
        np.random.default_rng(0).integers(0, 1 << 32, (8, 4), "u4"),
        hip.zeros((16, 8), "i4"),
    )
    module.kernel("small")[1, 32](hip.array(words), out)
    nibbles = (words.astype("i8")[..., None] >> np.arange(0, 32, 4) & 15 ^ 8) - 8
    zeros = 128 - np.unpackbits(words.view("u1"), axis=1).sum(1)
    np.testing.assert_array_equal(out.numpy(), [1 - 2 * nibbles.sum((1, 2))] * 8 + [zeros] * 8)


CHAINS = r"""
#include <mma.h>
using namespace nvcuda::wmma;
using Total = fragment<accumulator, 8, 8, 4, double>;

// Each of two warps passes totals from product to product, in the ways that decide where they lie.
__global__ void chains(const double *a, const double *b, int turns, double *out) {
  fragment<matrix_a, 8, 8, 4, double, row_major> x, fed;
  fragment<matrix_b, 8, 8, 4, double, row_major> y;
  Total plain, scaled, now, before, swapped[2], forked, maybe, parted, start;
  for (Total *each : {&plain, &scaled, &now, &before, swapped, swapped + 1, &maybe, &parted})
    fill_fragment(*each, each == swapped);
  load_matrix_sync(y, b, 8);
  for (int turn = 0; turn < turns; ++turn) {
    load_matrix_sync(x, a + 32 * (turn + threadIdx.x / 32), 4);
    mma_sync(plain, x, y, plain);
    __syncthreads();
    for (double &element : scaled.x) element *= 2;
    mma_sync(scaled, x, y, scaled);
    before = now;
    mma_sync(now, x, y, now);
    const Total first = swapped[0];
    mma_sync(swapped[0], x, y, swapped[1]);
    swapped[1] = first;
    if (a[turn] > 0) mma_sync(maybe, x, y, maybe);
    mma_sync(parted, x, y, parted);
    if (threadIdx.x % 32 < 4) {
      out[1024] = 1;
      fill_fragment(parted, 5);
    }
  }
  fill_fragment(start, 3);
  mma_sync(start, x, y, start);
  mma_sync(forked, x, y, start);
  fed.x[0] = start.x[0];
  mma_sync(start, fed, y, start);
  out += threadIdx.x / 32 * 512;
  for (const Total &each : {plain, scaled, before, swapped[0], maybe, parted, forked, start})
    store_matrix_sync(out, each, 8, mem_row_major), out += 64;
}
"""


def test_totals_that_pass_between_products(device):
    if device.properties.capability < (8, 0):
        pytest.skip("this GPU's tensor cores lack doubles")
    random, out = np.random.default_rng(1), hip.zeros(1025, "f8")
    a, b = random.integers(-4, 5, (6, 8, 4)), random.integers(-4, 5, (4, 8))
    kernel = hip.compile("#include <initializer_list>" + CHAINS).kernel("chains")
    kernel[1, 64](hip.array(a.astype("f8")), hip.array(b.astype("f8")), 5, out)
    for warp, found in enumerate(out.numpy()[:1024].reshape(2, 8, 8, 8)):
        terms = a[warp : warp + 5] @ b
        parted, start = terms.sum(0), 3 + terms[4]
        parted[0] = 5
        expected = [
            terms.sum(0),
            np.tensordot([16, 8, 4, 2, 1], terms, 1),
            terms[:4].sum(0),
            terms[::2].sum(0),
            terms[a.ravel()[:5] > 0].sum(0),
            parted,
            start + terms[4],
            start + start[:, ::2] @ b,
        ]
        np.testing.assert_array_equal(found, expected)


PIPELINE = r"""
#include <cuda_pipeline.h>

// The first warp copies rows into a ring of two, and the second sums them backwards.
__global__ void ring(const int4 *rows, int count, int *out) {
  __shared__ int4 slots[2][32];
  __shared__ __mbarrier_t filled[2], emptied[2];
  int t = threadIdx.x, lane = t % 32, sum = 0;
  if (t < 2) __mbarrier_init(filled + t, 32), __mbarrier_init(emptied + t, 32);
  __syncthreads();
  for (int row = 0; row < count; ++row) {
    int slot = row % 2, round = row / 2;
    if (t < 32) {
      while (round && !__mbarrier_test_wait_parity(emptied + slot, (round - 1) % 2)) {}
      __pipeline_memcpy_async(&slots[slot][lane], rows + 32 * row + lane, 16, row == 3 ? 4 : 0);
      __pipeline_arrive_on(filled + slot);
      __mbarrier_arrive(filled + slot);
    } else {
      while (!__mbarrier_try_wait_parity(filled + slot, round % 2, 100)) {}
      sum += slots[slot][31 - lane].x + slots[slot][31 - lane].w;
      __mbarrier_arrive(emptied + slot);
    }
  }
  if (t >= 32) out[lane] = sum;
}

__global__ void classes(const int4 *rows, int count, int *out) {
  using namespace nvcuda::experimental;
  __shared__ int4 row[32];
  __shared__ awbarrier barrier;
  int t = threadIdx.x, sum = 0;
  if (t == 0) init(&barrier, 64);
  __syncthreads();
  if (t >= 32) return (void)barrier.arrive_and_drop();
  pipeline copies;
  for (int i = 0; i < count; ++i) {
    memcpy_async(row[t], rows[32 * i + t], copies);
    copies.commit_and_wait();
    barrier.arrive_and_wait();
    sum += row[31 - t].x + (i == 3 ? 0 : row[31 - t].w);
    barrier.wait(barrier.arrive());
  }
  out[t] = sum;
}
"""


@pytest.mark.parametrize("target", [70, 80])
@pytest.mark.parametrize("name", ["ring", "classes"])
def test_asynchronous_copies(device, name, target):
    if device.properties.capability_number < target:
        pytest.skip("this GPU is too old")
    rows, out = np.random.default_rng(0).integers(0, 99, (7, 32, 4), "i4"), hip.zeros(32, "i4")
    hip.compile(PIPELINE, options=[f"-arch=sm_{target}"]).kernel(name)[1, 64](
        hip.array(rows), 7, out
    )
    expected = rows[..., 0].sum(0) + rows[..., 3].sum(0) - rows[3, :, 3]
    np.testing.assert_array_equal(out.numpy(), expected[::-1])
