// A program together with input shapes that it accepts, and the sizes that
// follow from them. It needs no device. A fixed program has one such form.

#pragma once

#include "runtime/Base/Error.h"
#include "runtime/Package/ArenaPlan.h"
#include "runtime/Package/Extents.h"
#include "runtime/Package/Stages.h"

#include <string>

namespace tilewright {

using Shape = std::vector<std::int64_t>;
/// One shape for each input, in the programs' order.
using Shapes = std::vector<Shape>;

inline bool isOpen(const format::ProgramT &program) {
  return !program.dimensions.empty() || isStaged(program);
}

/// Those of an open program are its typical ones.
Shapes inputShapes(const format::ProgramT &program);

/// Whether a dimension of one of the program's ports depends on its inputs'.
bool isOpen(const format::ProgramT &program, const format::PortT &port,
            std::size_t axis);
bool isOpen(const format::ProgramT &program, const format::PortT &port);

/// The open dimension of an input that this one simply is, or null.
const format::DimensionT *findDimension(const format::ProgramT &program,
                                        const format::PortT &port,
                                        std::size_t axis);

/// What a kernel works on in one step.
struct OperandSizes {
  std::vector<std::int64_t> symbols;
  /// For each operand, as it is stored.
  std::vector<std::uint64_t> bytes;
};

class ShapedProgram {
public:
  /// Throws an Error that names the input, the dimension and the node, unless
  /// the program accepts `shapes`. It must outlive the result.
  ShapedProgram(const format::ProgramT &program, Shapes shapes);
  /// At its typical shapes.
  explicit ShapedProgram(const format::ProgramT &program)
      : ShapedProgram(program, tilewright::inputShapes(program)) {}

  const format::ProgramT &program() const { return *source; }
  const Shapes &inputShapes() const { return given; }

  std::int64_t symbol(std::size_t number) const { return symbols[number]; }
  std::int64_t valueOf(std::size_t extent) const { return values[extent]; }

  /// These four follow a run of stages. Extents keep their values until they
  /// are refreshed. Each throws an Error if the program cannot go on.
  void assign(std::size_t symbol, std::int64_t value);
  void refresh(std::span<const std::uint32_t> extents);
  /// Refreshes what the stage's plan needs, and checks it.
  void enter(const StageOutline &outline);
  /// Gives the late outputs their shapes.
  void conclude();

  /// Whether output number `index` is late; see Stages.h.
  bool isLate(std::size_t index) const { return late[index]; }

  /// These take one of the program's ports.
  Shape shapeOf(const format::PortT &port) const;
  std::uint64_t bytesOf(const format::PortT &port) const;
  /// A copy that has this shape as its fixed one.
  format::PortT fix(const format::PortT &port) const;

  /// Throws an Error if an operand is too large for a kernel to index.
  OperandSizes measure(const format::StepT &step,
                       const format::KernelT &kernel) const;
  /// Whether a port, or each of a step's operands, fits in its lifetime.
  bool fits(const format::PortT &port) const;
  bool fits(const format::StepT &step, const OperandSizes &sizes) const;

  std::uint64_t lifetimeBytes(std::size_t number) const {
    return values[source->lifetimes[number].bytes()];
  }
  /// A tenant of one arena for each of the stage's lifetimes, in their order.
  std::vector<Tenant> placeLifetimes(const StageOutline &outline,
                                     std::uint64_t alignment) const;

  /// Says that the step cannot take these shapes.
  Error refusal(const format::StepT &step, const std::string &reason,
                Fault fault = Fault::Input) const;

private:
  void readSymbols();
  void checkCondition(const format::ConditionT &condition) const;
  void checkPort(const char *role, const format::PortT &port) const;
  void checkLifetime(std::size_t number) const;
  void checkBytes(std::uint32_t extent, std::size_t step) const;
  /// The input that has the symbol, and at which axis.
  std::pair<const format::PortT *, std::size_t>
  locate(std::size_t symbol) const;
  /// Such as "input 'x': dimension 1 is 12", for each open dimension that the
  /// extents numbered `roots` depend on.
  std::string describe(std::span<const std::uint32_t> roots) const;
  Error refusal(std::span<const std::uint32_t> roots,
                const std::string &subject, const std::string &reason,
                Fault fault = Fault::Input) const;

  const format::ProgramT *source;
  Shapes given;
  std::vector<std::int64_t> symbols;
  /// Of the program's extents.
  std::vector<std::int64_t> values;
  std::vector<bool> late;
};

/// The working memory of a run: for an open program, at its typical shapes, and
/// without what depends on data.
std::uint64_t countArenaBytes(const format::ProgramT &program);

/// Such as "batch x 3 x ? x ?" for a port with open dimensions.
std::string declaredShapeText(const format::ProgramT &program,
                              const format::PortT &port);

} // namespace tilewright
