// A session's working memory, and its recent plans with their launches bound to
// that memory. It grows with the largest shapes, and not with their number.

#pragma once

#include "runtime/Execution/FaultWords.h"
#include "runtime/Execution/GrowingBuffers.h"
#include "runtime/Execution/Model.h"
#include "runtime/Execution/Plan.h"
#include "runtime/Execution/PortUses.h"

#include <list>

namespace tilewright {

class Workplace {
public:
  /// What all the plans of one program share.
  struct Groundwork {
    std::size_t program;
    StepKinds kinds;
    FaultWords faults;
  };

  struct BoundPlan {
    Groundwork *groundwork;
    ShapedProgram shaped;
    Plan plan;
    /// Empty for a step that is left out.
    std::vector<Dispatches> steps;
    /// That of the memory which `steps` are bound to, if they are.
    std::optional<std::uint64_t> generation;
    /// Empty until a run has a port that is worth borrowing.
    std::vector<std::vector<OperandUse>> portUses;
  };

  /// `model` must outlive the result.
  explicit Workplace(const Model &model) : model(&model) {}

  /// Gives a plan that is ready to run, and valid until the next call. Throws
  /// an Error if the device cannot take the shapes.
  BoundPlan &prepare(std::size_t program, const ShapedProgram &shaped);

  /// These take the latest plan.
  Location find(const BoundPlan &bound, const format::Place &place) const {
    return bound.plan.arenas().find(place, arenas.buffers());
  }
  std::vector<Location> operandsOf(const BoundPlan &bound,
                                   std::size_t step) const;
  Dispatches bind(const BoundPlan &bound, std::size_t step,
                  std::span<const Location> operands,
                  Dispatches spare = {}) const;
  /// Before a run's launches.
  void writeSymbols(const BoundPlan &bound, Queue &queue) const;

private:
  Groundwork &groundworkOf(std::size_t program);
  void addPlan(std::size_t program, const ShapedProgram &shaped);
  std::uint64_t generation() const;

  const Model *model;
  GrowingBuffers arenas;
  GrowingBuffers scratch;
  GrowingBuffers symbols;
  std::map<std::size_t, Groundwork> groundworks;
  /// The latest first.
  std::list<BoundPlan> plans;
};

} // namespace tilewright
