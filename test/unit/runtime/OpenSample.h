// A hand-written package with open dimensions, for OpenCL and for Vulkan.

#pragma once

#include "test/unit/Samples.h"

namespace tilewright::test {

/// z[i] = x[2i] + y[2i] + w in two steps, of the kernels "add" and "halve". The
/// lengths of x and y must be equal and even, and are typically 8.
struct OpenSample {
  /// The program's extents.
  enum Number : std::uint8_t {
    LengthOfX,
    LengthOfY,
    Two,
    Half,
    Even,
    Four,
    Bytes,
    HalfBytes
  };

  OpenSample();

  format::ProgramT &program() { return *table.programs.front(); }
  /// Target 0 is OpenCL's, and 1 Vulkan's.
  format::VariantT &variant(std::size_t kernel, std::size_t target = 0) {
    return *table.targets[target]->choices[kernel]->variant;
  }
  /// A copy of the first program, with another typical length.
  format::ProgramT &addProgram(std::int64_t typical);

  /// Seals the variants, and writes the package into `folder`.
  std::filesystem::path write();

  /// 0, 1, 2 and so on.
  static Floats ramp(std::size_t length);
  /// Where x and y are both ramps.
  Floats expected(std::size_t length) const;

  TemporaryFolder folder;
  format::PackageT table;
  Floats weight = {0.5};
};

} // namespace tilewright::test
