// The loop of compute.fp32 in C: 12 chains of 16 floats on every core. Prints GFLOP/s.
#include <omp.h>
#include <stdio.h>

typedef float vector __attribute__((vector_size(64)));
enum { CHAINS = 12, ROUNDS = 4000000, TRIES = 15 };

static volatile float coefficients[3] = {-1, 5, 6}, sink;

static void chains(void) {
    const float a = coefficients[0], b = coefficients[1], c = coefficients[2];
    vector x[CHAINS];
    for (int k = 0; k < CHAINS; k++) x[k] = (vector){0} + (b + k);
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
        for (int k = 0; k < CHAINS; k++) x[k] = (x[k] * a + b) * a + c;
    }
    for (int k = 0; k < CHAINS; k++)
        for (int lane = 0; lane < 16; lane++) sink += x[k][lane];
}

int main(void) {
    for (int try = 0; try < TRIES; try++) {
        const double began = omp_get_wtime();
#pragma omp parallel
        chains();
        const double operations = 4.0 * 16 * CHAINS * ROUNDS * omp_get_max_threads();
        printf("%f\n", operations / (omp_get_wtime() - began) / 1e9);
    }
}
