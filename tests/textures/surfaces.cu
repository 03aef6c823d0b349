// Writes and reads surfaces, and compares with the same done to a host's copy. It is right with
// NVIDIA's nvcc on an H200 too.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

#define EXPECT(condition) \
  if (!(condition)) printf("line %d: shape %d, %zu bytes, mode %d\n", __LINE__, shape, sizeof(T), mode)

constexpr int row_bytes = 84;  // No multiple of the larger accesses.

template <class T>
__global__ void swap_texels(cudaSurfaceObject_t s, int shape, cudaSurfaceBoundaryMode mode, const int3* places, T* values,
                     int count) {
  for (int i = 0; i < count; ++i) {
    const auto [x, y, z] = places[i];
    const T v = values[i];
    T* old = &values[i];
    if (shape == 0) *old = surf1Dread<T>(s, x, mode), surf1Dwrite(v, s, x, mode);
    if (shape == 1) surf2Dread(old, s, x, y, mode), surf2Dwrite(v, s, x, y, mode);
    if (shape == 2) surf3Dread(old, s, x, y, z, mode), surf3Dwrite(v, s, x, y, z, mode);
    if (shape == 3) surf1DLayeredread(old, s, x, z, mode), surf1DLayeredwrite(v, s, x, z, mode);
    if (shape == 4) surf2DLayeredread(old, s, x, y, z, mode), surf2DLayeredwrite(v, s, x, y, z, mode);
    if (shape == 5) surfCubemapread(old, s, x, y, z, mode), surfCubemapwrite(v, s, x, y, z, mode);
    if (shape == 6) surfCubemapLayeredread(old, s, x, y, z, mode), surfCubemapLayeredwrite(v, s, x, y, z, mode);
    __threadfence();
  }
}

template <class T>
void test(int shape, cudaSurfaceBoundaryMode mode) {
  const int heights[] = {0, 4, 4, 0, 4, 21, 21}, depths[] = {0, 0, 3, 3, 3, 6, 12}, flags[] = {0, 0, 0, 1, 1, 4, 5};
  const int rows = std::max(heights[shape], 1), planes = std::max(depths[shape], 1), count = 40, size = sizeof(T);
  std::vector<char> host(row_bytes * rows * planes), after(host.size());
  for (char& byte : host) byte = rand();
  const auto format = cudaCreateChannelDesc<uchar4>();
  cudaResourceDesc resource = {};
  cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(21, heights[shape], depths[shape]),
                    flags[shape] | cudaArraySurfaceLoadStore);
  cudaMemcpy3DParms in = {}, out = {};
  in.extent = out.extent = make_cudaExtent(21, rows, planes);
  in.kind = out.kind = cudaMemcpyDefault;
  in.dstArray = out.srcArray = resource.res.array.array;
  in.srcPtr = make_cudaPitchedPtr(host.data(), row_bytes, 21, rows);
  out.dstPtr = make_cudaPitchedPtr(after.data(), row_bytes, 21, rows);
  EXPECT(!cudaMemcpy3D(&in));
  cudaSurfaceObject_t surface;
  EXPECT(!cudaCreateSurfaceObject(&surface, &resource));

  int3* places;
  T *values, wanted[count] = {};
  cudaMallocHost(&places, count * sizeof(int3)), cudaMallocHost(&values, sizeof wanted);
  const int beyond = mode != cudaBoundaryModeTrap, columns = row_bytes / size;
  for (int i = 0; i < count; ++i) {
    const int x = rand() % (columns + 2 * beyond) - beyond;
    const int y = heights[shape] ? rand() % (rows + 2 * beyond) - beyond : 0;
    const int z = depths[shape] ? rand() % (planes + beyond) : 0;
    places[i] = make_int3(x * size, y, z);
    memset(&values[i], i + 1, size);
    const int own_x = std::clamp(x, 0, columns - 1), own_y = std::clamp(y, 0, rows - 1), own_z = std::min(z, planes - 1);
    if (mode == cudaBoundaryModeZero && (own_x != x || own_y != y || own_z != z)) continue;
    char* bytes = &host[(own_z * rows + own_y) * row_bytes + own_x * size];
    memcpy(&wanted[i], bytes, size);
    memcpy(bytes, &values[i], size);
  }
  swap_texels<<<1, 1>>>(surface, shape, mode, places, values, count);
  EXPECT(!cudaMemcpy3D(&out));
  EXPECT(after == host);
  EXPECT(!memcmp(values, wanted, sizeof wanted));
  cudaResourceDesc described;
  EXPECT(!cudaGetSurfaceObjectResourceDesc(&described, surface) && described.res.array.array == in.dstArray);
  EXPECT(!cudaDestroySurfaceObject(surface) && !cudaFreeArray(in.dstArray));
}

int main() {
  for (int shape = 0; shape < 7; ++shape) {
    for (auto mode : {cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap}) {
      test<char>(shape, mode), test<uchar2>(shape, mode), test<int>(shape, mode);
      test<short4>(shape, mode), test<uint4>(shape, mode);
    }
  }
  puts("right");
}
