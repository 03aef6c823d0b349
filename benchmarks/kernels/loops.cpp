// What each benchmark kernel computes, as a plain OpenMP loop.
#include <cmath>

#define LOOP(name) extern "C" void name(int n, const float *__restrict x, const float *__restrict y, float *__restrict out)
#define FOR(i, from, to) _Pragma("omp parallel for") for (int i = from; i < to; i++)

LOOP(saxpy) { FOR(i, 0, n) out[i] = 2 * x[i] + out[i]; }
LOOP(saxpy_grid_stride) { saxpy(n, x, y, out); }
LOOP(sine) { FOR(i, 0, n) out[i] = sinf(x[i]); }
LOOP(gather) { FOR(i, 0, n) out[i] = y[(int)(x[i] * 65536)]; }

LOOP(stencil) {
  FOR(row, 1, n - 1) for (int i = row * n + 1; i < row * n + n - 1; i++) {
    out[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

LOOP(matmul_plain) {
  FOR(row, 0, n) {
    for (int column = 0; column < n; column++) out[row * n + column] = 0;
    for (int k = 0; k < n; k++) {
      for (int column = 0; column < n; column++) out[row * n + column] += x[row * n + k] * y[k * n + column];
    }
  }
}
LOOP(matmul_tiled) { matmul_plain(n, x, y, out); }

LOOP(reduce_tree) {
  FOR(block, 0, n / 256) {
    float sum = 0;
    for (int t = 0; t < 256; t++) sum += x[block * 256 + t];
    out[block] = sum;
  }
}
LOOP(reduce_shuffle) { reduce_tree(n, x, y, out); }

LOOP(scan) {
  FOR(block, 0, n / 256) {
    float sum = 0;
    for (int i = block * 256; i < block * 256 + 256; i++) out[i] = sum += x[i];
  }
}

LOOP(transpose) {
  FOR(row, 0, n) for (int column = 0; column < n; column++) out[row * n + column] = x[column * n + row];
}

LOOP(histogram) {
  FOR(block, 0, n / 4096) {
    int bins[256] = {};
    for (int i = block * 4096; i < (block + 1) * 4096; i++) bins[(int)(x[i] * 256)]++;
    for (int t = 0; t < 256; t++) out[block * 256 + t] = bins[t];
  }
}

LOOP(nbody) {
  FOR(i, 0, n) {
    float force = 0;
    for (int j = 0; j < n; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i], inverse = 1 / sqrtf(dx * dx + dy * dy + 0.01f);
      force += inverse * inverse * inverse;
    }
    out[i] = force;
  }
}

LOOP(mandelbrot) {
  _Pragma("omp parallel for schedule(dynamic)") for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
    float a = 3.0f * j / n - 2, b = 3.0f * i / n - 1.5f, re = 0, im = 0;
    int turns = 0;
    for (; turns < 256 && re * re + im * im < 4; turns++) {
      float next = re * re - im * im + a;
      im = 2 * re * im + b, re = next;
    }
    out[i * n + j] = turns;
  }
}
