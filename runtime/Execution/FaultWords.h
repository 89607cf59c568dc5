// The words that a program's kernels set where a check fails. They come back
// with the outputs, and cost nothing in a program that has no check.

#pragma once

#include "runtime/Execution/KernelLoader.h"

#include <map>
#include <optional>

namespace tilewright {

class FaultWords {
public:
  FaultWords(const format::ProgramT &program,
             std::span<const LoadedKernel> kernels, const Device &device);

  bool empty() const { return starts.empty(); }
  /// Those of step number `step`, if it has any.
  std::optional<Location> find(std::size_t step) const;

  /// Before a run's launches.
  void clear(Queue &queue);
  /// After them.
  void fetch(Queue &queue);
  /// Once the queue has finished. Throws an Error for the first that is set.
  void raise();
  /// The same in mid-run, where later kernels may still set one.
  void check() const;

private:
  const format::ProgramT *program;
  /// By step, in words.
  std::map<std::size_t, std::size_t> starts;
  std::vector<std::uint32_t> words;
  std::unique_ptr<Buffer> buffer;
  /// Whether the device's are known to be zeros, as after any good run.
  bool isClear = false;
};

} // namespace tilewright
