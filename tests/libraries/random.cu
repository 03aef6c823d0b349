// Prints what cuRAND's host and device calls give, a line a case. random.txt is its output with
// NVIDIA's own library and compiler, on an H200.
#include <cuda_runtime.h>
#include <curand.h>
#include <curand_kernel.h>

#include <cstdio>
#include <vector>

typedef unsigned long long Wide;
constexpr Wide seeds[] = {0, 7, 0xfedcba9876543210};
void* memory;

void print(unsigned value) { printf(" %u", value); }
void print(Wide value) { printf(" %llu", value); }
void print(float value) { printf(" %.6e", value); }
void print(double value) { printf(" %.14e", value); }

// Prints the status and some of the values. Integers are all in a checksum too.
template <class T, class... Rest>
void show(const char* name, curandStatus_t (*generate)(curandGenerator_t, T*, size_t, Rest...),
          curandGenerator_t generator, size_t count, Rest... rest) {
  const int status = generate(generator, (T*)memory, count, rest...);
  printf("  %s %zu: %d", name, count, status);
  if (!status) {
    std::vector<T> values(count);
    cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost);
    for (size_t index : {size_t(0), size_t(1), count / 2, count - 1}) print(values[index]);
    Wide sum = 0;
    if (T(0.5) == 0) {
      for (T value : values) sum = sum * 31 + Wide(value);
      print(sum);
    }
  }
  printf("\n");
}

void host_calls(curandRngType_t type, Wide seed, Wide offset, int ordering = 0) {
  printf("host %d seed %llu offset %llu ordering %d\n", type, seed, offset, ordering);
  curandGenerator_t g;
  curandCreateGenerator(&g, type);
  const bool quasi = type >= CURAND_RNG_QUASI_DEFAULT;
  quasi ? curandSetQuasiRandomGeneratorDimensions(g, seed)
        : curandSetPseudoRandomGeneratorSeed(g, seed);
  curandSetGeneratorOffset(g, offset);
  if (ordering) curandSetGeneratorOrdering(g, curandOrdering_t(ordering));
  show("integers", curandGenerate, g, 3);
  show("integers", curandGenerate, g, 300000);
  show("wide", curandGenerateLongLong, g, 6000);
  show("uniform", curandGenerateUniform, g, 6000);
  show("normal", curandGenerateNormal, g, 3, 0.f, 1.f);
  show("normal", curandGenerateNormal, g, 300000, 1.f, 2.f);
  show("double", curandGenerateUniformDouble, g, 300000);
  show("double normal", curandGenerateNormalDouble, g, 6000, 1., 2.);
  show("log-normal", curandGenerateLogNormal, g, 6000, .5f, .25f);
  show("double log-normal", curandGenerateLogNormalDouble, g, 6000, .5, .25);
  show("integers", curandGenerate, g, 300000);
  curandSetPseudoRandomGeneratorSeed(g, 1);
  show("with a new seed", curandGenerate, g, 6000);
  curandSetGeneratorOffset(g, 0);
  show("from the start", curandGenerate, g, 6000);
  curandDestroyGenerator(g);
}

struct Results {
  Wide integers[12];
  float floats[16];
  double doubles[16];
};

template <class State>
__device__ void draw(State* state, Results& out) {
  for (int i = 0; i < 5; i++) out.integers[i] = curand(state);
  out.floats[0] = curand_uniform(state);
  out.doubles[0] = curand_uniform_double(state);
  for (int i = 1; i < 4; i++) out.floats[i] = curand_normal(state);
  for (int i = 1; i < 4; i++) out.doubles[i] = curand_normal_double(state);
  for (int i = 4; i < 6; i++) out.floats[i] = curand_log_normal(state, .5f, .25f);
  for (int i = 4; i < 6; i++) out.doubles[i] = curand_log_normal_double(state, .5, .25);
  out.integers[5] = curand(state);
  skipahead(1000003u, state);
  out.integers[6] = curand(state);
}

__device__ void draw_more(void*, Results&) {}
__device__ void draw_more(curandStateMRG32k3a_t* state, Results& out) {
  skipahead_subsequence(77, state);
  out.integers[8] = curand(state);
}
__device__ void draw_more(curandStatePhilox4_32_10_t* state, Results& out) {
  const uint4 four = curand4(state);
  out.integers[8] = four.x, out.integers[9] = four.w;
  out.floats[10] = curand_uniform4(state).z;
  const float4 normal = curand_normal4(state);
  out.floats[11] = normal.y, out.floats[12] = normal.z;
  out.floats[13] = curand_log_normal4(state, .5f, .25f).w;
  out.doubles[10] = curand_uniform2_double(state).y;
  out.doubles[11] = curand_uniform4_double(state).z;
  out.doubles[12] = curand_normal4_double(state).w;
  out.doubles[13] = curand_log_normal4_double(state, .5, .25).z;
  out.integers[10] = curand(state);
  out.integers[11] = curand_Philox4x32_10(four, make_uint2(1, 2)).y;
}

template <class State>
__global__ void pseudo(Wide seed, Wide subsequence, Wide offset, Results* out) {
  State state;
  curand_init(seed, subsequence, offset, &state);
  draw(&state, *out);
  out->floats[6] = curand_normal2(&state).y;
  out->floats[7] = curand_log_normal2(&state, .5f, .25f).x;
  out->doubles[6] = curand_normal2_double(&state).y;
  out->doubles[7] = curand_log_normal2_double(&state, .5, .25).x;
  skipahead_sequence(12345, &state);
  out->integers[7] = curand(&state);
  draw_more(&state, *out);
}

template <class State, class Word, class... Scramble>
__global__ void quasi(Word* directions, Results* out, Scramble... scramble) {
  State state;
  curand_init(directions, scramble..., 12345, &state);
  draw(&state, *out);
}

void show_results(const char* name, size_t size) {
  Results results;
  cudaMemcpy(&results, memory, sizeof results, cudaMemcpyDeviceToHost);
  cudaMemset(memory, 0, sizeof results);
  printf("%s of %zu bytes\n ", name, size);
  for (Wide value : results.integers) print(value);
  for (float value : results.floats)
    if (value) print(value);
  for (double value : results.doubles)
    if (value) print(value);
  printf("\n");
}

template <class State>
void pseudo_calls(const char* name) {
  const Wide places[][2] = {{0, 0}, {1234567, 3}, {0x123456789abcd, 0xfedcba9876543211}};
  for (int i = 0; i < 3; i++) {
    pseudo<State><<<1, 1>>>(seeds[i], places[i][0], places[i][1], (Results*)memory);
    show_results(name, sizeof(State));
  }
}

template <class Plain, class Scrambled, class Word, int bits>
void quasi_calls(Word (*vectors)[bits]) {
  Wide sum = 0;
  for (int i = 0; i < 20000; i++)
    for (Word word : vectors[i]) sum = sum * 31 + word;
  printf("directions %llu\n", sum);
  Word* directions = (Word*)memory + 1024;
  cudaMemcpy(directions, vectors[777], sizeof *vectors, cudaMemcpyHostToDevice);
  quasi<Plain><<<1, 1>>>(directions, (Results*)memory);
  show_results("Sobol", sizeof(Plain));
  quasi<Scrambled><<<1, 1>>>(directions, (Results*)memory, Word(0x9e3779b97f4a7c15));
  show_results("scrambled Sobol", sizeof(Scrambled));
}

int main() {
  cudaMalloc(&memory, 8 << 20);
  cudaMemset(memory, 0, sizeof(Results));
  pseudo_calls<curandState>("XORWOW");
  pseudo_calls<curandStatePhilox4_32_10_t>("Philox");
  pseudo_calls<curandStateMRG32k3a>("MRG32k3a");
  curandDirectionVectors32_t* narrow;
  curandGetDirectionVectors32(&narrow, CURAND_DIRECTION_VECTORS_32_JOEKUO6);
  quasi_calls<curandStateSobol32, curandStateScrambledSobol32>(narrow);
  curandDirectionVectors64_t* wide;
  curandGetDirectionVectors64(&wide, CURAND_DIRECTION_VECTORS_64_JOEKUO6);
  quasi_calls<curandStateSobol64, curandStateScrambledSobol64>(wide);

  for (auto type :
       {CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_PSEUDO_MRG32K3A}) {
    host_calls(type, seeds[1], 0);
    host_calls(type, seeds[2], 0x123456789ab);
  }
  host_calls(CURAND_RNG_PSEUDO_MRG32K3A, 0, 5, CURAND_ORDERING_PSEUDO_LEGACY);
  host_calls(CURAND_RNG_QUASI_DEFAULT, 3, 0);
  host_calls(CURAND_RNG_QUASI_SOBOL64, 20, 0x123456789ab);
  return cudaDeviceSynchronize();
}
