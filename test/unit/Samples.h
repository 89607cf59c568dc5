// Small hand-written kernels and packages, so that the runtime and the tuner's
// worker can be tested without the compiler.

#pragma once

#include "runtime/Base/Error.h"
#include "runtime/Device/Device.h"
#include "runtime/System/Files.h"
#include "test/unit/Catch.h"

#include <functional>

namespace tilewright::test {

using Floats = std::vector<float>;
using ByteVector = std::vector<std::byte>;

template <typename Container>
ByteVector bytesOf(const Container &elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

ByteVector readFile(const std::filesystem::path &path);
void writeFile(const std::filesystem::path &path,
               std::span<const std::byte> bytes);

/// The message of the Error with this fault that `action` must throw.
std::string messageOf(Fault fault, const std::function<void()> &action);

/// The default device, opened once.
std::shared_ptr<const Device> testDevice();

format::DeviceIdentityT makeIdentity(const std::string &name);

std::unique_ptr<format::PortT> makePort(const std::string &name,
                                        format::ElementType type,
                                        const std::vector<std::int64_t> &shape,
                                        std::uint64_t offset = 0);

/// A kernel over four floats each of an input x, a constant w and an output y.
format::KernelT makeKernel(const std::string &name);

/// A variant that runs the OpenCL C `statement` for each `i` below four.
format::VariantT makeVariant(const format::KernelT &kernel,
                             const std::string &statement);

/// Makes the variant read w backwards.
void reverseConstant(format::VariantT &variant);

/// Updates the checksum after a change.
void seal(format::VariantT &variant);

/// y = x * w + w in two steps, of the kernels "multiply" and "add".
struct SamplePackage {
  SamplePackage();

  /// The target's variants can be changed through the result.
  format::TargetT &addTarget(const std::string &name, format::DeviceKind kind);
  format::VariantT &variant(std::size_t kernel, std::size_t target = 0) {
    return *table.targets[target]->choices[kernel]->variant;
  }
  format::ProgramT &program() { return *table.programs.front(); }

  /// Seals the variants, and writes the package into `folder`.
  std::string write();

  TemporaryFolder folder;
  format::PackageT table;
  Floats weight = {1, 2, 3, 4};
  Floats input = {10, 20, 30, 40};
  Floats expected = {11, 42, 93, 164};
};

} // namespace tilewright::test
