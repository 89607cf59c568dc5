// A self-check that nobody asked for never stops a model from compiling.

#include "tools/tilewright-compiler/Drafting.h"

#include "compiler/Checking/SelfCheck.h"
#include "runtime/Base/Error.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/ShapedProgram.h"
#include "runtime/Package/Work.h"
#include "tools/Console/ProgramMain.h"
#include "tools/tilewright/Inputs.h"

#include <fmt/format.h>

namespace tilewright {

using namespace mlir::tw;

namespace {

/// The most that is spent on a trial run that nobody asked for.
constexpr double maxFlops = 2e12;
constexpr std::uint64_t maxArenaBytes = std::uint64_t{4} << 30;

bool isCostly(const format::PackageT &table) {
  return llvm::any_of(table.programs, [&](const auto &program) {
    return countFlops(table, *program) > maxFlops ||
           countArenaBytes(*program) > maxArenaBytes;
  });
}

bool demandsRun(const SafetyFlags &flags) {
  return flags.demandsSelfCheck || !flags.checkInputs.empty();
}

GivenInputs readCheckInputs(const format::PackageT &table,
                            const SafetyFlags &flags) {
  GivenInputs given;
  for (const std::string &archive : flags.checkInputs) {
    command::Feed feed = command::readInputs(table.programs, {archive});
    const format::ProgramT &program = *table.programs[feed.program];
    for (auto [port, shape] : llvm::zip_equal(program.inputs, feed.shapes))
      if (shape != port->shape)
        throw Error(
            Fault::Usage,
            fmt::format("{}: the self-check runs at the typical sizes, so "
                        "input '{}' must be {}, not {}; choose those "
                        "with --typical NAME=N",
                        archive, port->name, shapeText(port->shape),
                        shapeText(shape)));
    if (!given.emplace(feed.program, std::move(feed.tensors)).second)
      throw Error(Fault::Usage,
                  archive + ": --check-inputs already has inputs of these "
                            "shapes; give one file for each set of shapes");
  }
  return given;
}

} // namespace

Draft draftModel(Workspace &workspace, const std::string &model,
                 std::vector<ImportOptions> programs,
                 const SafetyFlags &flags) {
  llvm::for_each(flags.checkInputs, noteInputFile);
  if (programs.front().storesHalves) {
    std::vector<ImportOptions> unrounded = programs;
    for (ImportOptions &program : unrounded)
      program.storesHalves = program.joinsInPlace = false;
    // Its weights go with it.
    Workspace scratch;
    Draft wide = compileGraph(scratch, model, unrounded);
    programs = unrounded;
    for (ImportOptions &program : programs)
      program.storesHalves = program.joinsInPlace = true;
    // Without the run, kernels still catch any overflow.
    if (demandsRun(flags) || !isCostly(wide.table))
      for (auto [program, steps] : llvm::zip_equal(
               programs, findWideSteps(scratch, wide, model,
                                       readCheckInputs(wide.table, flags))))
        program.wideSteps = steps;
  }
  return compileGraph(workspace, model, programs);
}

void addSelfCheck(Workspace &workspace, Draft &draft, const std::string &model,
                  const SafetyFlags &flags) {
  if (flags.dropsSelfCheck || draft.table.weightless)
    return;
  bool isDemanded = demandsRun(flags);
  try {
    if (!isDemanded && isCostly(draft.table))
      throw Error(Fault::Input, "the model is too large to run in passing; "
                                "insist with --self-check");
    if (!addSelfCheck(workspace, draft, model,
                      readCheckInputs(draft.table, flags),
                      flags.demandsSelfCheck) &&
        isDemanded)
      report("warning",
             model + ": the answer to the self-check is all but zero, so it "
                     "proves little; give inputs with --check-inputs");
  } catch (const std::exception &error) {
    if (isDemanded)
      throw;
    report("warning",
           "the package has no self-check: " + std::string(error.what()));
  }
}

} // namespace tilewright
