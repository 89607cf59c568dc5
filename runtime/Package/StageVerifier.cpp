// Checks every number that a stage holds. Whether a tensor fits its slot
// depends on the run, which checks that itself.

#include "runtime/Package/StageVerifier.h"

#include "runtime/Package/Stages.h"
#include "runtime/Package/States.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace tilewright {
namespace {

using namespace format;

constexpr std::uint32_t maxSlots = 1U << 20;

class StageVerifier {
public:
  StageVerifier(const ProgramT &program, const PackageT &table)
      : program(&program), table(&table) {}

  void verify() {
    subject.require(program->slots <= maxSlots, "has too many slots");
    for (const auto *ports : {&program->inputs, &program->outputs})
      for (const auto &port : *ports)
        subject.require(port->place->space() == Space::Slot,
                        "has a port that is in no slot");
    for (const auto &port : program->inputs)
      subject.require(inputs.insert(port->place->index()).second,
                      "has two inputs in one slot");
    for (const auto &state : program->states)
      if (state->axis >= 0)
        caches.insert(program->inputs[state->input]->place->index());
    for (const auto &stage : program->stages)
      verify(*stage);
    subject.require(step == program->steps.size() &&
                        lifetime == program->lifetimes.size(),
                    "has a step or a lifetime that is in no stage");
  }

private:
  void verifyExtent(std::int64_t number) const {
    verifyExtentNumbers(std::array{static_cast<std::uint32_t>(number)},
                        *program, subject);
  }

  void verifyWritten(std::uint32_t slot) const {
    subject.require(slot < program->slots && !inputs.contains(slot),
                    "writes to a slot that does not exist, or is an input's");
  }

  void verifyAssigned(std::uint32_t symbol) const {
    subject.require(symbol >= program->dimensions.size() &&
                        symbol - program->dimensions.size() <
                            program->computed.size(),
                    "assigns to a symbol that is not computed");
  }

  void verifyPlaces(const StepT &source, const StageT &stage) const {
    const KernelT &kernel = *table->kernels[source.kernel];
    for (std::size_t i = 0; i < source.places.size(); ++i) {
      const Place &place = source.places[i];
      subject.require(
          place.space() != Space::Lifetime ||
              (place.index() >= lifetime && place.index() < stage.end_lifetime),
          "uses a lifetime of another stage");
      if (place.space() == Space::Slot && isWritten(*kernel.operands[i]) &&
          !caches.contains(place.index()))
        verifyWritten(place.index());
    }
  }

  void verifyJump(const JumpT &jump) const {
    subject.require(jump.stage < program->stages.size(),
                    "jumps to a stage that does not exist");
    if (jump.unless >= 0)
      verifyExtent(jump.unless);
    for (const Assignment &assignment : jump.assignments) {
      verifyAssigned(assignment.symbol());
      verifyExtent(assignment.extent());
    }
    for (const Swap &swap : jump.swaps) {
      verifyWritten(swap.first());
      verifyWritten(swap.second());
    }
  }

  void verify(const StageT &stage) {
    subject.require(step <= stage.end_step &&
                        stage.end_step <= program->steps.size() &&
                        lifetime <= stage.end_lifetime &&
                        stage.end_lifetime <= program->lifetimes.size() &&
                        !(stage.reading && stage.jump) &&
                        std::isfinite(stage.repeats) && stage.repeats >= 0,
                    "has an impossible stage");
    for (; step < stage.end_step; ++step)
      verifyPlaces(*program->steps[step], stage);
    lifetime = stage.end_lifetime;
    for (const auto &condition : stage.conditions) {
      verifyExtent(condition->left);
      verifyExtent(condition->right);
    }
    for (const Claim &claim : stage.claims) {
      verifyWritten(claim.slot());
      verifyExtent(claim.bytes());
    }
    for (const auto &given : stage.givens) {
      verifyWritten(given->slot);
      if (given->extent >= 0)
        verifyExtent(given->extent);
    }
    if (stage.reading) {
      subject.require(stage.reading->slot < program->slots,
                      "reads a slot that does not exist");
      for (const std::uint32_t symbol : stage.reading->symbols)
        verifyAssigned(symbol);
    }
    if (stage.jump)
      verifyJump(*stage.jump);
  }

  const ProgramT *program;
  const PackageT *table;
  Subject subject{"a program"};
  std::set<std::uint32_t> inputs;
  std::set<std::uint32_t> caches;
  /// The first of the next stage.
  std::size_t step = 0;
  std::size_t lifetime = 0;
};

void verifyState(const StateT &state, const ProgramT &program,
                 const Subject &subject) {
  const PortT &input = *program.inputs[state.input];
  const PortT &output = *program.outputs[state.output];
  subject.require(input.type == output.type &&
                      input.shape.size() == output.shape.size() &&
                      state.start.size() == input.shape.size() &&
                      findState(program, input) == &state &&
                      findState(program, output) == &state,
                  "ties ports that do not suit each other");
  subject.require(state.axis == -1 || (isStaged(program) && state.axis >= 0 &&
                                       state.axis < std::ssize(input.shape) &&
                                       *input.place == *output.place &&
                                       !isLate(program, output)),
                  "has an impossible cache");
  for (const Start &start : state.start) {
    const PortT *source =
        start.input() >= 0 && start.input() < std::ssize(program.inputs)
            ? program.inputs[start.input()].get()
            : nullptr;
    subject.require(
        start.value() >= 0 &&
            (start.input() == -1 ||
             (source != nullptr && findState(program, *source) == nullptr &&
              start.value() < std::ssize(source->shape))),
        "has a state with an impossible start");
  }
}

void verifyStates(const ProgramT &program, const ProgramT &first) {
  const Subject subject("a program");
  subject.require(std::ranges::equal(
                      program.states, first.states, {},
                      [](const auto &state) { return tieOf(*state); },
                      [](const auto &state) { return tieOf(*state); }),
                  "has other states than the first");
  for (const auto &state : program.states)
    subject.require(state->input < program.inputs.size() &&
                        state->output < program.outputs.size(),
                    "ties a port that does not exist");
  for (const auto &state : program.states)
    verifyState(*state, program, subject);
}

} // namespace

void verifyExtentNumbers(std::span<const std::uint32_t> numbers,
                         const ProgramT &program, const Subject &subject) {
  for (const std::uint32_t number : numbers)
    subject.require(number < program.extents.size(),
                    "uses an extent that does not exist");
}

void verifyStages(const ProgramT &program, const PackageT &table) {
  verifyStates(program, *table.programs.front());
  if (isStaged(program))
    StageVerifier(program, table).verify();
  else
    Subject("a program")
        .require(program.slots == 0 && program.computed.empty(),
                 "has slots or computed symbols, but no stage");
}

} // namespace tilewright
