// The memory and the queue for running one of a model's programs, on one thread
// at a time. All set-up happens once, so that a run only queues work and waits,
// unless it can spare a large copy by using the caller's memory.

#pragma once

#include "runtime/Execution/Arenas.h"
#include "runtime/Execution/FaultWords.h"
#include "runtime/Execution/Model.h"
#include "runtime/Execution/PortUses.h"
#include "runtime/Execution/ResidentTensor.h"

#include <map>

namespace tilewright {

class Session {
public:
  explicit Session(std::shared_ptr<const Model> model,
                   Profiling profiling = Profiling::Off,
                   std::size_t programIndex = 0);

  const format::ProgramT &program() const { return *plan; }

  /// Makes later runs copy the port from or to `tensor`, on the device, until
  /// it is attached to null. An input and an output may share one.
  void attachInput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);
  void attachOutput(std::size_t index, std::shared_ptr<ResidentTensor> tensor);

  /// Takes the bytes of each input and fills those of each output, in the
  /// program's order. A port that is attached takes none. If a kernel's check
  /// fails, attached outputs keep what they held.
  void run(std::span<const std::span<const std::byte>> inputs,
           std::span<const std::span<std::byte>> outputs);

  /// Gives a tensor of the arena as it is now.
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
  void checkInputs(std::span<const std::span<const std::byte>> inputs);
  std::vector<Location> operandsOf(std::size_t index) const;
  Dispatches bind(std::size_t step, std::span<const Location> operands) const;
  /// For each input and then each output: its memory as a buffer, or null.
  std::vector<std::unique_ptr<Buffer>>
  borrow(std::span<const std::span<const std::byte>> inputs,
         std::span<const std::span<std::byte>> outputs) const;
  void launchSteps(const std::map<std::size_t, Dispatches> &redirected);
  /// The steps that use a borrowed port, bound to it.
  std::map<std::size_t, Dispatches>
  redirect(std::span<const std::unique_ptr<Buffer>> borrowed) const;

  std::shared_ptr<const Model> model;
  std::size_t programIndex;
  const format::ProgramT *plan;
  Arenas arenas;
  FaultWords faults;
  /// Steps run one after another, so they all share these.
  std::vector<std::unique_ptr<Buffer>> scratch;
  std::vector<Dispatches> steps;
  std::vector<std::vector<OperandUse>> portUses;
  std::vector<std::shared_ptr<ResidentTensor>> residentInputs;
  std::vector<std::shared_ptr<ResidentTensor>> residentOutputs;
  std::unique_ptr<Queue> queue;
  /// Fills attached outputs once the checks have passed. Apart, each queue
  /// repeats its commands, which it then need not record again.
  std::unique_ptr<Queue> lateQueue;
};

} // namespace tilewright
