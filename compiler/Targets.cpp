// Chooses each kernel's schedule, a fallback for drivers that may refuse it,
// and candidates for tuning.

#include "compiler/Targets.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"
#include "compiler/Schedule/CpuCost.h"
#include "compiler/Schedule/Space.h"
#include "compiler/Target/Host/Host.h"
#include "compiler/Target/Spirv/Spirv.h"
#include "runtime/Package/Features.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

/// Null unless some device of the profile may refuse `variant`.
std::unique_ptr<format::VariantT> fallbackFor(const KernelSource &kernel,
                                              Schedule schedule,
                                              const format::VariantT &variant,
                                              Profile profile) {
  const CodeFormat &code = profile.code();
  bool needsMany = llvm::any_of(variant.launches, [&](const auto &launch) {
    return launch->arguments.size() > code.safeArguments;
  });
  if (needsMany)
    profile.maxArguments = code.safeArguments;
  if (Profile plain = profile.keepingTo(Family::Gpu);
      schedule->standing(plain) == Standing::Unproven) {
    schedule = ScheduleSpace(kernel.formula(), plain).defaultSchedule();
  } else if (schedule->group > code.safeGroupSize) {
    profile = profile.keepingTo(Family::GpuDirect);
    profile.maxGroupSize = code.safeGroupSize;
    schedule = ScheduleSpace(kernel.formula(), profile).defaultSchedule();
  } else if (!needsMany) {
    return nullptr;
  }
  return std::make_unique<format::VariantT>(kernel.generate(schedule, profile));
}

bool isFor(const format::TargetT &target, const Profile &profile) {
  if (!target.choices.empty() &&
      target.choices.front()->variant->format != profile.format)
    return false;
  if (target.device && profile.device)
    return *target.device == *profile.device;
  return !target.device && !profile.device && target.name == profile.name;
}

/// The last of the model's nodes that kernel number `kernel` computes.
std::string nodeOf(const format::PackageT &table, size_t kernel) {
  for (const auto &program : table.programs)
    for (const auto &step : program->steps)
      if (step->kernel == kernel && !step->nodes.empty())
        return fmt::format("node '{}'", step->nodes.back());
  return "kernel " + table.kernels[kernel]->name;
}

/// Host code is slow to make, and this machine's own is mostly that of a
/// portable profile. Null unless some target has it already.
const format::VariantT *findHostCode(const format::PackageT &table,
                                     size_t kernel, const Profile &profile,
                                     StringRef schedule) {
  for (const auto &target : table.targets)
    if (const format::VariantT &variant = *target->choices[kernel]->variant;
        profile.isHost() && variant.format == profile.format &&
        variant.generator == generatorVersion && variant.schedule == schedule &&
        variant.features ==
            instructionSets(profile, hasDots(*table.kernels[kernel])))
      return &variant;
  return nullptr;
}

std::unique_ptr<format::ChoiceT> choose(Workspace &workspace,
                                        const format::PackageT &table,
                                        size_t number, const Profile &profile,
                                        const Pick &pick, size_t variants,
                                        const std::filesystem::path &folder) {
  KernelSource kernel(workspace, *table.kernels[number]);
  const auto &[schedule, origin, ratio, lender] = pick;
  auto choice = std::make_unique<format::ChoiceT>();
  choice->origin = origin;
  choice->ratio = float(ratio);
  const format::VariantT *known =
      findHostCode(table, number, profile, schedule.text());
  choice->variant = std::make_unique<format::VariantT>(
      known && workspace.dumpFolder.empty()
          ? *known
          : kernel.generate(schedule, profile, folder));
  if (std::string_view needed = tilewright::feature::vulkanLongLoops;
      profile.device && !profile.has(needed) &&
      llvm::is_contained(choice->variant->features, needed))
    throw Unsupported(
        fmt::format("its loops are longer than {} allows", profile.name));
  choice->fallback = fallbackFor(kernel, schedule, *choice->variant, profile);
  if (variants > 1)
    for (const Schedule &rival : ScheduleSpace(kernel.formula(), profile)
                                     .rivalsOf(schedule, variants - 1))
      choice->candidates.push_back(
          std::make_unique<format::VariantT>(kernel.generate(rival, profile)));
  return choice;
}

/// `schedule` itself, if the other would cost much more.
Schedule withPanels(const KernelSource &kernel, const Profile &profile,
                    const Schedule &schedule, int64_t width) {
  constexpr double mostLost = 1.5;
  ScheduleSpace space(kernel.formula(), profile);
  // Estimates leave out what every schedule waits for its weights.
  double waiting = 0;
  for (const FormulaInput &input : kernel.formula().inputs)
    if (input.isConstant)
      waiting +=
          double(input.elements.fixed() * storageBytes(input.elementType)) /
          cpu::memoryBandwidth / double(profile.computeUnits);
  for (const Schedule &other : schedule->withPanels(space, width))
    if (space.estimate(other) <=
        mostLost * (space.estimate(schedule) + waiting))
      return other;
  return schedule;
}

/// Programs that pack a weight alike share one copy of it. So a later one's
/// defaults give way to the first's, where that costs little.
void sharePackings(Workspace &workspace, const format::PackageT &table,
                   const Profile &profile, MutableArrayRef<Pick> picks) {

  if (table.programs.size() < 2)
    return;
  // By a weight's number: the first kernel to pack it, and as which operand.
  std::map<uint32_t, std::pair<uint32_t, size_t>> readers;
  std::set<uint32_t> settled;
  auto packingOf = [](const Schedule &schedule, const KernelSource &kernel,
                      size_t operand) {
    return schedule->pack(kernel.formula()).packings[operand];
  };
  for (const auto &program : table.programs) {
    auto earlier = readers;
    for (const auto &step : program->steps) {
      auto bytesOf = [&](const format::Place &place) {
        return place.space() == format::Space::Weight
                   ? table.weights[place.index()].bytes()
                   : 0;
      };
      auto largest = std::ranges::max_element(step->places, {}, bytesOf);
      size_t operand = largest - step->places.begin();
      if (bytesOf(*largest) == 0 || !settled.insert(step->kernel).second)
        continue;
      KernelSource kernel(workspace, *table.kernels[step->kernel]);
      Schedule &own = picks[step->kernel].schedule;
      PackingAttr found = packingOf(own, kernel, operand);
      if (found)
        readers.try_emplace(largest->index(), step->kernel, operand);
      if (!found || !earlier.contains(largest->index()))
        continue;
      auto [other, position] = earlier.at(largest->index());
      KernelSource first(workspace, *table.kernels[other]);
      Schedule &theirs = picks[other].schedule;
      PackingAttr wanted = packingOf(theirs, first, position);
      if (found == wanted)
        continue;
      int64_t width = wanted.getExtents().back();
      // A weight that one of them keeps narrow stays so for both.
      if (wanted.getTaps() && !found.getTaps())
        theirs = withPanels(first, profile, theirs, width);
      if (Schedule alike = withPanels(kernel, profile, own, width);
          packingOf(alike, kernel, operand) ==
          packingOf(theirs, first, position))
        own = alike;
    }
  }
}

} // namespace

Borrowings addTarget(Workspace &workspace, format::PackageT &table,
                     const Profile &profile,
                     tilewright::DatabaseReader &database, size_t variants) {
  std::erase_if(table.targets,
                [&](const auto &old) { return isFor(*old, profile); });
  auto target = std::make_unique<format::TargetT>();
  target->name = profile.name;
  target->kind = profile.kind;
  target->family = profile.vendorFamily;
  if (profile.device)
    target->device = std::make_unique<format::DeviceIdentityT>(*profile.device);
  std::filesystem::path folder = fmt::format("target-{}", table.targets.size());
  Precedents precedents(workspace, profile, database);
  Borrowings borrowings;
  std::vector<Pick> picks(table.kernels.size());
  workspace.forEachInParallel(picks.size(), [&](Workspace &own, size_t number) {
    picks[number].schedule =
        ScheduleSpace(KernelSource(own, *table.kernels[number]).formula(),
                      profile)
            .defaultSchedule();
  });
  sharePackings(workspace, table, profile, picks);
  for (auto [pick, description] : llvm::zip_equal(picks, table.kernels)) {
    pick = chooseSchedule(KernelSource(workspace, *description), profile,
                          database, precedents, pick.schedule);
    if (pick.lender)
      ++borrowings[*pick.lender];
  }

  target->choices.resize(picks.size());
  std::vector<std::string> refusals(picks.size());
  workspace.forEachInParallel(picks.size(), [&](Workspace &own, size_t number) {
    try {
      target->choices[number] =
          choose(own, table, number, profile, picks[number], variants, folder);
    } catch (const Unsupported &error) {
      refusals[number] = error.what();
    }
  });
  for (auto [number, refusal] : llvm::enumerate(refusals))
    if (!refusal.empty())
      throw Unsupported(fmt::format("{}: {}", nodeOf(table, number), refusal));
  table.targets.push_back(std::move(target));
  return borrowings;
}

} // namespace mlir::tw
