// Makes the textures that a file describes, samples them, and writes the results to another file.
// `cases.py` has the formats. NVIDIA's nvcc builds this too, which is how answers are recorded.
#include <cstdio>
#include <cstring>
#include <vector>

struct Case {
  int resource, kind, bits, channels, width, height, depth, flags, levels, pitch;
  int address[3], filter, read, srgb, normalized, anisotropy, level_filter, seamless;
  float border[4], bias, min_level, max_level;
  int has_view, view_format, view_extent[3], view_levels[2], view_layers[2];
  int call, count, bytes;
};

struct Point {
  float x, y, z;
  int layer;  // Also a gather's channel, and the index of a fetch.
  float level, dx[3], dy[3];
};

template <int call>
__global__ void sample(cudaTextureObject_t t, const Point* points, float4* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const Point p = points[i];
  const float2 dx2 = make_float2(p.dx[0], p.dx[1]), dy2 = make_float2(p.dy[0], p.dy[1]);
  const float4 dx4 = make_float4(p.dx[0], p.dx[1], p.dx[2], 0), dy4 = make_float4(p.dy[0], p.dy[1], p.dy[2], 0);
  float4 r;
  if (call == 0) r = tex1D<float4>(t, p.x);
  if (call == 1) r = tex2D<float4>(t, p.x, p.y);
  if (call == 2) r = tex3D<float4>(t, p.x, p.y, p.z);
  if (call == 3) r = tex1DLayered<float4>(t, p.x, p.layer);
  if (call == 4) r = tex2DLayered<float4>(t, p.x, p.y, p.layer);
  if (call == 5) r = texCubemap<float4>(t, p.x, p.y, p.z);
  if (call == 6) r = texCubemapLayered<float4>(t, p.x, p.y, p.z, p.layer);
  if (call == 7) r = tex1DLod<float4>(t, p.x, p.level);
  if (call == 8) r = tex2DLod<float4>(t, p.x, p.y, p.level);
  if (call == 9) r = tex3DLod<float4>(t, p.x, p.y, p.z, p.level);
  if (call == 10) r = tex1DLayeredLod<float4>(t, p.x, p.layer, p.level);
  if (call == 11) r = tex2DLayeredLod<float4>(t, p.x, p.y, p.layer, p.level);
  if (call == 12) r = texCubemapLod<float4>(t, p.x, p.y, p.z, p.level);
  if (call == 13) r = texCubemapLayeredLod<float4>(t, p.x, p.y, p.z, p.layer, p.level);
  if (call == 14) r = tex1DGrad<float4>(t, p.x, p.dx[0], p.dy[0]);
  if (call == 15) r = tex2DGrad<float4>(t, p.x, p.y, dx2, dy2);
  if (call == 16) r = tex3DGrad<float4>(t, p.x, p.y, p.z, dx4, dy4);
  if (call == 17) r = tex1DLayeredGrad<float4>(t, p.x, p.layer, p.dx[0], p.dy[0]);
  if (call == 18) r = tex2DLayeredGrad<float4>(t, p.x, p.y, p.layer, dx2, dy2);
  if (call == 19) r = texCubemapGrad<float4>(t, p.x, p.y, p.z, dx4, dy4);
  if (call == 20) r = texCubemapLayeredGrad<float4>(t, p.x, p.y, p.z, p.layer, dx4, dy4);
  if (call == 21) r = tex1Dfetch<float4>(t, p.layer);
  if (call == 22) r = tex2Dgather<float4>(t, p.x, p.y, p.layer);
  if (call == 23) {
    const int4 words = tex2D<int4>(t, p.x, p.y);
    memcpy(&r, &words, sizeof r);
  }
  out[i] = r;
}

template <int call = 0>
void launch(const Case& c, cudaTextureObject_t texture, const Point* points, float4* out) {
  if (c.call == call) sample<call><<<(c.count + 63) / 64, 64>>>(texture, points, out, c.count);
  if constexpr (call < 23) launch<call + 1>(c, texture, points, out);
}

#define TRY(call) \
  if (const cudaError_t error = call) return error

// Fills an array from gapless rows, and moves past them.
cudaError_t upload(cudaArray_t array, const Case& c, const char*& data) {
  cudaMemcpy3DParms copy = {};
  TRY(cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array));
  copy.extent.height += !copy.extent.height;
  copy.extent.depth += !copy.extent.depth;
  const size_t row = copy.extent.width * c.bits / 8 * c.channels;
  copy.srcPtr = make_cudaPitchedPtr(const_cast<char*>(data), row, copy.extent.width, copy.extent.height);
  copy.dstArray = array;
  copy.kind = cudaMemcpyHostToDevice;
  data += row * copy.extent.height * copy.extent.depth;
  return cudaMemcpy3D(&copy);
}

cudaError_t describe(const Case& c, const char* data, char* linear, cudaResourceDesc& made) {
  const auto bits = [&](int channel) { return channel < c.channels ? c.bits : 0; };
  const auto format = cudaCreateChannelDesc(bits(0), bits(1), bits(2), bits(3), cudaChannelFormatKind(c.kind));
  const auto extent = make_cudaExtent(c.width, c.height, c.depth);
  made.resType = cudaResourceType(c.resource);
  if (c.resource == cudaResourceTypeArray) {
    TRY(cudaMalloc3DArray(&made.res.array.array, &format, extent, c.flags));
    return upload(made.res.array.array, c, data);
  }
  if (c.resource == cudaResourceTypeMipmappedArray) {
    TRY(cudaMallocMipmappedArray(&made.res.mipmap.mipmap, &format, extent, c.levels, c.flags));
    for (int level = 0; level < c.levels; ++level) {
      cudaArray_t array;
      TRY(cudaGetMipmappedArrayLevel(&array, made.res.mipmap.mipmap, level));
      TRY(upload(array, c, data));
    }
    return cudaSuccess;
  }
  linear += c.flags;  // An offset, to try alignments.
  if (c.resource == cudaResourceTypeLinear) made.res.linear = {linear, format, size_t(c.pitch)};
  if (c.resource == cudaResourceTypePitch2D)
    made.res.pitch2D = {linear, format, size_t(c.width), size_t(c.height), size_t(c.pitch)};
  return cudaMemcpy(linear, data, c.bytes, cudaMemcpyHostToDevice);
}

cudaError_t create(const Case& c, const cudaResourceDesc& resource, cudaTextureObject_t* texture) {
  cudaTextureDesc how = {};
  for (int axis = 0; axis < 3; ++axis) how.addressMode[axis] = cudaTextureAddressMode(c.address[axis]);
  how.filterMode = cudaTextureFilterMode(c.filter);
  how.readMode = cudaTextureReadMode(c.read);
  how.sRGB = c.srgb;
  memcpy(how.borderColor, c.border, sizeof c.border);
  how.normalizedCoords = c.normalized;
  how.maxAnisotropy = c.anisotropy;
  how.mipmapFilterMode = cudaTextureFilterMode(c.level_filter);
  how.mipmapLevelBias = c.bias;
  how.minMipmapLevelClamp = c.min_level;
  how.maxMipmapLevelClamp = c.max_level;
  how.seamlessCubemap = c.seamless;
  cudaResourceViewDesc view = {};
  view.format = cudaResourceViewFormat(c.view_format);
  view.width = c.view_extent[0], view.height = c.view_extent[1], view.depth = c.view_extent[2];
  view.firstMipmapLevel = c.view_levels[0], view.lastMipmapLevel = c.view_levels[1];
  view.firstLayer = c.view_layers[0], view.lastLayer = c.view_layers[1];
  return cudaCreateTextureObject(texture, &resource, &how, c.has_view ? &view : nullptr);
}

int main(int, char** arguments) {
  FILE *in = fopen(arguments[1], "rb"), *out = fopen(arguments[2], "wb");
  char* linear;
  Point* points;
  float4* results;
  cudaMalloc(&linear, 2 << 20), cudaMalloc(&points, 4 << 20), cudaMalloc(&results, 2 << 20);
  linear += -size_t(linear) % 512;
  for (Case c; fread(&c, sizeof c, 1, in);) {
    std::vector<char> data(c.bytes + c.count * sizeof(Point));
    std::vector<float4> got(c.count);
    if (fread(data.data(), 1, data.size(), in) != data.size()) return 1;
    cudaResourceDesc resource = {};
    cudaTextureObject_t texture;
    int status = describe(c, data.data(), linear, resource);
    if (!status) status = create(c, resource, &texture);
    if (!status && c.count) {
      cudaMemcpy(points, data.data() + c.bytes, c.count * sizeof(Point), cudaMemcpyHostToDevice);
      launch(c, texture, points, results);
      status = cudaMemcpy(got.data(), results, c.count * sizeof(float4), cudaMemcpyDeviceToHost);
    }
    if (!status) status = cudaDestroyTextureObject(texture);
    if (c.resource == cudaResourceTypeArray) cudaFreeArray(resource.res.array.array);
    if (c.resource == cudaResourceTypeMipmappedArray) cudaFreeMipmappedArray(resource.res.mipmap.mipmap);
    fwrite(&status, sizeof status, 1, out);
    fwrite(got.data(), sizeof(float4), c.count, out);
  }
  return fclose(out);
}
