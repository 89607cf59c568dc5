// What every Winograd schedule does to a patch. Its outputs are
// A' (sum over channels of (G w G') * (B' x B)) A, where * is elementwise. The
// weights' part is worked out at load.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Strategies/Winograd/Convolution.h"

namespace mlir::tw {

/// The formula, with its weights transformed and packed at load: by panel,
/// point, channel and feature. Their Read no longer describes them.
PackedFormula packForWinograd(const Formula &formula, const WinogradPlan &plan);

/// Toom-Cook's matrices: evaluate at some points and infinity, multiply, and
/// interpolate.
struct WinogradTransforms {
  using Row = SmallVector<double>;
  using Matrix = SmallVector<Row>;

  explicit WinogradTransforms(int64_t side);

  /// B', G and A'. A short row ends in zeros.
  Matrix input;
  Matrix weights;
  Matrix output;
  /// The inverse of G: each row of `taps`, times its scale.
  Matrix taps;
  Row tapScales;
};

/// Works on vectors of `width` channels or features.
class WinogradPatches {
public:
  WinogradPatches(TermEmitter &terms, const WinogradPlan &plan, int64_t width)
      : terms(terms), code(terms.code), formula(terms.formula), plan(plan),
        conv(plan.conv), width(width), transforms(plan.side) {}

  /// The point of a patch's first output. Patches past the last repeat it.
  Point cornerOf(const Index &patch);
  Point moved(Point point, const Index &down, const Index &across) const;
  Value number(double value);

  /// Gives `take` each point of the transformed inputs, with its number.
  /// Returns the `plan.energies()` sums of squares that `holdsOutlier` needs.
  Values transformInput(const Point &corner,
                        function_ref<void(int64_t, Value)> take);
  /// Whether some input of the patch is so much larger than an output's own
  /// that its rounding error would show there. `energy` gives each of the sums
  /// above, over all channels.
  Value holdsOutlier(const Point &corner, function_ref<Value(int64_t)> energy);
  /// Transforms a patch's products back, and stores them through the kernel's
  /// epilogue. Returns their sum, which is finite only if they all are.
  Value storeOutputs(const Point &corner, function_ref<Value(int64_t)> product);
  /// Computes and stores one output tap by tap, which keeps an outlier, an
  /// infinity or a NaN from spreading over its patch. Its feature is `column`
  /// of `panel`.
  void storeDirectly(const Point &point, const Index &panel,
                     const Index &column);

  TermEmitter &terms;
  CodeBuilder &code;
  const Formula &formula;
  const WinogradPlan &plan;
  const Convolution &conv;
  int64_t width;

private:
  SmallVector<Bound> withinImage(int64_t margin) const;
  Value combine(const WinogradTransforms::Row &coefficients,
                ArrayRef<Value> values);
  void transform(const WinogradTransforms::Matrix &matrix,
                 function_ref<Value(int64_t, int64_t)> element,
                 function_ref<void(int64_t, int64_t, Value)> take);
  Value pixel(const Point &point, int64_t laneCount);
  void storeInside(const Point &point, function_ref<Value()> sum);
  Value addTaps(Value sum, const Point &point, const Index &weights);

  WinogradTransforms transforms;
};

} // namespace mlir::tw
