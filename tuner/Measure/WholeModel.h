// Inside the worker, times a whole model with its standards against the same
// with its winners. There a kernel meets the caches as its neighbours left
// them.

#pragma once

#include "runtime/Package/Package.h"
#include "tuner/Measure/ProgramCache.h"
#include "tuner/Measure/Worker.h"

namespace tilewright::tuner {

/// As Worker::measureModel, with the standards as the package's first target
/// and the winners as its second. Throws an Error if the model cannot run.
ModelMeasurement timeWholeModel(const std::shared_ptr<const Device> &device,
                                const Package &package, ProgramCache &programs,
                                double effortSeconds);

} // namespace tilewright::tuner
