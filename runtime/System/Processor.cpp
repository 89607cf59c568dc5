// The only file that depends on the processor's architecture.

#include "runtime/System/Processor.h"

#include "runtime/Package/Features.h"

#if defined(__x86_64__)
#include <array>
#include <cpuid.h>
#include <cstring>
#elif defined(__aarch64__) && !defined(__APPLE__)
#include <sys/auxv.h>
#endif

namespace tilewright::host {

#if defined(__x86_64__)

namespace {

struct Leaf {
  unsigned a = 0, b = 0, c = 0, d = 0;
};

Leaf identify(unsigned number, unsigned part = 0) {
  Leaf leaf;
  __get_cpuid_count(number, part, &leaf.a, &leaf.b, &leaf.c, &leaf.d);
  return leaf;
}

bool hasAll(unsigned bits, unsigned wanted) {
  return (bits & wanted) == wanted;
}

} // namespace

// The compiler's own test also asks whether the system saves the registers.
std::vector<std::string> instructionSets() {
  __builtin_cpu_init();
  std::vector<std::string> sets{std::string(feature::hostX86)};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2") ||
      !hasAll(identify(1).c, bit_F16C | bit_MOVBE | bit_POPCNT) ||
      !hasAll(identify(0x80000001).c, bit_LZCNT))
    return sets;
  sets.emplace_back(feature::hostAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    sets.emplace_back(feature::hostAvx512);
  return sets;
}

std::vector<std::string> dotProducts() {
  constexpr unsigned avxVnni = 1U << 4;
  const std::size_t levels = instructionSets().size();
  std::vector<std::string> names;
  if (levels > 1 && identify(7).a > 0 && hasAll(identify(7, 1).a, avxVnni))
    names.emplace_back(feature::hostAvx2Dots);
  if (levels > 2 && __builtin_cpu_supports("avx512vnni"))
    names.emplace_back(feature::hostAvx512Dots);
  return names;
}

std::string processorName() {
  const std::array leaves{identify(0x80000002), identify(0x80000003),
                          identify(0x80000004)};
  std::array<char, sizeof leaves + 1> name = {};
  std::memcpy(name.data(), leaves.data(), sizeof leaves);
  return name.data();
}

void relax() { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

std::vector<std::string> instructionSets() {
  return {std::string(feature::hostArm)};
}

std::vector<std::string> dotProducts() {
  // Every Arm processor that runs macOS has them.
#ifndef __APPLE__
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0)
    return {};
#endif
  return {std::string(feature::hostArmDots)};
}

std::string processorName() { return ""; }

void relax() { asm volatile("yield"); }

#else

std::vector<std::string> instructionSets() { return {}; }
std::vector<std::string> dotProducts() { return {}; }
std::string processorName() { return ""; }
void relax() {}

#endif

} // namespace tilewright::host
