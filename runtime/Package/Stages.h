// Divides a program into the parts that are planned one at a time.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tilewright {

inline bool isStaged(const format::ProgramT &program) {
  return !program.stages.empty();
}

/// One stage, or the whole of a program that has none.
struct StageOutline {
  /// Null for a whole program.
  const format::StageT *stage = nullptr;
  std::size_t firstStep = 0;
  std::size_t endStep = 0;
  std::size_t firstLifetime = 0;
  std::size_t endLifetime = 0;
  /// What its plan follows from. These lists and the next two rise.
  std::vector<std::size_t> symbols;
  std::vector<std::uint32_t> extents;
  /// Those that its givens and its jump need, each time that it runs.
  std::vector<std::uint32_t> controlExtents;
  /// Those that its steps use.
  std::vector<std::uint32_t> slots;

  bool needsPlan() const {
    return stage == nullptr || firstStep < endStep || !extents.empty();
  }
};

/// Never none.
std::vector<StageOutline> outlineStages(const format::ProgramT &program);

/// Whether only a run can tell this dimension, or any, of an output.
bool isLate(const format::ProgramT &program, const format::PortT &port,
            std::size_t axis);
bool isLate(const format::ProgramT &program, const format::PortT &port);

} // namespace tilewright
