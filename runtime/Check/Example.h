// The examples that a package carries: inputs that follow from seeds, and a
// sample of the reference's answer. docs/formats.md fixes both rules.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <span>

namespace tilewright {

/// Output number `index`, from 0, of the SplitMix64 generator.
std::uint64_t randomBits(std::uint64_t seed, std::uint64_t index);

/// The arrays that an example of a program or a kernel has.
struct Signature {
  std::vector<format::OperandT> inputs;
  std::vector<format::OperandT> outputs;
};

Signature signatureOf(const format::ProgramT &program);
Signature signatureOf(const format::KernelT &kernel);

/// Floats are kept away from zero, as some are divisors.
std::vector<std::byte> drawArray(const format::DrawT &draw,
                                 const format::OperandT &array);

/// What a kernel's output holds before an example runs: zeros, or if the kernel
/// updates it, the draw of seed 0 from 0 to 1.
std::vector<std::byte> startingContents(const format::OperandT &output);

std::vector<std::vector<std::byte>> drawInputs(const format::ExampleT &example,
                                               const format::ProgramT &program);

/// Where element `number` of a sample of `count` lies among `elements`.
std::uint64_t samplePosition(std::uint64_t number, std::uint64_t count,
                             std::uint64_t elements);

/// Up to `count` elements, spread over the whole of `array`.
std::vector<std::uint8_t> sampleArray(format::ElementType type,
                                      std::span<const std::byte> array,
                                      std::size_t count);

/// How `found` departs from the expectation, as a clause; or empty.
std::string findFault(const format::ExpectationT &expectation,
                      format::ElementType type,
                      std::span<const std::byte> found);

} // namespace tilewright
