// PoCL settles two things for good when it is first asked for its devices, and
// takes both from the state of the process. No OpenCL call can set them.

#pragma once

#include "runtime/Base/Process.h"

namespace tilewright::opencl {

/// Must live while devices are first listed.
class PoclStart {
public:
  PoclStart();
  ~PoclStart();
  PoclStart(const PoclStart &) = delete;
  PoclStart &operator=(const PoclStart &) = delete;

private:
  /// Its threads compile kernels, which then keep up to 1 MiB on their stacks.
  LeastStack stack{std::size_t{8} << 20};
  /// It offers no device unless it can create its cache, so under a read-only
  /// home it gets a temporary one.
  bool lendsCache = false;
};

} // namespace tilewright::opencl
