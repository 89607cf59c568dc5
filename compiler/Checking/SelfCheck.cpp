// A false alarm stops a model from running, and a broken driver is seldom a
// little wrong. So the tolerances here are wider than those of the tuner.

#include "compiler/Checking/SelfCheck.h"

#include "compiler/Checking/KernelExamples.h"
#include "compiler/Target/Reference.h"
#include "runtime/Base/Statistics.h"
#include "runtime/Check/Comparison.h"
#include "runtime/Check/Example.h"
#include "runtime/Host/HostDevice.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"
#include "runtime/Package/Work.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

using tilewright::byteSize;
using Bytes = std::vector<std::byte>;

using Fetch = tilewright::Session::Fetch;

constexpr size_t sampledElements = 16384;
/// What the reference computes in a second or two. Past either, the answer
/// comes from host code for the oldest processors, which rounds unlike any
/// newer.
constexpr double maxReferenceFlops = 5e8;
constexpr size_t maxReferenceSteps = 16;
/// Shares of an output's largest element: in f32, and where values are rounded
/// between layers.
constexpr double fineTolerance = 1e-3;
constexpr double coarseTolerance = 5e-2;
/// Of its inputs' size: what is left of a kernel's sum that should cancel.
constexpr double residue = 1e-5;
/// Of the elements that are not near zero. Fewer than the least get no outlier.
constexpr size_t elementsPerOutlier = 50;
constexpr size_t leastForOutliers = 8;

/// The largest magnitude, apart from huge ones among ordinary ones, as masks
/// give.
double scaleOf(std::vector<double> sizes) {
  constexpr double huge = 1e3;
  llvm::erase_if(sizes, [](double size) { return !std::isnormal(size); });
  if (sizes.empty())
    return 0;
  double limit = huge * std::max(tilewright::quantile(sizes, 0.1), 1.0);
  llvm::erase_if(sizes, [&](double size) { return size > limit; });
  return *llvm::max_element(sizes);
}

bool suitsReference(const format::PackageT &table) {
  double flops = 0;
  size_t steps = 0;
  for (const auto &program : table.programs) {
    steps += program->steps.size();
    flops += tilewright::countFlops(table, *program);
  }
  return flops <= maxReferenceFlops && steps <= maxReferenceSteps;
}

/// As Rehearsal::trace.
void traceReference(Workspace &workspace, const Draft &draft,
                    const format::ProgramT &program,
                    const format::ExampleT &example,
                    const StepObserver &observe) {
  // One arena of a fixed program, or each lifetime of an open one.
  std::vector<Bytes> memory(program.arena_bytes.begin(),
                            program.arena_bytes.end());
  tilewright::ShapedProgram shaped(program);
  for (size_t number : llvm::seq(program.lifetimes.size()))
    memory.emplace_back(shaped.lifetimeBytes(number));
  auto at = [&](const format::Place &place) {
    return std::span(memory[place.index()]).subspan(place.offset());
  };
  for (auto [port, input] : llvm::zip_equal(
           program.inputs, tilewright::drawInputs(example, program)))
    llvm::copy(input, at(*port->place).begin());
  Fetch fetch = [&](const format::Place &place, uint64_t bytes) {
    std::span<const std::byte> found = place.space() == format::Space::Weight
                                           ? draft.weights[place.index()]
                                           : at(place).first(bytes);
    return Bytes(found.begin(), found.end());
  };
  for (auto [number, step] : llvm::enumerate(program.steps)) {
    const format::KernelT &kernel = *draft.table.kernels[step->kernel];
    std::vector<Bytes> operands;
    format::Place place;
    for (auto [position, operand] : llvm::enumerate(kernel.operands)) {
      place = step->places[position];
      place = {place.space(), place.index(),
               place.offset() + tilewright::insetOf(*step, position)};
      operands.push_back(fetch(place, byteSize(*operand)));
    }
    if (!operands.back().empty())
      workspace.check(
          runReference(KernelSource(workspace, kernel).op(), operands));
    llvm::copy(operands.back(), at(place).begin());
    observe(number, fetch);
  }
}

/// Watches a run, and then says what to expect of any other.
class Witness {
public:
  Witness(Workspace &workspace, const format::PackageT &table,
          const format::ProgramT &program, const format::ExampleT &example)
      : table(table), program(program), outputs(program.outputs.size()) {
    std::set<uint32_t> kernels;
    for (const auto &step : program.steps)
      kernels.insert(step->kernel);
    for (uint32_t kernel : kernels) {
      KernelSource source(workspace, *table.kernels[kernel]);
      Type result = source.formula().result->type;
      roundsCoarsely |= result.isF16() || result.isBF16();
      takesSteps |= hasSteps(source.formula());
    }
    // An output may be an input as it is, in a program of no steps.
    for (auto [input, bytes] : llvm::zip_equal(
             program.inputs, tilewright::drawInputs(example, program)))
      for (auto [port, output] : llvm::zip_equal(program.outputs, outputs))
        if (*port->place == *input->place && byteSize(*port) == bytes.size())
          output.bytes = bytes;
  }

  void see(size_t number, const Fetch &fetch) {
    const format::StepT &step = *program.steps[number];
    const format::KernelT &kernel = *table.kernels[step.kernel];
    for (auto [port, output] : llvm::zip_equal(program.outputs, outputs))
      if (*port->place == step.places.back() &&
          (byteSize(*port) == byteSize(*kernel.operands.back()) ||
           !step.insets.empty()))
        output = {fetch(*port->place, byteSize(*port)),
                  scaleOfInputs(kernel, step, fetch)};
  }

  /// In place of the steps, whose places a jump may exchange.
  void take(Arrays results) {
    for (auto [output, bytes] : llvm::zip_equal(outputs, results))
      output = {std::move(bytes)};
  }

  void conclude(format::ExampleT &example) const {
    for (auto [port, output] : llvm::zip_equal(program.outputs, outputs))
      example.outputs.push_back(expect(*port, output.bytes, output.inputScale));
  }

private:
  /// As the last step to write at its place left it.
  struct Output {
    Bytes bytes;
    double inputScale = 0;
  };

  static double scaleOfInputs(const format::KernelT &kernel,
                              const format::StepT &step, const Fetch &fetch) {
    double scale = 0;
    for (auto [operand, place] : llvm::zip_equal(kernel.operands, step.places))
      if (operand->role == format::Role::Input &&
          tilewright::isFloat(operand->type))
        scale = std::max(scale,
                         scaleOf(tilewright::magnitudes(
                             operand->type, fetch(place, byteSize(*operand)))));
    return scale;
  }

  std::unique_ptr<format::ExpectationT> expect(const format::PortT &port,
                                               const Bytes &output,
                                               double inputScale) const {
    auto expected = std::make_unique<format::ExpectationT>();
    expected->values =
        tilewright::sampleArray(port.type, output, sampledElements);
    if (tilewright::isLate(program, port))
      expected->elements = output.size() / tilewright::elementBytes(port.type);
    bool isFloat = tilewright::isFloat(port.type);
    if (isFloat) {
      expected->relative =
          roundsCoarsely || takesSteps ? coarseTolerance : fineTolerance;
      expected->bound =
          std::max(expected->relative *
                       scaleOf(tilewright::magnitudes(port.type, output)),
                   residue * inputScale);
    }
    size_t telling = llvm::count_if(
        tilewright::magnitudes(port.type,
                               std::as_bytes(std::span(expected->values))),
        [&](double size) { return size > expected->bound; });
    if (telling >= leastForOutliers &&
        (takesSteps || (roundsCoarsely && !isFloat)))
      expected->outliers = llvm::divideCeil(telling, elementsPerOutlier);
    return expected;
  }

  const format::PackageT &table;
  const format::ProgramT &program;
  std::vector<Output> outputs;
  bool roundsCoarsely = false;
  bool takesSteps = false;
};

bool catchesZeros(const format::ExampleT &example,
                  const format::ProgramT &program) {
  for (auto [expected, port] :
       llvm::zip_equal(example.outputs, program.outputs))
    if (expected->elements > 0 ||
        !tilewright::findFault(*expected, port->type, Bytes(byteSize(*port)))
             .empty())
      return true;
  return false;
}

} // namespace

bool addSelfCheck(Workspace &workspace, Draft &draft, const std::string &model,
                  const GivenInputs &given, bool isThorough) {
  const auto &programs = draft.table.programs;
  std::vector<std::unique_ptr<format::ExampleT>> examples;
  // The reference follows no jump.
  bool usesReference = (isThorough || suitsReference(draft.table)) &&
                       llvm::none_of(programs, [](const auto &program) {
                         return tilewright::isStaged(*program);
                       });
  std::optional<Rehearsal> rehearsal;
  rehearsal.emplace(
      workspace, draft, model,
      usesReference
          ? std::nullopt
          : builtInProfile("host-" +
                           tilewright::host::findDevice().info.features.at(0)));
  for (auto [number, program] : llvm::enumerate(programs)) {
    format::ExampleT &example =
        *examples.emplace_back(std::make_unique<format::ExampleT>(
            rehearsal->chooseInputs(number, given)));
    Witness witness(workspace, draft.table, *program, example);
    StepObserver observe = std::bind_front(&Witness::see, &witness);
    if (usesReference)
      traceReference(workspace, draft, *program, example, observe);
    else if (tilewright::isStaged(*program))
      witness.take(rehearsal->run(number, example));
    else
      rehearsal->trace(number, example, observe);
    witness.conclude(example);
  }

  // A model that is unstable on the inputs would otherwise load nowhere.
  if (!usesReference)
    rehearsal.emplace(workspace, draft, model);
  bool isTelling = true;
  for (auto [number, example] : llvm::enumerate(examples)) {
    if (std::string fault = rehearsal->findFault(number, *example);
        !fault.empty())
      throw Error(
          Fault::Input,
          fmt::format(
              "{}: rounding changes the answer to the self-check's inputs "
              "too much ({}); give others with --check-inputs",
              model, fault));
    isTelling &= catchesZeros(*example, *programs[number]);
  }
  draft.table.program_examples = std::move(examples);
  return isTelling;
}

} // namespace mlir::tw
