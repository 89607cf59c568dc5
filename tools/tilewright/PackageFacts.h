// Figures about a package and its programs, which inspect gives both as
// text and as JSON.

#pragma once

#include "runtime/Package/ShapedProgram.h"
#include "runtime/Package/Variant.h"

#include <algorithm>

namespace tilewright::command {

inline const char *originName(format::Origin origin) {
  if (origin == format::Origin::Borrowed)
    return "borrowed";
  return origin == format::Origin::Tuned ? "tuned" : "default";
}

/// How many steps, of all programs, run kernel number `kernel`.
inline std::ptrdiff_t countUses(const format::PackageT &package,
                                std::size_t kernel) {
  std::ptrdiff_t uses = 0;
  for (const auto &program : package.programs)
    uses += std::ranges::count_if(program->steps, [&](const auto &step) {
      return step->kernel == kernel;
    });
  return uses;
}

inline std::size_t countLaunches(const format::ProgramT &program,
                                 const format::TargetT &target) {
  std::size_t launches = 0;
  for (const auto &step : program.steps)
    launches += target.choices[step->kernel]->variant->launches.size();
  return launches;
}

struct OpenDimension {
  /// INPUT:AXIS, which stands for a dimension that has no name.
  std::string position() const {
    return port->name + ":" + std::to_string(axis);
  }
  std::string label() const {
    return declared->name.empty() ? position() : declared->name;
  }

  const format::DimensionT *declared;
  const format::PortT *port;
  std::size_t input;
  std::size_t axis;
};

inline std::vector<OpenDimension>
listDimensions(const format::ProgramT &program) {
  std::vector<OpenDimension> found;
  for (std::size_t input = 0; input < program.inputs.size(); ++input) {
    const format::PortT &port = *program.inputs[input];
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis)
      if (const auto *declared = findDimension(program, port, axis))
        found.push_back({declared, &port, input, axis});
  }
  return found;
}

/// All of a target's code has one format. Without kernels, any would do.
inline std::string_view emitName(const format::TargetT &target) {
  return formatName(target.choices.empty()
                        ? format::CodeFormat::OpenCLC
                        : target.choices.front()->variant->format);
}

} // namespace tilewright::command
