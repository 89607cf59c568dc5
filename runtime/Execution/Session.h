// The memory and the queue for running a model, on one thread at a time. All
// set-up happens when shapes are set, so that a run only queues work and waits,
// unless it can spare a large copy by using the caller's memory.

#pragma once

#include "runtime/Execution/ResidentTensor.h"
#include "runtime/Execution/Workplace.h"

#include <map>

namespace tilewright {

class Session {
public:
  /// It starts at that program's shapes: its typical ones, if it is open.
  explicit Session(std::shared_ptr<const Model> model,
                   Profiling profiling = Profiling::Off,
                   std::size_t programIndex = 0);

  /// Makes later runs take inputs of these shapes, in the program that
  /// findProgram chooses. After an Error, the earlier shapes still hold.
  void setShapes(const Shapes &shapes);

  const ShapedProgram &shaped() const { return current; }
  const format::ProgramT &program() const { return current.program(); }
  /// Of the present shapes.
  const Plan &plan() { return prepare().plan; }

  /// Makes later runs copy the port from or to `tensor`, on the device, until
  /// it is attached to null. An input and an output may share one. An open
  /// port takes the start of a tensor that may be larger.
  void attachInput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);
  void attachOutput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);

  /// Takes the bytes of each input and fills those of each output, in the
  /// program's order. A port that is attached takes none. If a kernel's check
  /// fails, attached outputs keep what they held.
  void run(std::span<const std::span<const std::byte>> inputs,
           std::span<const std::span<std::byte>> outputs);

  /// Gives a tensor of the arena as it is now, or of an open program as much as
  /// its lifetime has.
  using Fetch = std::function<std::vector<std::byte>(const format::Place &,
                                                     std::uint64_t bytes)>;
  /// A slow run that waits after each step, and shows it to `observe`.
  void
  trace(std::span<const std::span<const std::byte>> inputs,
        const std::function<void(std::size_t step, const Fetch &)> &observe);

  /// How long each step of the last run took on the device. Empty without
  /// profiling, or before the first run.
  std::vector<double> stepSeconds() const;

private:
  using BoundPlan = Workplace::BoundPlan;

  BoundPlan &prepare();
  Location find(const format::PortT &port) const {
    return workplace.find(*bound, *port.place);
  }
  void checkInputs(std::span<const std::span<const std::byte>> inputs);
  /// For each input and then each output: its memory as a buffer, or null.
  std::vector<std::unique_ptr<Buffer>>
  borrow(std::span<const std::span<const std::byte>> inputs,
         std::span<const std::span<std::byte>> outputs);
  void launchSteps(const std::map<std::size_t, Dispatches> &redirected);
  /// The steps that use a borrowed port, bound to it.
  std::map<std::size_t, Dispatches>
  redirect(std::span<const std::unique_ptr<Buffer>> borrowed) const;

  std::shared_ptr<const Model> model;
  std::size_t programIndex;
  ShapedProgram current;
  Workplace workplace;
  /// That of `current`, or null until one is needed.
  BoundPlan *bound = nullptr;
  std::vector<std::shared_ptr<ResidentTensor>> residentInputs;
  std::vector<std::shared_ptr<ResidentTensor>> residentOutputs;
  std::unique_ptr<Queue> queue;
  /// Fills attached outputs once the checks have passed. Apart, each queue
  /// repeats its commands, which it then need not record again.
  std::unique_ptr<Queue> lateQueue;
};

} // namespace tilewright
