// Summaries sift the records, so that only the nearest few kernels are parsed.

#include "compiler/Records/Precedents.h"

#include "compiler/Schedule/Space.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::tw {
namespace {

/// What each step of kinship adds to a distance.
constexpr double kinshipOctaves = 0.5;

/// The reads that decide which schedule is best: those inside reductions, or
/// all of a kernel that has none.
auto accessPattern(const Formula &formula) {
  SmallVector<const Term *> roots = loopOwnersUnder(formula.result);
  if (roots.empty())
    roots.push_back(formula.result);
  std::vector<std::tuple<Type, bool, SmallVector<unsigned, 8>>> pattern;
  for (const Term *root : roots)
    for (const Term *read : termsUnder(root, Term::Kind::Read))
      if (root->loops.empty() || read->dependsOn(root->loops.back()))
        pattern.emplace_back(read->type, formula.inputs[read->input].isConstant,
                             read->freeLoops);
  return std::tuple(formula.parallelLoops, formula.loopCount(), pattern);
}

} // namespace

double octavesApart(StringRef first, StringRef second) {
  double octaves = 0;
  while (!first.empty() || !second.empty()) {
    StringRef words = first.take_until(llvm::isDigit);
    uint64_t a = 0;
    uint64_t b = 0;
    if (!first.consume_front(words) || !second.consume_front(words) ||
        first.consumeInteger(10, a) || second.consumeInteger(10, b))
      return HUGE_VAL;
    octaves +=
        std::abs(std::log2(std::max<double>(a, 1) / std::max<double>(b, 1)));
  }
  return octaves;
}

Precedents::Precedents(Workspace &workspace, const Profile &profile,
                       tilewright::DatabaseReader &database)
    : workspace(workspace), profile(profile), database(database) {
  refresh();
}

void Precedents::refresh() {
  format::DeviceIdentityT nameless;
  nameless.api = profile.code().api;
  records = database.precedents(profile.device.value_or(nameless),
                                profile.vendorFamily);
}

const KernelSource *Precedents::kernelOf(const Precedent &precedent) {
  auto [entry, isNew] = kernels.try_emplace(precedent.key);
  auto &[description, source] = entry->second;
  if (isNew) {
    description.key = precedent.key;
    description.source = database.kernelSource(precedent.key);
    ScopedDiagnosticHandler silence(&workspace.context, [](Diagnostic &) {});
    try {
      source.emplace(workspace, description);
    } catch (const Error &) {
      return nullptr;
    }
  }
  return source ? &*source : nullptr;
}

SmallVector<const Precedent *> Precedents::alike(const KernelSource &kernel,
                                                 size_t count, double octaves) {
  std::string summary = summarize(kernel.formula());
  std::multimap<double, const Precedent *> ranked;
  for (const Precedent &record : records)
    if (double apart = octavesApart(summary, record.summary);
        apart <= octaves && record.key != kernel.key())
      ranked.emplace(apart + kinshipOctaves * int(record.kinship), &record);
  SmallVector<const Precedent *> found;
  auto pattern = accessPattern(kernel.formula());
  for (const Precedent *record : llvm::make_second_range(ranked))
    if (found.size() < count)
      if (const KernelSource *other = kernelOf(*record);
          other && accessPattern(other->formula()) == pattern)
        found.push_back(record);
  return found;
}

std::optional<Schedule> Precedents::scheduleOf(const Precedent &precedent) {
  const KernelSource *kernel = kernelOf(precedent);
  std::optional<Schedule> schedule = Schedule::parse(precedent.schedule);
  return kernel && schedule &&
                 ScheduleSpace(kernel->formula(), profile).contains(*schedule)
             ? schedule
             : std::nullopt;
}

Schedules Precedents::adapt(const Precedent &precedent,
                            const Formula &formula) {
  std::optional<Schedule> schedule = scheduleOf(precedent);
  return schedule ? (*schedule)->adapted(ScheduleSpace(formula, profile),
                                         kernelOf(precedent)->formula())
                  : Schedules();
}

} // namespace mlir::tw
