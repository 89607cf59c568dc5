// Makes up inputs, and tries them on host code, which is quick.

#include "compiler/Checking/Rehearsal.h"

#include "compiler/Targets.h"
#include "runtime/Check/Comparison.h"
#include "runtime/Check/Example.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Execution/SelfCheck.h"
#include "runtime/Host/HostDevice.h"
#include "runtime/Package/ElementType.h"

#include <fmt/format.h>

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tw {
namespace {

/// Other inputs may give values a few times larger.
constexpr double nearHalfLimit = 65504.0 / 8;

/// Made-up inputs may keep a loop going for ever.
constexpr double maxLoopSeconds = 3;

/// Made-up inputs, from those that test the most to those that offend the
/// least.
enum class Taste : uint8_t { Mixed, Positive, ZeroIntegers };

/// An index is any valid one, and a short integer may be a pixel or a sample.
/// Others are 1, which as a mask hides nothing.
format::DrawT drawFor(const format::PortT &port, uint64_t seed, Taste taste) {
  format::DrawT draw;
  draw.seed = seed;
  bool isShort = port.type != format::ElementType::Bool &&
                 tilewright::elementBytes(port.type) <= 2;
  if (tilewright::isFloat(port.type)) {
    draw.lowest = taste == Taste::Mixed ? -1 : 0;
  } else if (!port.index_ranges.empty()) {
    // Whatever its sign, the type holds this.
    draw.highest = llvm::maxIntN(8 * tilewright::elementBytes(port.type));
    for (const auto &range : port.index_ranges) {
      draw.lowest = std::max(draw.lowest, range->lowest);
      draw.highest = std::min(draw.highest, range->highest);
    }
    draw.lowest = std::min(draw.lowest, draw.highest);
  } else if (taste != Taste::ZeroIntegers) {
    draw.lowest = 1;
    draw.highest = isShort ? 127 : 1;
  }
  return draw;
}

format::ExampleT inputsFor(const format::ProgramT &program, Taste taste,
                           const Arrays *given) {
  format::ExampleT example;
  for (auto [number, port] : llvm::enumerate(program.inputs)) {
    auto &draw = example.inputs.emplace_back(
        std::make_unique<format::DrawT>(drawFor(*port, number, taste)));
    if (given)
      for (std::byte byte : (*given)[number])
        draw->bytes.push_back(uint8_t(byte));
  }
  return example;
}

const Arrays *givenFor(size_t program, const GivenInputs &given) {
  return given.contains(program) ? &given.at(program) : nullptr;
}

} // namespace

Rehearsal::Rehearsal(Workspace &workspace, const Draft &draft,
                     std::string model, const std::optional<Profile> &profile)
    : name(std::move(model)),
      castsToUnsigned(llvm::any_of(draft.table.kernels, [](const auto &kernel) {
        return StringRef(kernel->source).contains("arith.fptoui");
      })) {
  const tilewright::AvailableDevice &host = tilewright::host::findDevice();
  format::PackageT table = draft.table;
  std::erase_if(table.targets, [&](const auto &target) {
    return !tilewright::runsWhole(*target, host.info) ||
           (profile && target->name != profile->name);
  });
  if (table.targets.empty()) {
    tilewright::DatabaseReader none("");
    llvm::SaveAndRestore dumps(workspace.dumpFolder, std::filesystem::path());
    addTarget(workspace, table, profile.value_or(profileOf(host.info)), none);
  }
  this->model = std::make_shared<tilewright::Model>(
      host.open(), tilewright::Package(name, std::move(table), draft.weights));
}

void Rehearsal::trace(size_t program, const format::ExampleT &example,
                      const StepObserver &observe) const {
  Arrays inputs = tilewright::drawInputs(example, *model->programs()[program]);
  tilewright::Session session(model, tilewright::Profiling::Off, program);
  tilewright::prepareForExample(session, maxLoopSeconds);
  session.trace(
      std::vector<std::span<const std::byte>>(inputs.begin(), inputs.end()),
      observe);
}

Arrays Rehearsal::run(size_t program, const format::ExampleT &example) const {
  return tilewright::runExample(model, program, example, maxLoopSeconds);
}

std::string Rehearsal::findFault(size_t program,
                                 const format::ExampleT &example) const {
  return tilewright::findExampleFault(model, program, example);
}

std::string Rehearsal::findObjection(size_t program,
                                     const format::ExampleT &example) const
    try {
  for (auto [port, output] : llvm::zip_equal(
           model->programs()[program]->outputs, run(program, example)))
    if (llvm::any_of(tilewright::magnitudes(port->type, output),
                     [](double size) { return std::isnan(size); }))
      return fmt::format("output '{}' holds NaN for the self-check's inputs",
                         port->name);
  return "";
} catch (const Error &error) {
  return error.fault() == Fault::Cancelled
             ? "a loop runs too long on the self-check's inputs"
             : fmt::format("the self-check's inputs fail ({})", error.what());
}

format::ExampleT Rehearsal::chooseInputs(size_t program,
                                         const GivenInputs &given) const {
  const Arrays *own = givenFor(program, given);
  std::string objection;
  for (Taste taste : {Taste::Mixed, Taste::Positive, Taste::ZeroIntegers}) {
    if (taste == Taste::Mixed ? castsToUnsigned && !own : own != nullptr)
      continue;
    format::ExampleT example =
        inputsFor(*model->programs()[program], taste, own);
    objection = findObjection(program, example);
    if (objection.empty())
      return example;
  }
  throw Error(Fault::Input,
              fmt::format("{}: {}; give {} ones with --check-inputs", name,
                          objection, own ? "other" : "real"));
}

std::vector<SmallVector<int64_t>> findWideSteps(Workspace &workspace,
                                                const Draft &draft,
                                                const std::string &model,
                                                const GivenInputs &given) {
  Rehearsal rehearsal(workspace, draft, model);
  std::vector<SmallVector<int64_t>> all;
  for (auto [number, program] : llvm::enumerate(draft.table.programs)) {
    SmallVector<int64_t> &wide = all.emplace_back();
    auto observe = [&](size_t at, const tilewright::Session::Fetch &fetch) {
      const format::StepT &step = *program->steps[at];
      const format::OperandT &result =
          *draft.table.kernels[step.kernel]->operands.back();
      if (llvm::any_of(tilewright::magnitudes(
                           result.type, fetch(step.places.back(),
                                              tilewright::byteSize(result))),
                       [](double size) {
                         return std::isfinite(size) && size > nearHalfLimit;
                       }))
        wide.push_back(int64_t(at));
    };
    try {
      rehearsal.trace(number, rehearsal.chooseInputs(number, given), observe);
    } catch (const Error &) {
      // The self-check reports such inputs, and kernels catch any overflow.
      continue;
    }
  }
  return all;
}

} // namespace mlir::tw
