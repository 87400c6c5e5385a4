// Prints the most float32 operations that one core does in a second, with vectors of VECTOR_BYTES.
#include <stdio.h>
#include <time.h>

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

// Enough independent sums to hide the latency, and few enough to stay in registers.
#define EACH_SUM(DO) DO(a) DO(b) DO(c) DO(d) DO(e) DO(f) DO(g) DO(h) DO(i) DO(j) DO(k) DO(l)
enum { kSums = 12, kSteps = 200000, kTrials = 3000 };

volatile float unknown = 0.5f;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
  double best = 1e9;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Vector zero = {0}, factor = zero + unknown, term = zero + unknown;
#define START(sum) Vector sum = zero + unknown;
#define STEP(sum) sum = sum * factor + term;
#define USE(sum) for (int lane = 0; lane < VECTOR_BYTES / 4; ++lane) unknown = sum[lane] / 2;
    EACH_SUM(START)
    const double start = now();
    for (int step = 0; step < kSteps; ++step) {
      EACH_SUM(STEP)
    }
    EACH_SUM(USE)
    const double seconds = now() - start;
    if (seconds < best) best = seconds;
  }
  printf("%.0f\n", 2.0 * kSums * (VECTOR_BYTES / 4) * kSteps / best);
}
