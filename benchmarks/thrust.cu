// With "sort", prints the CPU time of thrust::sort and of std::sort. Otherwise runs nine algorithms once.
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <random>

template <class Work>
double cpu_milliseconds(Work work) {
  const clock_t start = clock();
  work();
  return 1e3 * (clock() - start) / CLOCKS_PER_SEC;
}

bool compare_sorts() {
  thrust::host_vector<int> numbers(1'000'000);
  std::generate(numbers.begin(), numbers.end(), std::mt19937());
  double ours = 1e9, standard = 1e9;
  for (int round = 0; round < 5; ++round) {
    thrust::device_vector<int> device = numbers;
    std::vector<int> host(numbers.begin(), numbers.end());
    ours = std::min(ours, cpu_milliseconds([&] { thrust::sort(device.begin(), device.end()); }));
    standard = std::min(standard, cpu_milliseconds([&] { std::sort(host.begin(), host.end()); }));
    if (thrust::host_vector<int>(host) != device) return false;
  }
  printf("%f %f\n", ours, standard);
  return true;
}

bool nine_algorithms() {
  constexpr int count = 10'000;
  const auto is_odd = [] __host__ __device__(int x) { return x % 2 == 1; };
  thrust::device_vector<int> numbers(count), odd(count);
  thrust::sequence(numbers.begin(), numbers.end());
  thrust::transform(numbers.begin(), numbers.end(), numbers.begin(), [] __host__ __device__(int x) { return x % 100; });
  thrust::sort(numbers.begin(), numbers.end());
  const auto end = thrust::unique(numbers.begin(), numbers.end());
  const auto odd_end = thrust::copy_if(numbers.begin(), end, odd.begin(), is_odd);
  thrust::inclusive_scan(odd.begin(), odd_end, odd.begin());
  return thrust::reduce(numbers.begin(), end) == 4950 && thrust::count_if(numbers.begin(), end, is_odd) == 50 &&
         *thrust::max_element(odd.begin(), odd_end) == 2500;
}

int main(int count, char**) { return !(count > 1 ? compare_sorts() : nine_algorithms()); }
