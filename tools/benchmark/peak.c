// Keeps one core's multiply-add units full. peak.py compiles it for the host.

#if defined(__AVX512F__)
enum { Lanes = 16, Chains = 24 };
#elif defined(__AVX__)
enum { Lanes = 8, Chains = 12 };
#elif defined(__aarch64__)
enum { Lanes = 4, Chains = 24 };
#else
enum { Lanes = 4, Chains = 12 };
#endif

typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

/// Advances enough independent chains to hide the units' latency, few enough to
/// stay in registers. Returns the number of arithmetic operations done.
double multiplyAdd(long steps) {
  // Volatile, so that the compiler can neither fold nor drop the work.
  volatile Vector opaque = (Vector){0} + 0.5F;
  const Vector factor = opaque;
  Vector chains[Chains];
  for (int i = 0; i < Chains; ++i)
    chains[i] = opaque;
  for (long step = 0; step < steps; ++step) {
#pragma clang loop unroll(full)
    for (int i = 0; i < Chains; ++i)
      chains[i] = chains[i] * factor + factor;
  }
  for (int i = 0; i < Chains; ++i)
    opaque = chains[i];
  return 2.0 * Lanes * Chains * (double)steps;
}
