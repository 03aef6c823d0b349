"""Arguments, variables and addresses, through every way of grouping a block's threads."""

import numpy as np
import pytest

import anyhip as hip

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "block", [(1, 1, 1), (5, 1, 1), (8, 2, 1), (1, 9, 3), (33, 3, 2), (1024, 1, 1)]
)
@pytest.mark.parametrize("lane", ["0", "__shfl(threadIdx.x, 0)"])
def test_every_thread_runs_once_and_knows_where_it_is(block, lane):
    source = f"""
    __global__ void ids(uint4 *out) {{
      unsigned t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
      unsigned b = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
      uint4 &mine = out[b * blockDim.x * blockDim.y * blockDim.z + t];
      mine.x += threadIdx.x + 1, mine.y = threadIdx.y, mine.z = threadIdx.z, mine.w = {lane};
    }}"""
    out = hip.zeros((12, int(np.prod(block)), 4), "u4")
    hip.compile(source).kernel("ids")[(2, 3, 2), block](out)
    z, y, x = np.indices(block[::-1]).reshape(3, -1)
    first = x[np.arange(x.size) // 32 * 32] * (lane != "0")
    np.testing.assert_array_equal(out.numpy(), [np.stack([x + 1, y, z, first], 1)] * 12)


def test_each_thread_writes_its_own_copy_of_a_struct_argument():
    source = """
    struct alignas(32) Table { char tag; int items[5]; };
    __global__ void k(bool flag, Table table, int *out) {
      table.items[threadIdx.x % 5] += threadIdx.x;
      __syncthreads();
      for (int n = 0; n < table.tag; n++) out[threadIdx.x] += table.items[n] * flag;
    }"""
    layout = {
        "names": ["tag", "items"],
        "formats": ["i1", "5i4"],
        "offsets": [0, 4],
        "itemsize": 32,
    }
    out = hip.zeros(70, "i4")
    hip.compile(source).kernel("k")[1, 70](True, np.array((5, range(5)), np.dtype(layout))[()], out)
    np.testing.assert_array_equal(out.numpy(), 10 + np.arange(70))


@pytest.mark.parametrize("way", ["native", "avx2"])
def test_lanes_that_are_off_touch_nothing(lower_as, way):
    """Their indices wrap below 0, their divisors are 0 and their pointers are null."""
    lower_as(way)
    source = """
    __global__ void k(const long long *in, long long *out, const int *none) {
      unsigned i = threadIdx.x;
      if (i > 2) out[i] = in[i - 3] / in[i - 2] + 100 % (int)in[i];
      if (i > blockDim.x) out[i] = none[i] + *none;
    }"""
    values = np.arange(40) * 3 % 7 + 1
    values[0] = 0
    out = hip.zeros(40, "i8")
    hip.compile(source).kernel("k")[1, 40](hip.array(values), out, None)
    np.testing.assert_array_equal(out.numpy()[3:], values[:-3] // values[1:-2] + 100 % values[3:])


def test_private_arrays_of_mixed_types_and_ones_that_escape():
    source = """
    struct Item { char tag; short count; double weight; };
    __device__ __attribute__((noinline)) int sum(const int *p, int n) {
      return n ? p[n - 1] - sum(p, n - 1) * 2 : 0;
    }
    __global__ void k(int n, double *out) {
      int t = threadIdx.x, escapes[4] = {t, 1, 2, 3};
      Item items[6] = {};
      for (int j = 0; j < n; j++) items[(j + t) % 6] = Item{char(j), short(t), j * 0.5};
      __syncthreads();
      out[t] = items[n % 6].tag + items[t % 6].count + items[2].weight + sum(escapes, n - 2);
    }"""
    out, t = hip.zeros(48, "f8"), np.arange(48)
    hip.compile(source).kernel("k")[1, 48](6, out)
    np.testing.assert_array_equal(out.numpy(), -t % 6 + t + (2 - t) % 6 * 0.5 + 3 - 8 * t)


def test_kernels_share_variables_and_function_addresses():
    source = """
    __device__ int add(int a) { return a + threadIdx.x; }
    __device__ int negate(int a) { return -a; }
    __device__ int (*table[2])(int) = {add, negate};
    __constant__ int scale = 3;
    static __device__ int count = 10;
    __global__ void swap() { table[1] = add; table[0] = negate; count++; }
    template <class T> __global__ void use(T *out) {
      out[threadIdx.x] = table[threadIdx.x & 1](count) * scale + (table[1] == add);
    }"""
    module, out, t = hip.compile(source, kernels=["use<int>"]), hip.zeros(20, "i4"), np.arange(20)
    module.kernel("use<int>")[1, 20](out)
    np.testing.assert_array_equal(out.numpy(), np.where(t & 1, -10, 10 + t) * 3)
    module.kernel("swap")[1, 1]()
    module.kernel("use<int>")[1, 20](out)
    np.testing.assert_array_equal(out.numpy(), np.where(t & 1, 11 + t, -11) * 3 + 1)


def test_a_later_instance_of_a_template_uses_the_same_variables():
    source = """
    __device__ int count = 1;
    __global__ void bump() { count += 4; }
    template <class T> __global__ void read(T *out) { *out = count++; }"""
    module, out = hip.compile(source), hip.zeros(1, "f4")
    for expected in (5, 10):
        module.kernel("bump")[1, 1]()
        module.kernel("read<float>")[1, 1](out)
        assert out.numpy() == expected


def test_dynamic_shared_memory_lies_apart_from_static():
    source = """
    __global__ void k(int *out) {
      extern __shared__ int dynamic[];
      __shared__ char small[3];
      __shared__ int fixed[64];
      int t = threadIdx.x;
      dynamic[t] = t, fixed[t] = 100 * t, small[t % 3] = 1;
      __syncthreads();
      out[t] = dynamic[63 - t] + fixed[63 - t] + small[t % 2];
    }"""
    out = hip.zeros(64, "i4")
    hip.compile(source).kernel("k")[2, 64, 256](out)
    np.testing.assert_array_equal(out.numpy(), 101 * np.arange(64)[::-1] + 1)


@pytest.mark.parametrize("way", ["usual", "fibers"])
def test_four_reals_come_back_from_a_call_unchanged(on_cpu, lower_as, way):
    """Signalling NaNs too, and past a barrier."""
    lower_as(way)
    source = """
    template <class Four> __device__ Four fetch(const Four *from, int depth) {
      Four own = depth ? fetch(from, depth - 1) : from[threadIdx.x];
      __syncthreads();
      return own;
    }
    __global__ void k(void *to, const void *from, int depth) {
      ((float4 *)to)[threadIdx.x] = fetch((const float4 *)from, depth);
      ((double4 *)to)[32 + threadIdx.x] = fetch((const double4 *)from + 32, depth);
    }"""
    bits, out = np.arange(256, dtype="u8") + 0x7FF000017F800001, hip.zeros(256, "u8")
    hip.compile(source).kernel("k")[1, 32](out, hip.array(bits), 2)
    bits[64:128] = 0
    np.testing.assert_array_equal(out.numpy(), bits)
