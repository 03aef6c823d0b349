#include <hip/hip_runtime.h>
#include <omp.h>
#include <stdio.h>

__global__ void unused() {}

int main() {
    int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, seen[3] = {}, last = -1, once = 0, locked = 0;
    long sums[4] = {}, order = 0;
#pragma omp parallel num_threads(3)
    {
        seen[omp_get_thread_num()] = a + b + c + d + e + f;
#pragma omp for reduction(+ : sums[0]) lastprivate(last)
        for (int i = 0; i < 100; ++i) sums[0] += i, last = i;
#pragma omp for reduction(+ : sums[1]) schedule(static, 7)
        for (size_t i = 0; i < 100; ++i) sums[1] += i;
#pragma omp for reduction(+ : sums[2]) schedule(dynamic, 3)
        for (long i = 99; i >= 0; --i) sums[2] += i;
#pragma omp for reduction(+ : sums[3])
        for (unsigned i = 1; i < 3; ++i) sums[3] += i;
#pragma omp for ordered
        for (int i = 1; i < 10; ++i) {
#pragma omp ordered
            order = order * 10 + i;
        }
#pragma omp sections
        {
            locked += 10;
#pragma omp section
            once += 10;
        }
#pragma omp master
        seen[0] += 100;
#pragma omp barrier
#pragma omp atomic
        ++last;
#pragma omp single
        ++once;
#pragma omp critical
        ++locked;
    }
#pragma omp parallel if (a == 0)
    once += omp_get_num_threads();
    printf("%d %d %d %d\n", seen[0] + seen[1] + seen[2], last, once, locked);
    printf("%ld %ld %ld %ld %ld\n", sums[0], sums[1], sums[2], sums[3], order);
}
