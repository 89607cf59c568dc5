// The functions of one kernel, and the scratch arrays that pass between them.

#pragma once

#include "compiler/Kernel/TermEmitter.h"

namespace mlir::tw {

/// A function with an empty body.
gpu::GPUFuncOp createLaunch(OpBuilder &builder, StringRef name,
                            TypeRange arguments, const Extent &groups,
                            int64_t groupSize);

/// Arrays are numbered as the formula's inputs, its output, and then scratch. A
/// function's arguments are flat memrefs, of which only the last is written,
/// apart from any fault words. Those of a sole launch are the inputs and the
/// output; others carry their numbers.
class Launches {
public:
  Launches(OpBuilder &builder, StringRef name, const PackedFormula &packed,
           int64_t groupSize);

  unsigned output() const { return formula.outputArray(); }
  const Nest &nest() const { return packed.nest; }
  bool isPacked(const Term *read) const {
    return read && packed.packings[read->input];
  }
  /// Returns the array's number.
  unsigned addScratch(Type element, const Extent &elements);

  /// Adds a launch of one work-item for each task, which `body` gets the number
  /// of.
  void addTasks(unsigned written, const Extent &tasks,
                function_ref<void(TermEmitter &, const Index &)> body);
  /// Adds a launch of whole groups. `body` gets the number of the
  /// group, and that of the work-item in it.
  void addGroups(
      unsigned written, const Extent &groups,
      function_ref<void(TermEmitter &, const Index &, const Index &)> body);

  gpu::GPUModuleOp finish();

  const Formula &formula;
  const int64_t groupSize;

private:
  void add(unsigned written, const Extent &groups,
           function_ref<void(TermEmitter &)> body);

  const PackedFormula &packed;
  std::string name;
  gpu::GPUModuleOp module;
  SmallVector<std::pair<Type, Extent>> arrays;
  /// The number of the array of fault words, if the formula has checks.
  std::optional<unsigned> faultWords;
  /// That of the values of its symbols, if it has any.
  std::optional<unsigned> symbols;
  unsigned count = 0;
};

} // namespace mlir::tw
