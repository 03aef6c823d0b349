// What the kernels of textures.cu do, as a plain loop.
#include <algorithm>
#include <cmath>

extern "C" void by_loop(const float* __restrict__ image, int side, float* __restrict__ out) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const int u = std::floor((.9f * x + .1f * y) * 256 - 127.5f),
                v = std::floor((.9f * y - .1f * x + 50) * 256 - 127.5f);
      const float a = (u & 255) / 256.f, b = (v & 255) / 256.f;
      const int left = std::clamp(u >> 8, 0, side - 1), right = std::clamp((u >> 8) + 1, 0, side - 1);
      const int top = std::clamp(v >> 8, 0, side - 1) * side, bottom = std::clamp((v >> 8) + 1, 0, side - 1) * side;
      out[y * side + x] = (1 - b) * ((1 - a) * image[top + left] + a * image[top + right]) +
                          b * ((1 - a) * image[bottom + left] + a * image[bottom + right]);
    }
  }
}
