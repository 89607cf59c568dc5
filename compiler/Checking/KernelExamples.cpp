// Draws inputs on which a wrong index or a dropped step changes the result.

#include "compiler/Checking/KernelExamples.h"

#include "compiler/Formula/Evaluate.h"
#include "compiler/Target/Reference.h"
#include "runtime/Check/Comparison.h"
#include "runtime/Check/Example.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Work.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tw {
namespace {

constexpr uint64_t outputsPerOutlier = 200;
constexpr size_t sampledOutputs = 2048;
/// The reference does this many in under a second.
constexpr uint64_t briefFlops = 500'000'000;
constexpr uint64_t lengthyFlops = 2 * briefFlops;
/// Two seconds, for which nothing interrupts the evaluation of a sample.
constexpr double maxSampleCost = 4e8;

/// Whether a tiny change in a float can change `term` by much. A choice between
/// the things compared, as in a ReLU, cannot.
bool isStep(const Term *term) {
  if (term->kind != Term::Kind::Compute)
    return false;
  for (const Term *operand : term->operands)
    if (isa_and_present<arith::CmpFOp>(operand->op))
      return llvm::none_of(term->operands, [&](const Term *arm) {
        return llvm::is_contained(operand->operands, arm) &&
               arm->kind != Term::Kind::Constant;
      });
  return isa<math::RoundEvenOp, math::RoundOp, math::FloorOp, math::CeilOp,
             math::TruncOp, arith::RemFOp, arith::TruncFOp, arith::FPToSIOp,
             arith::FPToUIOp>(term->op);
}

/// Dividing by a sum that nearly cancels magnifies its rounding error.
bool dividesBySum(const Formula &formula) {
  return llvm::any_of(termsUnder(formula.result), [](const Term *term) {
    return isa_and_present<arith::DivFOp>(term->op) &&
           !termsUnder(term->operands[1], Term::Kind::Reduce).empty();
  });
}

/// The greatest integer that the input should hold: for an index, the last
/// valid.
int64_t highestOf(const Formula &formula, unsigned input) {
  constexpr int64_t usual = 63;
  if (formula.inputs[input].elementType.isInteger(1))
    return 1;
  for (const Term *read : formula.terms())
    for (auto [lookup, index] : llvm::zip(read->lookups, read->operands))
      for (const Term *source : termsUnder(index, Term::Kind::Read))
        if (source->input == input)
          return std::max<int64_t>(lookup.extent.typical() - 1, 0);
  return usual;
}

/// Whether the input's elements are words, of which every bit counts.
bool holdsWords(const Formula &formula, unsigned input) {
  return formula.inputs[input].elementType.isInteger(32) &&
         llvm::any_of(formula.terms(), [&](const Term *term) {
           return isa_and_present<DotOp, arith::ShRUIOp>(term->op) &&
                  llvm::any_of(term->operands, [&](const Term *word) {
                    return word->kind == Term::Kind::Read &&
                           word->input == input;
                  });
         });
}

/// One for each input and constant. They follow from the kernel's key.
std::vector<format::DrawT>
drawsFor(const Formula &formula, const format::KernelT &kernel, Signs signs) {
  uint64_t seed = 0;
  StringRef(kernel.key).take_front(16).getAsInteger(16, seed);
  std::vector<format::DrawT> draws;
  tilewright::Signature signature = tilewright::signatureOf(kernel);
  for (auto [number, input] : llvm::enumerate(signature.inputs)) {
    format::DrawT &draw = draws.emplace_back();
    draw.seed = seed + number;
    if (tilewright::isFloat(input.type))
      draw.lowest = signs == Signs::Mixed ? -1 : 0;
    else if (holdsWords(formula, number))
      std::tie(draw.lowest, draw.highest) = std::pair(INT32_MIN, INT32_MAX);
    else
      draw.highest = highestOf(formula, number);
  }
  return draws;
}

std::vector<std::vector<std::byte>> drawAll(ArrayRef<format::DrawT> draws,
                                            const format::KernelT &kernel) {
  std::vector<std::vector<std::byte>> arrays;
  tilewright::Signature signature = tilewright::signatureOf(kernel);
  for (auto [draw, input] : llvm::zip_equal(draws, signature.inputs))
    arrays.push_back(tilewright::drawArray(draw, input));
  return arrays;
}

/// `sample` is of an answer whose size `whole` shows.
format::ExampleT makeExample(const Formula &formula,
                             const format::KernelT &kernel,
                             ArrayRef<format::DrawT> draws,
                             std::vector<uint8_t> sample,
                             std::span<const std::byte> whole) {
  format::ExampleT example;
  for (const format::DrawT &draw : draws)
    example.inputs.push_back(std::make_unique<format::DrawT>(draw));
  auto &output =
      example.outputs.emplace_back(std::make_unique<format::ExpectationT>());
  output->bound = tilewright::errorBound(kernel.operands.back()->type, whole);
  output->values = std::move(sample);
  if (hasSteps(formula))
    output->outliers =
        std::min<uint64_t>(formula.outputSize(), sampledOutputs) /
        outputsPerOutlier;
  return example;
}

/// For a kernel that is never tuned.
std::unique_ptr<format::ExampleT> blankExample(const format::KernelT &kernel) {
  auto example = std::make_unique<format::ExampleT>();
  example->inputs.resize(tilewright::signatureOf(kernel).inputs.size());
  for (auto &draw : example->inputs)
    draw = std::make_unique<format::DrawT>();
  example->outputs.push_back(std::make_unique<format::ExpectationT>());
  return example;
}

} // namespace

bool hasSteps(const Formula &formula) {
  const Term *result = formula.result;
  // The tolerance allows for the rounding of the output itself.
  if (isa_and_present<arith::TruncFOp>(result->op))
    result = result->operands[0];
  // A check passes its value on, whatever its condition is.
  llvm::SetVector<const Term *> reached;
  reached.insert(result);
  for (size_t next = 0; next < reached.size(); ++next)
    reached.insert_range(
        ArrayRef(reached[next]->operands)
            .drop_back(isa_and_present<CheckOp>(reached[next]->op) ? 1 : 0));
  return llvm::any_of(reached,
                      [](const Term *term) {
                        return !isa_and_present<CheckOp>(term->op) &&
                               isStep(term);
                      }) ||
         isa_and_present<arith::CmpFOp>(result->op);
}

std::optional<format::ExampleT> sampleKernel(const KernelSource &source,
                                             const format::KernelT &kernel,
                                             Signs signs) {
  const Formula &formula = source.formula();
  if (kernel.flops < lengthyFlops || !formula.typical.empty() ||
      formula.destination || !canEvaluate(formula))
    return std::nullopt;
  uint64_t elements = formula.outputSize();
  uint64_t count = std::min<uint64_t>(sampledOutputs, elements);
  if (count == elements ||
      evaluationCost(formula) / elements * count > maxSampleCost)
    return std::nullopt;
  std::vector<format::DrawT> draws = drawsFor(formula, kernel, signs);
  std::vector<std::vector<std::byte>> arrays = drawAll(draws, kernel);
  auto inputs = llvm::map_to_vector(arrays, [](const auto &bytes) {
    return ArrayRef(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  });
  std::vector<char> sample = evaluateAt(
      formula, inputs,
      llvm::map_to_vector(llvm::seq(count), [&](uint64_t number) {
        return int64_t(tilewright::samplePosition(number, count, elements));
      }));
  return makeExample(formula, kernel, draws, {sample.begin(), sample.end()},
                     std::as_bytes(std::span(sample)));
}

SolvedKernel solveKernel(Workspace &workspace, const format::KernelT &kernel,
                         Signs signs, const std::function<void()> &watcher) {
  KernelSource source(workspace, kernel);
  SolvedKernel solved{drawsFor(source.formula(), kernel, signs)};
  solved.operands = drawAll(solved.draws, kernel);
  solved.operands.push_back(
      tilewright::startingContents(*kernel.operands.back()));
  workspace.check(runReference(source.op(), solved.operands,
                               kernel.flops > briefFlops ? watcher : nullptr));
  if (hasSteps(source.formula()))
    solved.outliers = source.formula().outputSize() / outputsPerOutlier;
  return solved;
}

void addKernelExamples(Workspace &workspace, format::PackageT &table) {
  table.kernel_examples.clear();
  for (auto [kernel, runs] :
       llvm::zip_equal(table.kernels, tilewright::countRuns(table))) {
    if (runs == 0) {
      table.kernel_examples.push_back(blankExample(*kernel));
      continue;
    }
    KernelSource source(workspace, *kernel);
    SolvedKernel solved = solveKernel(
        workspace, *kernel,
        dividesBySum(source.formula()) ? Signs::Positive : Signs::Mixed);
    table.kernel_examples.push_back(
        std::make_unique<format::ExampleT>(makeExample(
            source.formula(), *kernel, solved.draws,
            tilewright::sampleArray(kernel->operands.back()->type,
                                    solved.operands.back(), sampledOutputs),
            solved.operands.back())));
  }
}

} // namespace mlir::tw
