// Ways of writing a kernel that are natural on a GPU and awkward for vectors, each beside a plain loop.
// Prints a row for each: its name, then the nanoseconds for each item in the kernel and in the loop.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define BODY [=] __host__ __device__(int i)

template <class Run>
double best_nanoseconds(Run run) {
  const auto cpu_time = [] {
    timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
  };
  double best = 1e18;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double start = cpu_time();
    run();
    asm volatile("" ::: "memory");
    best = std::min(best, cpu_time() - start);
  }
  return best;
}

template <class Launch>
auto waited(Launch launch) {
  return [=] {
    launch();
    if (hipGetLastError() || hipDeviceSynchronize()) abort();
  };
}

template <class Launch, class Loop>
void row(const char* name, int items, Launch launch, Loop loop) {
  const double kernel = best_nanoseconds(waited(launch));
  printf("%s\t%f\t%f\n", name, kernel / items, best_nanoseconds(loop) / items);
}

template <class Body>
__global__ void for_each(int n, Body body) {
  if (int i = INDEX; i < n) body(i);
}

template <class Body>
auto loop_over(int n, Body body) {
  return [=] {
    const Body own = body;  // No store can change a copy.
    for (int i = 0; i < n; ++i) own(i);
  };
}

// One body, as a kernel with a thread for each item and as a loop.
template <class Body>
void same_body(const char* name, int n, Body body, int block = 256) {
  row(name, n, [=] { for_each<<<(n + block - 1) / block, block>>>(n, body); }, loop_over(n, body));
}

template <class T>
T* zeros(size_t count) {
  T* data;
  if (hipMallocManaged(&data, count * sizeof(T))) abort();
  return static_cast<T*>(memset(static_cast<void*>(data), 0, count * sizeof(T)));
}

template <int N>
struct Floats {
  float part[N];
};

template <int N>
void floats_for_each_thread(const char* name, int floats, float* x, float* y) {
  auto *from = reinterpret_cast<Floats<N>*>(x), *to = reinterpret_cast<Floats<N>*>(y);
  same_body(name, floats / N, BODY {
    Floats<N> a = from[i], b = to[i];
    for (int k = 0; k < N; ++k) b.part[k] += 2 * a.part[k];
    to[i] = b;
  });
}

__global__ void half_fma(const __half* x, __half* y) { y[INDEX] = __hfma(x[INDEX], x[INDEX], x[INDEX]); }
__global__ void half2_fma(const __half2* x, __half2* y) { y[INDEX] = __hfma2(x[INDEX], x[INDEX], x[INDEX]); }

__host__ __device__ inline void five_points(const double* __restrict__ u, double* __restrict__ v, int n, int x, int y) {
  v[y * n + x] = u[y * n + x] + (x ? u[y * n + x - 1] : 0) + (x + 1 < n ? u[y * n + x + 1] : 0) +
                 (y ? u[(y - 1) * n + x] : 0) + (y + 1 < n ? u[(y + 1) * n + x] : 0);
}
__global__ void split_index(const double* u, double* v, unsigned n) { five_points(u, v, n, INDEX % n, INDEX / n); }

template <bool dense>
__global__ void add(const float* x, const float* y, float* z, long n, int a, int b, int c) {
  for (long i = INDEX; i < n; i += blockDim.x * gridDim.x) {
    if (dense) z[i] = x[i] + y[i];
    if (!dense) z[c * int(i)] = x[a * int(i)] + y[b * int(i)];
  }
}

__global__ void narrow_block(const float* x, float* y) {
  int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  y[i] += 2 * x[i];
}

__global__ void down_columns(const float* x, float* y, int width) {
  int i = INDEX * width + blockIdx.y * blockDim.y + threadIdx.y;
  y[i] += 2 * x[i];
}

__global__ void tree_sum(const int* x, int* y) {
  __shared__ int s[256];
  int t = threadIdx.x;
  s[t] = x[INDEX];
  __syncthreads();
  for (int d = 1; d < blockDim.x; d *= 2) {
    if (t % (2 * d) == 0) s[t] += s[t + d];
    __syncthreads();
  }
  if (t == 0) y[blockIdx.x] = s[0];
}

__device__ int warp_sum(int value) {
  for (int d = 16; d; d /= 2) value += __shfl_xor(value, d);
  return value;
}
__device__ int (*sum_pointer)(int) = warp_sum;
__device__ int recursive_sum(int value, int depth) {
  return depth ? recursive_sum(recursive_sum(value, depth - 1), depth - 1) ^ 1 : warp_sum(value);
}
__global__ void sum_by_pointer(const int* x, int* y) {
  if (int sum = sum_pointer(x[INDEX]); INDEX % 32 == 0) y[INDEX / 32] = sum;
}
__global__ void sum_on_fibers(const int* x, int* y, int depth) {
  if (int sum = recursive_sum(x[INDEX], depth); INDEX % 32 == 0) y[INDEX / 32] = sum;
}

struct Step {
  __device__ virtual float apply(float value) const = 0;
};
struct Twice : Step {
  __device__ float apply(float value) const override { return 2 * value; }
};
__global__ void make_step(Step** step) { *step = new Twice; }
__global__ void apply_step(Step** step, const float* x, float* y) { y[INDEX] = (*step)->apply(x[INDEX]); }

int main(int count, char**) {
  const int large = 1 << 20, n = 1 << 18, grid = n / 256, side = 512 * count, one = count;
  float *x = zeros<float>(large), *y = zeros<float>(large);
  int *a = zeros<int>(large), *b = zeros<int>(large);

  floats_for_each_thread<1>("One float for each thread", large, x, y);
  floats_for_each_thread<2>("Two floats", large, x, y);
  floats_for_each_thread<3>("Three floats", large, x, y);
  floats_for_each_thread<4>("Four floats", large, x, y);
  floats_for_each_thread<8>("Eight floats", large, x, y);
  same_body("Four floats, updated one by one", large / 4, BODY {
    for (int k = 0; k < 4; ++k) y[4 * i + k] += 2 * x[4 * i + k];
  });
  auto *from = reinterpret_cast<uchar4*>(a), *to = reinterpret_cast<uchar4*>(b);
  same_body("A `uchar4`", large, BODY {
    uchar4 p = from[i];
    p.x >>= 1, p.y >>= 1, p.z >>= 1, p.w >>= 1;
    to[i] = p;
  });
  same_body("A thread scales its own row of 256", large / 256, BODY {
    for (int k = 0; k < 256; ++k) y[i * 256 + k] = 2 * x[i * 256 + k];
  });
  same_body("A thread sums its own row of 1,024", large / 1024, BODY {
    int sum = 0;
    for (int k = 0; k < 1024; ++k) sum += a[i * 1024 + k];
    b[i] = sum;
  });

  auto *h = zeros<_Float16>(n), *k = zeros<_Float16>(n);
  const auto in_floats = [=](int i) { k[i] = float(h[i]) * float(h[i]) + float(h[i]); };
  row("`__hfma`", n / 2, [=] { half_fma<<<grid / 2, 256>>>((__half*)h, (__half*)k); }, loop_over(n / 2, in_floats));
  row("`__hfma2`", n / 2, [=] { half2_fma<<<grid / 2, 256>>>((__half2*)h, (__half2*)k); }, loop_over(n, in_floats));

  double *u = zeros<double>(n), *v = zeros<double>(n);
  row("A stencil indexed by `i % n` and `i / n`", n, [=] { split_index<<<grid, 256>>>(u, v, side); }, [=] {
    for (int row = 0; row < side; ++row)
      for (int column = 0; column < side; ++column) five_points(u, v, side, column, row);
  });
  const auto bias = BODY { y[i] = x[i] + x[i % side]; };
  row("A bias indexed by `i % n`, beside nested loops", n, [=] { for_each<<<grid, 256>>>(n, bias); },
      loop_over(n / side, [=](int row) {
        for (int column = 0, i = row * side; column < side; ++column) y[i + column] = x[i + column] + x[column];
      }));
  const int many = 1 << 22;
  float *p = zeros<float>(many), *q = zeros<float>(many);
  row("Strides of 1 passed as arguments, beside the dense kernel", many,
      [=] { add<false><<<many / 128, 128>>>(p, p, q, many, one, one, one); },
      waited([=] { add<true><<<many / 128, 128>>>(p, p, q, many, one, one, one); }));

  const auto axpy = BODY { y[i] += 2 * x[i]; };
  same_body("Blocks of 256", n, axpy, 256);
  same_body("Blocks of 10", n, axpy, 10);
  same_body("Blocks of 4", n, axpy, 4);
  same_body("Blocks of 1", n, axpy, 1);
  row("Blocks of 4 by 64", n, [=] { narrow_block<<<grid, dim3(4, 64)>>>(x, y); }, loop_over(n, axpy));
  row("Blocks of 1 by 256", n, [=] { narrow_block<<<grid, dim3(1, 256)>>>(x, y); }, loop_over(n, axpy));
  row("`threadIdx.x` down the columns", n, [=] { down_columns<<<dim3(32, 32), dim3(16, 16)>>>(x, y, side); },
      loop_over(n, axpy));
  row("The same in blocks of 256 by 1", n, [=] { down_columns<<<dim3(2, 512), 256>>>(x, y, side); }, loop_over(n, axpy));

  const auto sums_of = [=](int length) {
    return loop_over(n / length, [=](int i) {
      unsigned sum = 0;
      for (int k = 0; k < length; ++k) sum += a[i * length + k];
      b[i] = sum;
    });
  };
  row("A tree sum with `t % (2 * d)`", n, [=] { tree_sum<<<grid, 256>>>(a, b); }, sums_of(256));
  row("A warp's sum through a pointer", n, [=] { sum_by_pointer<<<grid, 256>>>(a, b); }, sums_of(32));
  row("A warp's sum behind recursion, on fibers", n, [=] { sum_on_fibers<<<grid, 256>>>(a, b, 0); }, sums_of(32));
  Step** step = zeros<Step*>(1);
  make_step<<<1, 1>>>(step);
  row("A virtual call, which the loop lacks", n, [=] { apply_step<<<grid, 256>>>(step, x, y); },
      loop_over(n, [=](int i) { y[i] = 2 * x[i]; }));
}
