// The shapes that --shape and --dim ask of a package, where no arrays give
// them.

#pragma once

#include "runtime/Package/ShapedProgram.h"
#include "tools/tilewright/Commands.h"

namespace tilewright::command {

/// The program's own shapes, changed as the flags say. Throws an Error if one
/// is malformed, or names no input or open dimension.
Shapes applyShapeFlags(const format::ProgramT &program,
                       const ShapeFlags &flags);

} // namespace tilewright::command
