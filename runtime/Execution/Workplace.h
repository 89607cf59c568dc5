// A session's working memory, and its recent plans with their launches bound to
// that memory. It grows with the largest shapes, and not with their number.

#pragma once

#include "runtime/Execution/FaultWords.h"
#include "runtime/Execution/GrowingBuffers.h"
#include "runtime/Execution/Launcher.h"
#include "runtime/Execution/Model.h"
#include "runtime/Execution/PortUses.h"
#include "runtime/Execution/Slots.h"

#include <list>

namespace tilewright {

class Workplace {
public:
  struct Groundwork;
  struct Station;

  /// A plan's launches, with their arguments set.
  struct Binding {
    /// From the stage's first step. Empty for one that is left out.
    std::vector<Dispatches> steps;
    /// That of the memory which they are bound to, if they are.
    std::optional<std::uint64_t> generation;
    /// The identity of each of the stage's slots.
    std::vector<std::uint64_t> slots;
    /// Whether it is still that of the plan which this one was made from.
    bool isInherited = false;
  };

  struct BoundPlan {
    Station *station;
    /// The values of the stage's symbols.
    std::vector<std::int64_t> key;
    Plan plan;
    Binding binding;
    /// The one before, as a loop's slots take turns at two buffers.
    Binding earlier;
    /// Empty until a run has a port that is worth borrowing.
    std::vector<std::vector<OperandUse>> portUses;
  };

  /// What all the plans of one stage share.
  struct Station {
    Groundwork *groundwork;
    StageOutline outline;
    StepKinds kinds;
    /// The latest first.
    std::list<BoundPlan> plans;
  };

  /// What all the stages of one program share.
  struct Groundwork {
    std::size_t program;
    FaultWords faults;
    std::vector<Station> stations;
  };

  /// `model` and `launcher` must outlive the result.
  Workplace(const Model &model, Launcher &launcher)
      : model(&model), launcher(&launcher) {}

  Groundwork &groundworkOf(std::size_t program);

  /// Gives a plan that is ready to run, and valid until the next call. It waits
  /// for queued work only if it must change what that may be using. Throws an
  /// Error if the stage or the device cannot take the shapes.
  BoundPlan &prepare(Station &station, ShapedProgram &shaped);

  /// These take the latest plan.
  Location find(const BoundPlan &bound, const format::Place &place) const;
  std::vector<Location> operandsOf(const BoundPlan &bound,
                                   const ShapedProgram &shaped,
                                   std::size_t step) const;
  Dispatches bind(const BoundPlan &bound, const ShapedProgram &shaped,
                  std::size_t step, std::span<const Location> operands,
                  Dispatches spare = {}) const;
  /// Before its launches.
  void writeSymbols(const BoundPlan &bound);
  /// Before a run, whose commands then do not depend on earlier runs.
  void forgetSymbols() { written = nullptr; }

  Slots slots;

private:
  BoundPlan &findPlan(Station &station, ShapedProgram &shaped);
  bool isCurrent(const Binding &binding, const StageOutline &outline) const;
  void rebind(BoundPlan &bound, const ShapedProgram &shaped);
  std::uint64_t generation() const;

  const Model *model;
  Launcher *launcher;
  GrowingBuffers arenas;
  GrowingBuffers scratch;
  GrowingBuffers symbols;
  /// The plan whose symbols the device has.
  const BoundPlan *written = nullptr;
  std::map<std::size_t, Groundwork> groundworks;
};

} // namespace tilewright
