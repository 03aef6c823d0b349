// The benchmark kernels, in the common ground of CUDA and OpenCL C.
#ifdef __OPENCL_VERSION__
#define KERNEL(name) __kernel void name(int n, GLOBAL const float *x, GLOBAL const float *y, GLOBAL float *out)
#define GLOBAL __global
#define SHARED __local
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define TX ((int)get_local_id(0))
#define TY ((int)get_local_id(1))
#define BX ((int)get_group_id(0))
#define BY ((int)get_group_id(1))
#define THREADS ((int)get_local_size(0))
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define ALL ((int)get_global_size(0))
#define sinf sin
#define expf exp
#define rsqrtf rsqrt
#define atomicAdd atomic_add
// OpenCL has no shuffles, so a warp sums through local memory, and every warp must take part.
#define WARP_SUM(v, wanted)                                                \
  for (int d = 16; d > 0; d >>= 1) {                                       \
    exchange[TX] = v, SYNC(), v += exchange[TX % 32 + d < 32 ? TX + d : TX], SYNC(); \
  }
#else
#define KERNEL(name) extern "C" __global__ void name(int n, const float *x, const float *y, float *out)
#define GLOBAL
#define SHARED __shared__
#define SYNC() __syncthreads()
#define TX ((int)threadIdx.x)
#define TY ((int)threadIdx.y)
#define BX ((int)blockIdx.x)
#define BY ((int)blockIdx.y)
#define THREADS ((int)blockDim.x)
#define X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define ALL ((int)(gridDim.x * blockDim.x))
#define WARP_SUM(v, wanted) \
  if (wanted)               \
    for (int d = 16; d > 0; d >>= 1) v += __shfl_down_sync(0xffffffff, v, d);
#endif

KERNEL(saxpy) {
  int i = X;
  if (i < n) out[i] = 2 * x[i] + out[i];
}

KERNEL(saxpy_grid_stride) {
  for (int i = X; i < n; i += ALL) out[i] = 2 * x[i] + out[i];
}

KERNEL(stencil) {
  int column = X, row = Y, i = row * n + column;
  if (column > 0 && column < n - 1 && row > 0 && row < n - 1) {
    out[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

KERNEL(sine) {
  int i = X;
  if (i < n) out[i] = sinf(x[i]);
}

KERNEL(matmul_tiled) {
  SHARED float a[16][16], b[16][16];
  int tx = TX, ty = TY, row = BY * 16 + ty, column = BX * 16 + tx;
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    a[ty][tx] = x[row * n + t + tx];
    b[ty][tx] = y[(t + ty) * n + column];
    SYNC();
    for (int k = 0; k < 16; k++) sum += a[ty][k] * b[k][tx];
    SYNC();
  }
  out[row * n + column] = sum;
}

KERNEL(matmul_plain) {
  int row = Y, column = X;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += x[row * n + k] * y[k * n + column];
  out[row * n + column] = sum;
}

KERNEL(reduce_tree) {
  SHARED float s[256];
  int t = TX, i = X;
  s[t] = i < n ? x[i] : 0.0f;
  SYNC();
  for (int d = THREADS / 2; d > 0; d >>= 1) {
    if (t < d) s[t] += s[t + d];
    SYNC();
  }
  if (t == 0) out[BX] = s[0];
}

KERNEL(reduce_shuffle) {
  SHARED float part[32], exchange[256];
  int i = X, lane = TX % 32, warp = TX / 32;
  float v = i < n ? x[i] : 0.0f;
  WARP_SUM(v, true)
  if (lane == 0) part[warp] = v;
  SYNC();
  v = warp == 0 && lane < THREADS / 32 ? part[lane] : 0.0f;
  WARP_SUM(v, warp == 0)
  if (TX == 0) out[BX] = v;
}

KERNEL(scan) {
  SHARED float s[256];
  int t = TX, i = X;
  s[t] = x[i];
  for (int d = 1; d < THREADS; d *= 2) {
    SYNC();
    float v = t >= d ? s[t - d] : 0.0f;
    SYNC();
    s[t] += v;
  }
  out[i] = s[t];
}

KERNEL(transpose) {
  SHARED float tile[32][33];
  for (int j = TY; j < 32; j += 8) tile[j][TX] = x[(BY * 32 + j) * n + BX * 32 + TX];
  SYNC();
  for (int j = TY; j < 32; j += 8) out[(BX * 32 + j) * n + BY * 32 + TX] = tile[TX][j];
}

KERNEL(histogram) {
  SHARED int bins[256];
  bins[TX] = 0;
  SYNC();
  for (int i = BX * 4096 + TX; i < (BX + 1) * 4096; i += THREADS) atomicAdd(&bins[(int)(x[i] * 256)], 1);
  SYNC();
  out[X] = bins[TX];
}

KERNEL(nbody) {
  int i = X;
  float force = 0;
  for (int j = 0; j < n; j++) {
    float dx = x[j] - x[i], dy = y[j] - y[i], inverse = rsqrtf(dx * dx + dy * dy + 0.01f);
    force += inverse * inverse * inverse;
  }
  out[i] = force;
}

KERNEL(mandelbrot) {
  float a = 3.0f * X / n - 2, b = 3.0f * Y / n - 1.5f, re = 0, im = 0;
  int turns = 0;
  for (; turns < 256 && re * re + im * im < 4; turns++) {
    float next = re * re - im * im + a;
    im = 2 * re * im + b, re = next;
  }
  out[Y * n + X] = turns;
}

KERNEL(gather) {
  int i = X;
  if (i < n) out[i] = y[(int)(x[i] * 65536)];
}
