// The rules that Format.fbs states in comments, as checks. A kernel's code is
// beyond them: a package is trusted as a program is.

#include "runtime/Package/Verifier.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Check/Example.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/ShapedProgram.h"
#include "runtime/Package/StageVerifier.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace tilewright {
namespace {

using namespace format;

bool isIdentifier(std::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_"
                                "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ==
             std::string_view::npos;
}

bool isKey(std::string_view key) {
  return key.size() == 64 &&
         key.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

using Values = std::vector<std::int64_t>;

Values typicalValues(Extents extents, const KernelT &kernel,
                     const Subject &subject) {
  subject.require(areWellFormed(extents, kernel.typical.size()),
                  "has a malformed extent");
  return evaluate(extents, kernel.typical);
}

/// `extent` is -1 if the count is fixed.
void verifyCount(std::uint64_t count, std::int32_t extent,
                 const Values &typical, const Subject &subject) {
  if (extent == -1)
    return;
  subject.require(extent >= 0 && extent < std::ssize(typical),
                  "uses an extent that does not exist");
  subject.require(isOpenCount(typical[extent]) &&
                      std::cmp_equal(typical[extent], count),
                  "has a wrong typical size");
}

void verifyOperand(const OperandT &operand, const Values &typical,
                   const Subject &subject) {
  subject.require(elementBytes(operand.type) != 0 && !isCoded(operand.type) &&
                      operand.role <= Role::MAX,
                  "has an array of an unknown type or role");
  subject.require(operand.elements <= maxElements, "has too large an array");
  verifyCount(operand.elements, operand.extent, typical, subject);
  subject.require(operand.extent == -1 || operand.role == Role::Input ||
                      isWritten(operand),
                  "has an open array whose role needs a fixed one");
}

void verifyKernel(const KernelT &kernel) {
  const Subject subject("kernel '" + kernel.name + "'");
  subject.require(isIdentifier(kernel.name), "is not named by an identifier");
  subject.require(isKey(kernel.key), "has a key that is not 64 hex digits");
  subject.require(std::ranges::all_of(kernel.typical, isOpenCount),
                  "has an impossible typical size");
  const Values typical = typicalValues(kernel.extents, kernel, subject);
  for (const auto &operand : kernel.operands) {
    verifyOperand(*operand, typical, subject);
    subject.require(operand->role != Role::Sizes,
                    "has its sizes as an operand");
  }
}

void verifyLaunch(const LaunchT &launch, std::size_t arrays,
                  const Values &typical, const Subject &subject) {
  subject.require(isIdentifier(launch.entry), "has a malformed entry name");
  subject.require(launch.groups.size() == 3 && launch.group_size.size() == 3,
                  "has a launch that is not three-dimensional");
  for (const std::uint32_t size : launch.group_size)
    subject.require(size > 0 && size <= 1U << 20,
                    "has an impossible work-group size");
  for (const std::uint32_t argument : launch.arguments)
    subject.require(argument < arrays, "passes an argument that it lacks");
  verifyCount(launch.groups[0], launch.groups_extent, typical, subject);
  subject.require(launch.trips_extent >= -1 &&
                      launch.trips_extent < std::ssize(typical),
                  "uses an extent that does not exist");
  subject.require((launch.groups_extent == -1 && !launch.folds_groups) ||
                      (launch.groups[1] == 1 && launch.groups[2] == 1),
                  "has an open launch with groups along y or z");
}

/// Whether no element number that the packing names can overflow.
bool hasBoundedReach(const PackingT &packing) {
  constexpr double limit = 0x1p60;
  double reach = std::abs(static_cast<double>(packing.origin));
  for (const std::int64_t tap : packing.taps)
    reach += std::abs(static_cast<double>(tap));
  for (std::size_t i = 0; i < packing.extents.size(); ++i)
    reach += static_cast<double>(packing.extents[i]) *
             std::abs(static_cast<double>(packing.strides[i]));
  return reach < limit;
}

void verifyPacking(const PackingT &packing, const KernelT &kernel,
                   const Subject &subject) {
  subject.require(packing.operand < kernel.operands.size() &&
                      kernel.operands[packing.operand]->role == Role::Constant,
                  "packs an operand that is not a constant");
  subject.require(packing.extents.size() == packing.strides.size() &&
                      countElements(packing.extents) &&
                      hasBoundedReach(packing),
                  "has a packing with impossible extents or strides");
  if (packing.taps.empty())
    return;
  std::vector<std::int64_t> mixed = packing.extents;
  mixed.push_back(std::ssize(packing.mix));
  const ElementType type = kernel.operands[packing.operand]->type;
  subject.require(isFloat(type) && type != ElementType::F64 &&
                      !packing.extents.empty() && !packing.mix.empty() &&
                      packing.mix.size() % packing.taps.size() == 0 &&
                      countElements(mixed),
                  "has a packing with an impossible mix");
}

void verifyTarget(const TargetT &target, const PackageT &table) {
  const Subject subject("target '" + target.name + "'");
  subject.require(target.choices.size() == table.kernels.size(),
                  "does not have one variant for each kernel");
  for (std::size_t i = 0; i < table.kernels.size(); ++i) {
    const auto verify = [&](const std::unique_ptr<VariantT> &variant) {
      verifyVariant(*variant, *table.kernels[i]);
      subject.require(variant->checksum == variantChecksum(*variant),
                      "has a variant with a wrong checksum");
    };
    const ChoiceT &choice = *target.choices[i];
    verify(choice.variant);
    if (choice.fallback)
      verify(choice.fallback);
    std::ranges::for_each(choice.candidates, verify);
  }
}

void verifyArenaPlace(const Place &place, std::uint64_t bytes,
                      const ProgramT &program, const Subject &subject) {
  subject.require(place.space() == Space::Arena &&
                      place.index() < program.arena_bytes.size(),
                  "uses an arena that does not exist");
  subject.require(place.offset() % operandAlignment == 0,
                  "uses a misaligned place");
  subject.require(
      fitsWithin(place.offset(), bytes, program.arena_bytes[place.index()]),
      "reaches beyond its arena");
}

void verifyLifetimePlace(const Place &place, std::size_t step,
                         const ProgramT &program, const Subject &subject) {
  if (place.space() == Space::Slot)
    return subject.require(place.offset() == 0 && place.index() < program.slots,
                           "uses a slot that does not exist");
  subject.require(place.space() == Space::Lifetime && place.offset() == 0 &&
                      place.index() < program.lifetimes.size(),
                  "uses a lifetime that does not exist");
  const Lifetime &lifetime = program.lifetimes[place.index()];
  subject.require(lifetime.first() <= step && step <= lifetime.last(),
                  "uses memory outside its lifetime");
}

void verifyWeightPlace(const Place &place, std::uint64_t bytes,
                       const PackageT &table, const Subject &subject) {
  subject.require(place.space() == Space::Weight &&
                      place.index() < table.weights.size(),
                  "uses a weight that does not exist");
  subject.require(place.offset() == 0 &&
                      table.weights[place.index()].bytes() == bytes,
                  "uses a weight of the wrong size");
}

/// Whether the range names no element outside an array of `elements`.
bool staysInside(const IndexRangeT &range, std::uint64_t elements) {
  constexpr std::size_t maxRank = 64;
  const std::uint64_t visited = countElements(range.extents).value_or(0);
  if (range.extents.size() != range.strides.size() ||
      range.extents.size() > maxRank || visited == 0 || visited > elements)
    return false;
  // Doubles are exact up to maxElements, and cannot overflow beyond it.
  auto first = static_cast<double>(range.origin);
  double last = first;
  for (std::size_t i = 0; i < range.extents.size(); ++i)
    (range.strides[i] < 0 ? first : last) +=
        static_cast<double>(range.extents[i] - 1) *
        static_cast<double>(range.strides[i]);
  return first >= 0 && last < static_cast<double>(elements);
}

/// The port must be in place at step number `step`.
void verifyPort(const PortT &port, std::size_t step, const ProgramT &program) {
  const Subject subject("tensor '" + port.name + "'");
  subject.require(elementBytes(port.type) != 0, "has an unknown element type");
  subject.require(countElements(port.shape).has_value(),
                  "has an impossible shape");
  subject.require(port.extents.empty() ||
                      port.extents.size() == port.shape.size(),
                  "does not have one extent for each dimension");
  verifyExtentNumbers(port.extents, program, subject);
  if (isOpen(program))
    verifyLifetimePlace(*port.place, step, program, subject);
  else
    verifyArenaPlace(*port.place, byteSize(port), program, subject);
  for (const auto &range : port.index_ranges)
    subject.require(
        !port.extents.empty() ||
            staysInside(*range, byteSize(port) / elementBytes(port.type)),
        "has an index range that reaches beyond it");
}

bool overlap(const StepT &step, const OperandSizes &sizes, std::size_t a,
             std::size_t b) {
  const Place &first = step.places[a];
  const Place &second = step.places[b];
  const auto startOf = [&](std::size_t i) {
    return step.places[i].offset() + insetOf(step, i);
  };
  return first.space() == second.space() && first.index() == second.index() &&
         std::max(startOf(a), startOf(b)) <
             std::min(startOf(a) + sizes.bytes[a], startOf(b) + sizes.bytes[b]);
}

Subject stepSubject(std::size_t number) {
  return Subject("step " + std::to_string(number));
}

void verifyStep(std::size_t number, const ProgramT &program,
                const PackageT &table) {
  const Subject subject = stepSubject(number);
  const StepT &step = *program.steps[number];
  subject.require(step.kernel < table.kernels.size(),
                  "runs a kernel that does not exist");
  const KernelT &kernel = *table.kernels[step.kernel];
  const std::size_t count = kernel.operands.size();
  subject.require(step.places.size() == count &&
                      (step.insets.empty() || step.insets.size() == count),
                  "does not have one place for each operand");
  subject.require(step.sizes.size() == kernel.typical.size(),
                  "does not have one size for each symbol");
  verifyExtentNumbers(step.sizes, program, subject);
  for (std::size_t i = 0; i < count; ++i) {
    const OperandT &operand = *kernel.operands[i];
    const std::uint64_t inset = insetOf(step, i);
    subject.require(inset % insetAlignment == 0 && inset <= 8 * maxElements &&
                        (inset == 0 || operand.role != Role::Constant),
                    "has an impossible inset");
    if (operand.role == Role::Constant)
      verifyWeightPlace(step.places[i], byteSize(operand), table, subject);
    else if (isOpen(program))
      verifyLifetimePlace(step.places[i], number, program, subject);
    else
      verifyArenaPlace(step.places[i], inset + byteSize(operand), program,
                       subject);
  }
}

void verifyStepSizes(std::size_t number, const ShapedProgram &typical,
                     const PackageT &table) {
  const Subject subject = stepSubject(number);
  const StepT &step = *typical.program().steps[number];
  const KernelT &kernel = *table.kernels[step.kernel];
  const OperandSizes sizes = typical.measure(step, kernel);
  subject.require(typical.fits(step, sizes),
                  "reaches beyond its lifetime's bytes");
  const std::size_t count = kernel.operands.size();
  for (std::size_t i = 0; i < count; ++i)
    // The parts of a concatenation lie between each other's rows.
    if (kernel.operands[i]->role == Role::Output ||
        (isWritten(*kernel.operands[i]) && step.insets.empty()))
      for (std::size_t j = 0; j < count; ++j)
        subject.require(i == j || !overlap(step, sizes, i, j),
                        "has an output that overlaps another operand");
}

void verifyOpenParts(const ProgramT &program) {
  const Subject subject("a program");
  subject.require(isOpen(program) ? program.arena_bytes.empty()
                                  : program.extents.empty(),
                  "is neither fixed nor open");
  subject.require(areWellFormed(program.extents, program.dimensions.size() +
                                                     program.computed.size()),
                  "has a malformed extent");
  for (const auto *symbols : {&program.dimensions, &program.computed})
    for (const auto &dimension : *symbols)
      subject.require(dimension->lowest >= 0 &&
                          dimension->lowest <= dimension->highest,
                      "has a dimension with impossible bounds");
  for (const auto &condition : program.conditions)
    verifyExtentNumbers(std::array{condition->left, condition->right}, program,
                        subject);
  for (const Lifetime &lifetime : program.lifetimes) {
    verifyExtentNumbers(std::array{lifetime.bytes()}, program, subject);
    subject.require(lifetime.first() <= lifetime.last(),
                    "has a lifetime that ends before it starts");
  }
}

void verifySymbols(const ProgramT &program) {
  const Subject subject("a program");
  std::vector<std::size_t> uses(program.dimensions.size());
  for (const auto &port : program.inputs)
    for (const std::uint32_t number : port->extents) {
      const Extent &extent = program.extents[number];
      subject.require(extent.op() == Operator::Constant ||
                          (extent.op() == Operator::Symbol &&
                           extent.left() < std::ssize(uses)),
                      "has an input whose dimension is computed");
      if (extent.op() == Operator::Symbol)
        ++uses[extent.left()];
    }
  subject.require(std::ranges::count(uses, 1U) == std::ssize(uses),
                  "has a symbol that is not one dimension of one input");
}

/// Indices come first, so that sizes can then be evaluated.
void verifyProgram(const ProgramT &program, const PackageT &table) {
  verifyOpenParts(program);
  for (const auto &port : program.inputs)
    verifyPort(*port, 0, program);
  for (const auto &port : program.outputs)
    verifyPort(*port, std::max<std::size_t>(program.steps.size(), 1) - 1,
               program);
  verifySymbols(program);
  for (std::size_t i = 0; i < program.steps.size(); ++i)
    verifyStep(i, program, table);

  verifyStages(program, table);
  const ShapedProgram typical(program);
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports) {
      const Subject subject("tensor '" + port->name + "'");
      subject.require(isLate(program, *port) ||
                          typical.shapeOf(*port) == port->shape,
                      "has a wrong typical shape");
      subject.require(typical.fits(*port),
                      "reaches beyond its lifetime's bytes");
    }
  // A stage's sizes are checked when a run reaches it.
  for (std::size_t i = 0; i < program.steps.size() && !isStaged(program); ++i)
    verifyStepSizes(i, typical, table);
}

void verifyExample(const ExampleT &example, const Signature &signature) {
  const Subject subject("an example");
  subject.require(example.inputs.size() == signature.inputs.size() &&
                      example.outputs.size() == signature.outputs.size(),
                  "has the wrong number of arrays");
  for (std::size_t i = 0; i < example.inputs.size(); ++i) {
    const DrawT &draw = *example.inputs[i];
    subject.require(draw.lowest <= draw.highest &&
                        (draw.bytes.empty() ||
                         draw.bytes.size() == byteSize(signature.inputs[i])),
                    "has an impossible input");
  }
  for (std::size_t i = 0; i < example.outputs.size(); ++i) {
    const std::size_t bytes = example.outputs[i]->values.size();
    subject.require(bytes <= byteSize(signature.outputs[i]) &&
                        bytes % elementBytes(signature.outputs[i].type) == 0,
                    "has an impossible output");
  }
}

Signature signatureFor(const ExampleT &, const KernelT &kernel) {
  return signatureOf(kernel);
}

Signature signatureFor(const ExampleT &example, const ProgramT &program) {
  Signature signature = signatureOf(program);
  for (std::size_t i = 0;
       i < std::min(example.outputs.size(), program.outputs.size()); ++i)
    if (isLate(program, *program.outputs[i]))
      signature.outputs[i].elements =
          std::min(example.outputs[i]->elements, maxElements);
  return signature;
}

/// `subjects` are programs or kernels.
void verifyExamples(const std::vector<std::unique_ptr<ExampleT>> &examples,
                    const auto &subjects) {
  Subject("the table")
      .require(examples.empty() || examples.size() == subjects.size(),
               "has the wrong number of examples");
  for (std::size_t i = 0; i < examples.size(); ++i)
    verifyExample(*examples[i], signatureFor(*examples[i], *subjects[i]));
}

bool haveSameInputs(const ProgramT &first, const ProgramT &second) {
  return std::ranges::equal(first.inputs, second.inputs,
                            [](const auto &a, const auto &b) {
                              return a->name == b->name && a->type == b->type;
                            });
}

} // namespace

void verifyVariant(const VariantT &variant, const KernelT &kernel) {
  const Subject subject("a variant of kernel '" + kernel.name + "'");
  const Values typical = typicalValues(variant.extents, kernel, subject);
  for (const auto &array : variant.scratch) {
    verifyOperand(*array, typical, subject);
    subject.require(array->role != Role::Sizes ||
                        (array->type == ElementType::I32 &&
                         array->elements == kernel.typical.size()),
                    "does not have one I32 for each of its sizes");
  }
  for (const auto &launch : variant.launches) {
    verifyLaunch(*launch, kernel.operands.size() + variant.scratch.size(),
                 typical, subject);
    subject.require(
        fitsWithin(launch->code_start, launch->code_bytes, variant.code.size()),
        "has a launch whose code lies outside its own");
  }
  for (const auto &packing : variant.packings) {
    verifyPacking(*packing, kernel, subject);
    subject.require(findPacking(variant, packing->operand) == packing.get(),
                    "packs an operand twice");
  }
}

void verifyTable(const PackageT &table) {
  const Subject subject("the table");
  subject.require(!table.programs.empty(), "has no program");
  std::set<std::string_view> names;
  for (const auto &kernel : table.kernels) {
    verifyKernel(*kernel);
    subject.require(names.insert(kernel->name).second,
                    "has two kernels of one name");
  }
  for (const auto &target : table.targets)
    verifyTarget(*target, table);
  for (const auto &program : table.programs) {
    verifyProgram(*program, table);
    subject.require(haveSameInputs(*program, *table.programs.front()),
                    "has programs that take different inputs");
  }
  verifyExamples(table.program_examples, table.programs);
  verifyExamples(table.kernel_examples, table.kernels);
}

} // namespace tilewright
