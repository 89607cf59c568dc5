// Three calls would tie the compiler to glibc 2.36 and GCC 12, where all else
// in the wheel makes do with glibc 2.34 and GCC 11. The linker sends them here.

#include <cstdint>
#include <random>

asm(".symver olderHypot, hypot@GLIBC_2.2.5");
asm(".symver olderWait, "
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");

extern "C" double olderHypot(double x, double y);
extern "C" void olderWait(void *condition, void *lock);

extern "C" double wrappedHypot(double x, double y) asm("__wrap_hypot");
extern "C" void wrappedWait(void *condition, void *lock) asm(
    "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
extern "C" std::uint32_t wrappedRandom() asm("__wrap_arc4random");

double wrappedHypot(double x, double y) { return olderHypot(x, y); }
void wrappedWait(void *condition, void *lock) { olderWait(condition, lock); }
std::uint32_t wrappedRandom() { return std::random_device()(); }
