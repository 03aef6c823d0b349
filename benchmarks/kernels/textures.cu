// An image is rotated a little and magnified, with bilinear filtering.

__device__ float2 source_of(int x, int y) { return make_float2(.9f * x + .1f * y, .9f * y - .1f * x + 50); }

extern "C" __global__ void by_texture(cudaTextureObject_t texture, const float*, int side, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const float2 at = source_of(x, y);
  out[y * side + x] = tex2D<float>(texture, at.x, at.y);
}

// The same in plain arithmetic, with weights of 8 bits.
extern "C" __global__ void by_loads(cudaTextureObject_t, const float* image, int side, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const float2 at = source_of(x, y);
  const int u = floorf(at.x * 256 - 127.5f), v = floorf(at.y * 256 - 127.5f);
  const float a = (u & 255) / 256.f, b = (v & 255) / 256.f;
  const int left = min(max(u >> 8, 0), side - 1), right = min(max((u >> 8) + 1, 0), side - 1);
  const int top = min(max(v >> 8, 0), side - 1) * side, bottom = min(max((v >> 8) + 1, 0), side - 1) * side;
  out[y * side + x] = (1 - b) * ((1 - a) * image[top + left] + a * image[top + right]) +
                      b * ((1 - a) * image[bottom + left] + a * image[bottom + right]);
}
