// Common functions of f32 as plain arithmetic. Drivers' own versions are calls
// that spill a register tile, or work a lane at a time.

#pragma once

#include "compiler/Kernel/CodeBuilder.h"

namespace mlir::tw {

/// These take a scalar or a vector of any float, and leave all but f32 to the
/// driver. They treat NaN and infinity as C does. The relative error of exp is
/// below 2e-7 where the result is normal, and that of the others below 6e-7.
Value emitExp(CodeBuilder &code, Value x);
Value emitExpM1(CodeBuilder &code, Value x);
Value emitAtan(CodeBuilder &code, Value x);
Value emitErf(CodeBuilder &code, Value x);
Value emitTanh(CodeBuilder &code, Value x);

/// The weight of a score in a softmax, where `x` is the score less the largest.
/// It is exp(x), or zero where that is under 2^-126.5.
Value emitWeight(CodeBuilder &code, Value x);

/// The sine or the cosine of a vector of f32, within 2e-7. It is `slow`'s where
/// an angle is large, or no number.
Value emitWave(CodeBuilder &code, Value x, bool isCosine,
               function_ref<Value()> slow);

} // namespace mlir::tw
