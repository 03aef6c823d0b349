// HIP's calls for textures. The argument names a case.
#include <hip/hip_runtime.h>

#include <unistd.h>

#include <numeric>
#include <string>
#include <vector>

#define EXPECT(...) \
  if (!(__VA_ARGS__)) printf("line %d: %s\n", __LINE__, #__VA_ARGS__)
#define CHECK(...) EXPECT((__VA_ARGS__) == hipSuccess)
#define REFUSED(...) EXPECT((__VA_ARGS__) == hipErrorInvalidValue)

const hipChannelFormatDesc floats = hipCreateChannelDesc<float>();
float* result;

// Texel (x, y) holds 8y + x.
hipArray_t counting() {
  std::vector<float> data(32);
  std::iota(data.begin(), data.end(), 0);
  hipArray_t array;
  CHECK(hipMallocArray(&array, &floats, 8, 4));
  CHECK(hipMemcpy2DToArray(array, 0, 0, data.data(), 32, 32, 4, hipMemcpyHostToDevice));
  return array;
}

float synchronized() {
  CHECK(hipDeviceSynchronize());
  return *result;
}

__global__ void sample(hipTextureObject_t texture, float x, float y, float* out) { tex2D(out, texture, x, y); }

void descriptions() {
  hipResourceDesc resource = {};
  resource.res.array.array = counting();
  hipTextureDesc how = {};
  how.addressMode[0] = hipAddressModeBorder, how.filterMode = hipFilterModeLinear, how.borderColor[0] = 5;
  hipTextureObject_t texture;
  CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  sample<<<1, 1>>>(texture, 0, 1.5, result);
  EXPECT(synchronized() == 6.5);

  hipTextureDesc told;
  HIP_TEXTURE_DESC driver_how;
  HIP_RESOURCE_DESC driver_resource;
  CHECK(hipGetTextureObjectTextureDesc(&told, texture));
  EXPECT(!memcmp(&told, &how, sizeof how));
  CHECK(hipTexObjectGetTextureDesc(&driver_how, texture));
  CHECK(hipTexObjectGetResourceDesc(&driver_resource, texture));
  EXPECT(driver_how.flags == HIP_TRSF_READ_AS_INTEGER && driver_resource.res.array.hArray == resource.res.array.array);
  CHECK(hipDestroyTextureObject(texture));
  REFUSED(hipDestroyTextureObject(texture));
  REFUSED(hipGetTextureObjectTextureDesc(&told, texture));
  driver_how.flags = HIP_TRSF_NORMALIZED_COORDINATES;
  CHECK(hipTexObjectCreate(&texture, &driver_resource, &driver_how, nullptr));
  sample<<<1, 1>>>(texture, 0.5, 0.5, result);
  EXPECT(synchronized() == 15.5);
  REFUSED(hipDestroySurfaceObject((hipSurfaceObject_t)texture));

  CHECK(hipSetDevice(1));
  REFUSED(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  CHECK(hipFreeArray(resource.res.array.array));
  EXPECT(hipCreateTextureObject(&texture, &resource, &how, nullptr) == hipErrorInvalidHandle);
  float* memory;
  for (int turn = 0; turn < 3; ++turn) {  // Whatever came before, an allocation is aligned.
    CHECK(hipMalloc(&memory, 100));
    resource.resType = hipResourceTypeLinear, resource.res.linear = {memory, floats, 100};
    CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  }
  hipResourceDesc again;
  CHECK(hipGetTextureObjectResourceDesc(&again, texture));
  EXPECT(again.res.linear.devPtr == memory && again.res.linear.sizeInBytes == 100 && again.res.linear.desc.x == 32);
  for (void* wrong : {(void*)nullptr, (void*)(memory + 1), aligned_alloc(512, 512)}) {
    resource.res.linear.devPtr = wrong;
    REFUSED(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  }
}

texture<float, 2> plane;
static texture<uchar4, 1, hipReadModeNormalizedFloat> bytes;

__device__ __noinline__ float by_value(texture<float, 2> reference, float x) { return tex2D(reference, x, 1.5f); }
__global__ void read_plane(float x, float* out) { *out = by_value(plane, x) + tex2Dgather(plane, 1, 1).w; }
__global__ void read_bytes(int index, float* out) { *out = tex1Dfetch(bytes, index).z; }

void references() {
  hipArray_t array = counting(), told;
  CHECK(hipBindTextureToArray(plane, array));
  read_plane<<<1, 1>>>(2, result);
  EXPECT(synchronized() == 10);
  CHECK(hipTexRefSetFilterMode(&plane, hipFilterModeLinear));
  read_plane<<<1, 1>>>(2, result);
  CHECK(hipTexRefGetArray(&told, &plane));
  CHECK(hipUnbindTexture(plane));
  EXPECT(synchronized() == 9.5 && told == array);
  REFUSED(hipTexRefGetArray(&told, &plane));

  char* memory;
  size_t offset;
  CHECK(hipMalloc(&memory, 1024));
  CHECK(hipMemset(memory, 0, 1024));
  CHECK(hipMemset(memory + 522, 255, 1));
  REFUSED(hipBindTexture(nullptr, bytes, memory + 520));
  CHECK(hipBindTexture(&offset, bytes, memory + 520));
  read_bytes<<<1, 1>>>(offset / 4, result);
  EXPECT(synchronized() == 1 && offset == 8);
  CHECK(hipMemcpyFromArray(memory, array, 0, 0, 128, hipMemcpyDefault));
  CHECK(hipBindTexture2D(nullptr, plane, memory, 8, 2, 64));
  read_plane<<<1, 1>>>(2, result);
  EXPECT(synchronized() == 17.5);
  texture<float> unknown;
  EXPECT(hipBindTexture(nullptr, unknown, memory) == hipErrorInvalidSymbol);
}

// Copies that run on from row to row, that cross devices, and that a graph makes.
void array_copies() {
  hipArray_t array = counting(), other;
  float data[32], wanted[32];
  std::iota(wanted, wanted + 32, 0);
  std::iota(data, data + 32, 100);
  std::copy_n(data, 23, wanted + 3);
  CHECK(hipMemcpyToArray(array, 12, 0, data, 92, hipMemcpyHostToDevice));
  CHECK(hipSetDevice(1));
  CHECK(hipMallocArray(&other, &floats, 8, 4));
  CHECK(hipMemcpy2DArrayToArray(other, 0, 0, array, 0, 0, 32, 4, hipMemcpyDeviceToDevice));
  CHECK(hipMemcpyFromArray(data, other, 0, 0, 128, hipMemcpyDeviceToHost));
  EXPECT(!memcmp(data, wanted, 128));
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemcpy2DFromArrayAsync(result, 4, other, 4, 1, 4, 3, hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(executable, stream));
  EXPECT(synchronized() == wanted[9] && result[2] == wanted[25]);
}

// Work that was submitted before a texture's end still has it, and a reset gives all memory back.
void lifetimes() {
  hipResourceDesc resource = {};
  resource.res.array.array = counting();
  hipTextureDesc how = {};
  hipTextureObject_t texture;
  CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  sample<<<1, 1>>>(texture, 0, 0, result);
  EXPECT(synchronized() == 0);
  static volatile bool is_open;
  CHECK(hipLaunchHostFunc(0, [](void*) { while (!is_open) usleep(100); }, nullptr));
  sample<<<1, 1>>>(texture, 3, 2, result);
  CHECK(hipDestroyTextureObject(texture));
  is_open = true;
  EXPECT(synchronized() == 19);
  for (int turn = 0; turn < 5; ++turn) {  // More than the device has.
    hipMipmappedArray_t mipmap;
    CHECK(hipMallocMipmappedArray(&mipmap, &floats, make_hipExtent(4096, 4096, 0), 5));
    resource.resType = hipResourceTypeMipmappedArray, resource.res.mipmap.mipmap = mipmap;
    how.normalizedCoords = true;
    CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
    CHECK(turn % 2 ? hipFreeMipmappedArray(mipmap) : hipDeviceReset());
  }
  REFUSED(hipDestroyTextureObject(texture));
}

void mipmaps_in_texels() {
  for (int levels : {1, 2}) {
    hipResourceDesc resource = {hipResourceTypeMipmappedArray};
    hipArray_t level;
    CHECK(hipMallocMipmappedArray(&resource.res.mipmap.mipmap, &floats, make_hipExtent(8, 4, 0), levels));
    CHECK(hipGetMipmappedArrayLevel(&level, resource.res.mipmap.mipmap, 0));
    CHECK(hipMemcpy2DArrayToArray(level, 0, 0, counting(), 0, 0, 32, 4, hipMemcpyDeviceToDevice));
    hipTextureDesc how = {};
    hipTextureObject_t texture;
    if (levels > 1) {
      REFUSED(hipCreateTextureObject(&texture, &resource, &how, nullptr));
    } else {
      CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
      sample<<<1, 1>>>(texture, 3, 2, result);
      EXPECT(synchronized() == 19);
    }
  }
}

int main(int, char** arguments) {
  const std::string name = arguments[1];
  CHECK(hipHostMalloc(&result, 64));
  if (name == "descriptions") descriptions();
  if (name == "references") references();
  if (name == "array_copies") array_copies();
  if (name == "lifetimes") lifetimes();
  if (name == "mipmaps_in_texels") mipmaps_in_texels();
  puts("right");
}
