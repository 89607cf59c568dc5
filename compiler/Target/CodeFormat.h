// One kind of code that the kernel IR is printed as: all that the stages before
// its printer need to know of it.

#pragma once

#include "runtime/Package/Format_generated.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <string_view>

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace mlir::tw {

struct Profile;

struct CodeFormat {
  static const CodeFormat &of(tilewright::format::CodeFormat id);

  /// Fills in the variant's code and features, and fits its launches to that
  /// code. `module` must have passed verifyKernelIr. Throws Unsupported for an
  /// operation that the format lacks, and fails with a diagnostic on a fault of
  /// our own.
  LogicalResult (*emit)(gpu::GPUModuleOp module, const Profile &profile,
                        tilewright::format::VariantT &variant);
  /// Of the devices that run it.
  std::string_view api;
  /// Whether divisions and square roots are rounded correctly as they are.
  bool dividesExactly = false;
  /// What every device allows a launch, whatever its profile promises.
  int64_t safeGroupSize = INT64_MAX;
  size_t safeArguments = SIZE_MAX;
  /// The features that give half arithmetic, and subgroup sums.
  SmallVector<std::string_view, 1> halves;
  SmallVector<std::string_view, 2> subgroups;
  /// The features that give tw.dot.
  SmallVector<std::string_view, 1> dots;
  /// How the features of its matrix units begin, which multiply f16 and add
  /// f32; the sizes that each side of one may have; and whether one is used
  /// before the tuner has checked it on the device.
  std::string_view matrices;
  SmallVector<int64_t, 2> matrixSides;
  bool trustsMatrices = false;
};

} // namespace mlir::tw
