// The memory and the queue for running a model, on one thread at a time. All
// set-up happens when shapes are set, so that a run only queues work and waits,
// unless it can spare a large copy by using the caller's memory. A program with
// stages plans each when it reaches it.

#pragma once

#include "runtime/Execution/Interpreter.h"
#include "runtime/Execution/ResidentTensor.h"

#include <map>

namespace tilewright {

class Session {
public:
  /// It starts at that program's shapes: its typical ones, if it is open.
  explicit Session(std::shared_ptr<const Model> model,
                   Profiling profiling = Profiling::Off,
                   std::size_t programIndex = 0);
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  ~Session() = default;

  /// Makes later runs take inputs of these shapes, in the program that
  /// findProgram chooses. After an Error, the earlier shapes still hold.
  void setShapes(const Shapes &shapes);

  const ShapedProgram &shaped() const { return current; }
  const format::ProgramT &program() const { return current.program(); }
  /// Of the present shapes, in a program with no stages.
  const Plan &plan() { return prepare().plan; }

  /// See Interpreter.
  void setSeed(std::uint64_t seed) { interpreter.setSeed(seed); }
  void setStopper(std::function<bool()> shouldStop) {
    interpreter.shouldStop = std::move(shouldStop);
  }

  /// Makes later runs copy the port from or to `tensor`, on the device, until
  /// it is attached to null. An input and an output may share one. An open
  /// port takes the start of a tensor that may be larger.
  void attachInput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);
  void attachOutput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);
  /// Attaches both ports of the program's state number `index`. A cache is not
  /// copied, and must have room for the output. Any other grows to hold that.
  void attachState(std::size_t index, std::shared_ptr<ResidentTensor> tensor);

  /// Takes the bytes of each input and fills those of each output, in the
  /// program's order. A port that is attached takes none, nor does a late
  /// output. If the run fails, attached outputs keep what they held.
  void run(std::span<const std::span<const std::byte>> inputs,
           std::span<const std::span<std::byte>> outputs);

  /// Whether the latest run succeeded, at the present shapes. shaped() then has
  /// those of the late outputs.
  bool hasResults() const { return succeeded; }
  /// Copies a late output of that run.
  void readOutput(std::size_t index, std::span<std::byte> bytes);

  /// Gives a tensor as it is now, or of an open program as much as its lifetime
  /// or its step's operand has.
  using Fetch = std::function<std::vector<std::byte>(const format::Place &,
                                                     std::uint64_t bytes)>;
  /// A slow run that waits after each step, and shows it to `observe`.
  void
  trace(std::span<const std::span<const std::byte>> inputs,
        const std::function<void(std::size_t step, const Fetch &)> &observe);

  /// What each step did in the last run. Empty without profiling, or before the
  /// first run.
  std::span<const StepWork> stepWork() const { return launcher.work(); }

private:
  using BoundPlan = Workplace::BoundPlan;

  BoundPlan &prepare();
  Location find(const format::PortT &port) const;
  FaultWords &faults() { return workplace.groundworkOf(programIndex).faults; }
  void begin();
  void writeInput(std::size_t index, std::span<const std::byte> bytes);
  /// Gives an input of a program with stages its slot.
  void placeInput(std::size_t index, std::span<const std::byte> bytes,
                  std::span<const std::span<std::byte>> outputs);
  /// Lends an output's slot the caller's memory, where that spares a large
  /// copy.
  void placeOutput(std::size_t index,
                   std::span<const std::span<const std::byte>> inputs,
                   std::span<const std::span<std::byte>> outputs);
  void runSteps(std::span<const std::span<const std::byte>> inputs,
                std::span<const std::span<std::byte>> outputs);
  void runStages(std::span<const std::span<const std::byte>> inputs,
                 std::span<const std::span<std::byte>> outputs,
                 const Interpreter::Observer &observe = {});
  /// Waits for the run, and fills the attached outputs if it succeeded.
  void conclude();
  void checkInputs(std::span<const std::span<const std::byte>> inputs);
  /// For each input and then each output: the buffer that kernels use in its
  /// place, or null.
  std::vector<std::shared_ptr<const Buffer>>
  borrow(std::span<const std::span<const std::byte>> inputs,
         std::span<const std::span<std::byte>> outputs);

  /// The steps that use a borrowed port, bound to it.
  std::map<std::size_t, Dispatches>
  redirect(std::span<const std::shared_ptr<const Buffer>> borrowed) const;

  std::shared_ptr<const Model> model;
  std::size_t programIndex;
  ShapedProgram current;
  Launcher launcher;
  Workplace workplace;
  Interpreter interpreter;
  bool succeeded = false;
  /// That of `current`, or null until one is needed.
  BoundPlan *bound = nullptr;
  std::vector<std::shared_ptr<ResidentTensor>> residentInputs;
  std::vector<std::shared_ptr<ResidentTensor>> residentOutputs;
  bool keepsState = false;

  /// Fills attached outputs once the checks have passed. Apart, each queue
  /// repeats its commands, which it then need not record again.
  std::unique_ptr<Queue> lateQueue;
};

} // namespace tilewright
