// The standard is what the runtime would choose. The challengers are the
// candidates of that target, and then whatever other targets have for the
// device.

#include "tuner/Contest/Candidates.h"

#include "runtime/Base/Error.h"
#include "runtime/Database/Schema.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Package/ElementType.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

class CandidateContest final : public Contest {
public:
  CandidateContest(Laboratory &lab, std::size_t kernel)
      : Contest(lab, kernel), targets(rankTargets(lab.package, device())) {}

  /// Operations, with a byte of memory counted as a few.
  double estimatedCost() const override {
    std::uint64_t cost = kernel.flops;
    for (const auto &operand : kernel.operands)
      cost += 4 * byteSize(*operand);
    return static_cast<double>(cost);
  }

private:
  std::vector<Candidate> rankShipped() const {
    DatabaseReader none("");
    return rankVariants(lab.package, number, targets, device(), none);
  }

  format::VariantT makeStandard() override {
    return rankShipped().front().variant;
  }

  void start() override {
    const std::vector<Candidate> shipped = rankShipped();
    Measurement first;
    // As in the runtime, the next takes the place of one that the driver
    // refuses.
    for (const Candidate &candidate : shipped) {
      first =
          measureStandard(candidate.variant,
                          std::make_shared<Problem>(Problem{
                              .kernel = kernel,
                              .example = *lab.package.kernel_examples[number],
                              .standard = candidate.variant}));
      if (first.outcome != Outcome::RunFailed)
        break;
    }
    const format::VariantT &standard = shipped.front().variant;
    if (!open(first, standard.schedule))
      return;
    for (Winner &winner : lab.winners(kernel))
      if ((winner.baseline.empty() || winner.baseline == standard.schedule) &&
          winner.variant.generator >= standard.generator &&
          isUsable(winner.variant, kernel, device()))
        defend(std::move(winner.variant));
  }

  std::vector<format::VariantT> propose(std::size_t count) override {
    std::vector<format::VariantT> chosen;
    std::set<std::string> known = tried;
    const auto addIfNew = [&](const format::VariantT &variant) {
      if (chosen.size() < count && findObstacle(variant, device()).empty() &&
          known.insert(variant.schedule).second)
        chosen.push_back(variant);
    };
    for (const format::TargetT *target : targets) {
      // A CPU's code could keep a GPU busy until its watchdog resets it.
      if (target->kind != device().kind &&
          target->kind != format::DeviceKind::Gpu && target != targets.front())
        continue;
      const format::ChoiceT &choice = *target->choices[number];
      addIfNew(*choice.variant);
      for (const auto &candidate : choice.candidates)
        addIfNew(*candidate);
    }
    return chosen;
  }

  std::vector<const format::TargetT *> targets;
};

} // namespace

std::unique_ptr<Worker> startWorkerFor(const Package &package,
                                       const std::string &selector,
                                       const std::filesystem::path &program) {
  const format::PackageT &table = package.table();
  if (table.kernel_examples.size() != table.kernels.size())
    throw Error(Fault::Input,
                package.name() +
                    ": the package carries no candidates, so only the compiler "
                    "can tune it; compile the model with --candidates N");
  WorkerOptions options{program};
  options.formats = formatsOf(table);
  auto worker = std::make_unique<Worker>(selector, std::move(options));
  if (!canRun(table, worker->device()))
    throw Error(Fault::Device, package.name() +
                                   ": the package has no code for " +
                                   worker->device().identity.name +
                                   "; compile the model for this device");
  return worker;
}

std::vector<format::CodeFormat> formatsOf(const format::PackageT &table) {
  std::vector<format::CodeFormat> formats;
  for (const auto &target : table.targets)
    if (!target->choices.empty())
      formats.push_back(target->choices.front()->variant->format);
  return formats;
}

Progress tuneCandidates(const Package &package, Worker &worker,
                        TuningOptions options) {
  options.weights = package.weights();
  return holdContests(package.table(), worker, options,
                      [](Laboratory &lab, std::size_t kernel) {
                        return std::make_unique<CandidateContest>(lab, kernel);
                      });
}

void addWinners(format::PackageT &table, const DeviceInfo &device,
                const std::filesystem::path &database) {
  const auto targets = rankTargets(table, device);
  const format::TargetT *best = targets.front();
  const bool isOwn = best->device && *best->device == device.identity;
  auto tuned = std::make_unique<format::TargetT>(*best);
  tuned->name = device.identity.name;
  tuned->kind = device.kind;
  tuned->family = device.family;
  tuned->device = std::make_unique<format::DeviceIdentityT>(device.identity);
  DatabaseReader records(database, lockPatience);
  for (std::size_t k = 0; k < table.kernels.size(); ++k) {
    format::ChoiceT &choice = *tuned->choices[k];
    if (!isOwn) {
      choice.candidates.clear();
      if (choice.origin == format::Origin::Tuned)
        choice.origin = format::Origin::Borrowed;
    }
    const Candidate first =
        rankVariants(table, k, targets, device, records).front();
    if (first.target.empty()) {
      *choice.variant = first.variant;
      choice.origin = format::Origin::Tuned;
      choice.ratio = static_cast<float>(first.ratio);
    }
  }
  if (!records.isOpen())
    throw Error(Fault::Input, records.problem());
  if (isOwn)
    std::erase_if(table.targets,
                  [&](const auto &target) { return target.get() == best; });
  table.targets.push_back(std::move(tuned));
}

} // namespace tilewright::tuner
