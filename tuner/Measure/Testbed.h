// A problem's operands on the device, inside the worker, where variants are
// checked against the reference and timed.

#pragma once

#include "runtime/Execution/BuiltVariant.h"
#include "tuner/Measure/Constants.h"
#include "tuner/Measure/RecentCache.h"

#include <set>

namespace tilewright::tuner {

class Testbed {
public:
  Testbed(const Device &device, ColdMemory &cold, Problem problem);

  const format::KernelT &kernel() const { return problem.kernel; }

  /// The variant whose output is to be the answer, until adopt() has had it.
  const format::VariantT *standard() const {
    return problem.example ? &problem.standard : nullptr;
  }
  /// Checks that against the problem's example, and takes its output as the
  /// answer from then on. Says what is wrong with it, or returns nothing.
  std::string adopt(const BuiltVariant &standard);

  /// As Worker::measure. Throws an Error if the device fails.
  Measurement measure(const BuiltVariant &candidate, const BuiltVariant &rival,
                      double effortSeconds, Aim aim);

private:
  /// A variant that is ready to run here.
  struct Entrant {
    std::shared_ptr<PackedConstants> constants;
    std::vector<std::unique_ptr<Buffer>> scratch;
    /// On the true constants.
    Dispatches run;
    /// One for each place in the cold memory.
    std::vector<Dispatches> coldRuns;
    std::uint64_t checksum = 0;
  };

  /// An input or output, with a guard band on either side.
  struct GuardedArray {
    std::size_t operand;
    std::unique_ptr<Buffer> buffer;
    /// What the whole buffer holds before a check.
    std::vector<std::byte> image;
  };

  /// Takes the output operand for the answer.
  void expectOutput();
  Entrant enter(const BuiltVariant &code);
  void launch(const Dispatches &run);
  double timeBurst(const Entrant &entrant, std::size_t runs);
  /// Says what is wrong with the variant's result, or returns nothing.
  std::string check(const Entrant &entrant);
  std::string inspect(const GuardedArray &array);

  const Device *device;
  ColdMemory *cold;
  Problem problem;
  std::vector<GuardedArray> arrays;
  RecentCache<PackedConstants::Layouts, PackedConstants> constants{4};
  /// The checksums of the variants that have passed their check.
  std::set<std::uint64_t> passed;
  std::vector<std::byte> readBack;
  /// How far an output may be from the answer.
  double bound = 0;
  std::unique_ptr<Queue> queue;
};

} // namespace tilewright::tuner
