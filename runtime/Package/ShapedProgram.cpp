// Checks shapes from the plainest mistake to the most remote: ranks and bounds,
// then each node's conditions, then sizes.

#include "runtime/Package/ShapedProgram.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

namespace tilewright {
namespace {

using namespace format;
using std::to_string;

/// Far more than any array has, and little enough that sums cannot overflow.
constexpr std::int64_t maxLifetimeBytes = std::int64_t{1} << 40;
constexpr std::uint64_t maxRoundedBytes = std::uint64_t{1} << 20;

constexpr const char *tooManyElements =
    "a tensor would have 2^31 elements or more";

std::string inputName(const PortT &port) { return "input '" + port.name + "'"; }

std::string dimensionText(std::size_t axis, std::int64_t value) {
  return "dimension " + to_string(axis) + " is " + to_string(value);
}

std::string nodeName(const StepT &step) {
  return step.nodes.empty() ? "a kernel" : "node '" + step.nodes.back() + "'";
}

const char *complaintOf(std::int64_t count) {
  return count < 0 && count != overflowed ? "a size would be negative"
                                          : tooManyElements;
}

std::string fillIn(std::string text, const std::array<std::int64_t, 2> &with) {
  for (std::size_t i = 0; i < with.size(); ++i) {
    const std::string mark = "{" + to_string(i) + "}";
    for (auto at = text.find(mark); at != std::string::npos;
         at = text.find(mark, at))
      text.replace(at, mark.size(), to_string(with[i]));
  }
  return text;
}

void checkDimension(const PortT &port, std::size_t axis, std::int64_t found,
                    const DimensionT *open) {
  if (open != nullptr ? found >= open->lowest && found <= open->highest
                      : found == port.shape[axis])
    return;
  const std::string start =
      inputName(port) + ": " + dimensionText(axis, found) + ", but ";
  if (open == nullptr)
    throw Error(Fault::Input, start + "the package takes only " +
                                  to_string(port.shape[axis]));
  throw Error(Fault::Input,
              start + "the package takes " +
                  (open->name.empty() ? "it" : "'" + open->name + "'") +
                  " from " + to_string(open->lowest) + " to " +
                  to_string(open->highest));
}

} // namespace

Shapes inputShapes(const ProgramT &program) {
  Shapes shapes;
  for (const auto &port : program.inputs)
    shapes.push_back(port->shape);
  return shapes;
}

bool isOpen(const ProgramT &program, const PortT &port, std::size_t axis) {
  return !port.extents.empty() &&
         program.extents[port.extents[axis]].op() != Operator::Constant;
}

bool isOpen(const ProgramT &program, const PortT &port) {
  return std::ranges::any_of(port.extents, [&](std::uint32_t extent) {
    return program.extents[extent].op() != Operator::Constant;
  });
}

const DimensionT *findDimension(const ProgramT &program, const PortT &port,
                                std::size_t axis) {
  if (port.extents.empty())
    return nullptr;
  const Extent &extent = program.extents[port.extents[axis]];
  return extent.op() == Operator::Symbol &&
                 std::cmp_less(extent.left(), program.dimensions.size())
             ? program.dimensions[extent.left()].get()
             : nullptr;
}

ShapedProgram::ShapedProgram(const ProgramT &program, Shapes shapes)
    : source(&program), given(std::move(shapes)),
      symbols(program.dimensions.size() + program.computed.size()) {
  readSymbols();
  values = evaluate(program.extents, symbols);
  for (const auto &port : program.inputs)
    checkPort("input", *port);
  for (const auto &condition : program.conditions)
    checkCondition(*condition);
  for (const auto &port : program.outputs) {
    late.push_back(tilewright::isLate(program, *port));
    if (!late.back())
      checkPort("output", *port);
  }
  for (std::size_t i = 0; i < program.lifetimes.size() && !isStaged(program);
       ++i)
    checkLifetime(i);
}

void ShapedProgram::assign(std::size_t symbol, std::int64_t value) {
  const DimensionT &bounds =
      *source->computed[symbol - source->dimensions.size()];
  if (value < bounds.lowest || value > bounds.highest)
    throw Error(Fault::Input,
                "node '" + bounds.name + "': " +
                    (value < 0 || value >= maxOpenCount
                         ? complaintOf(value)
                         : "expected a number from " +
                               to_string(bounds.lowest) + " to " +
                               to_string(bounds.highest) + ", but found " +
                               to_string(value)));
  symbols[symbol] = value;
}

void ShapedProgram::refresh(std::span<const std::uint32_t> extents) {
  reevaluate(source->extents, extents, symbols, values);
}

void ShapedProgram::enter(const StageOutline &outline) {
  if (outline.stage == nullptr)
    return;
  refresh(outline.extents);
  for (const auto &condition : outline.stage->conditions)
    checkCondition(*condition);
  for (std::size_t i = outline.firstLifetime; i < outline.endLifetime; ++i)
    checkLifetime(i);
  for (const Claim &claim : outline.stage->claims)
    checkBytes(claim.bytes(), outline.firstStep);
}

void ShapedProgram::conclude() {
  if (std::ranges::none_of(late, std::identity()))
    return;
  values = evaluate(source->extents, symbols);
  for (const auto &port : source->outputs)
    checkPort("output", *port);
}

void ShapedProgram::readSymbols() {
  if (given.size() != source->inputs.size())
    throw Error(Fault::Input, "expected " + to_string(source->inputs.size()) +
                                  " inputs, but found " +
                                  to_string(given.size()));
  for (std::size_t i = 0; i < given.size(); ++i) {
    const PortT &port = *source->inputs[i];
    if (given[i].size() != port.shape.size())
      throw Error(Fault::Input, inputName(port) + ": expected " +
                                    to_string(port.shape.size()) +
                                    " dimensions (" +
                                    declaredShapeText(*source, port) +
                                    "), but found " + shapeText(given[i]));
    for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
      const DimensionT *open = findDimension(*source, port, axis);
      checkDimension(port, axis, given[i][axis], open);
      if (open != nullptr)
        symbols[source->extents[port.extents[axis]].left()] = given[i][axis];
    }
  }
}

void ShapedProgram::checkCondition(const ConditionT &condition) const {
  const std::int64_t left = values[condition.left];
  const std::int64_t right = values[condition.right];
  const bool overflows = left == overflowed || right == overflowed;
  if (!overflows && (condition.is_equality ? left == right : left <= right))
    return;
  const std::string node = "node '" + condition.node + "'";
  const Extent &first = source->extents[condition.left];
  const Extent &second = source->extents[condition.right];
  if (condition.is_equality && first.op() == Operator::Symbol &&
      second.op() == Operator::Symbol &&
      std::max(first.left(), second.left()) < std::ssize(source->dimensions)) {
    const bool blamesFirst = first.left() > second.left();
    const auto [other, axis] = locate((blamesFirst ? second : first).left());
    throw Error(
        Fault::Input,
        describe(std::array{blamesFirst ? condition.left : condition.right}) +
            ", but " + node + " needs the " +
            to_string(blamesFirst ? right : left) + " of dimension " +
            to_string(axis) + " of " + inputName(*other));
  }
  throw refusal(std::array{condition.left, condition.right}, node,
                overflows ? tooManyElements
                          : fillIn(condition.complaint, {left, right}));
}

void ShapedProgram::checkPort(const char *role, const PortT &port) const {
  if (port.extents.empty())
    return;
  const Shape shape = shapeOf(port);
  if (countElements(shape).value_or(UINT64_MAX) > std::uint64_t{maxOpenCount})
    throw refusal(port.extents, role + (" '" + port.name) + "'",
                  complaintOf(std::ranges::min(shape)));
}

void ShapedProgram::checkLifetime(std::size_t number) const {
  checkBytes(source->lifetimes[number].bytes(),
             source->lifetimes[number].first());
}

void ShapedProgram::checkBytes(std::uint32_t extent, std::size_t step) const {
  if (const std::int64_t bytes = values[extent];
      bytes < 0 || bytes > maxLifetimeBytes)
    throw refusal(std::array{extent},
                  step < source->steps.size() ? nodeName(*source->steps[step])
                                              : "the model",
                  complaintOf(bytes));
}

Shape ShapedProgram::shapeOf(const PortT &port) const {
  Shape shape = port.shape;
  for (std::size_t axis = 0; axis < port.extents.size(); ++axis)
    shape[axis] = values[port.extents[axis]];
  return shape;
}

std::uint64_t ShapedProgram::bytesOf(const PortT &port) const {
  if (port.extents.empty())
    return byteSize(port);
  std::uint64_t bytes = elementBytes(port.type);
  for (const std::uint32_t extent : port.extents)
    bytes *= values[extent];
  return bytes;
}

PortT ShapedProgram::fix(const PortT &port) const {
  PortT fixed = port;
  fixed.shape = shapeOf(port);
  fixed.extents.clear();
  return fixed;
}

OperandSizes ShapedProgram::measure(const StepT &step,
                                    const KernelT &kernel) const {
  const auto checked = [&](std::int64_t count) {
    if (!isOpenCount(count))
      throw refusal(step, complaintOf(count));
    return count;
  };
  OperandSizes sizes;
  sizes.symbols.reserve(step.sizes.size());
  for (const std::uint32_t extent : step.sizes)
    sizes.symbols.push_back(checked(values[extent]));
  const std::vector<std::int64_t> own = evaluate(kernel.extents, sizes.symbols);
  sizes.bytes.reserve(kernel.operands.size());
  for (const auto &operand : kernel.operands)
    sizes.bytes.push_back(operand->extent < 0
                              ? byteSize(*operand)
                              : checked(own[operand->extent]) *
                                    elementBytes(operand->type));
  return sizes;
}

bool ShapedProgram::fits(const PortT &port) const {
  return port.place->space() != Space::Lifetime ||
         bytesOf(port) <= lifetimeBytes(port.place->index());
}

bool ShapedProgram::fits(const StepT &step, const OperandSizes &sizes) const {
  for (std::size_t i = 0; i < step.places.size(); ++i)
    if (const Place &place = step.places[i];
        place.space() == Space::Lifetime &&
        !fitsWithin(insetOf(step, i), sizes.bytes[i],
                    lifetimeBytes(place.index())))
      return false;
  return true;
}

std::vector<Tenant>
ShapedProgram::placeLifetimes(const StageOutline &outline,
                              std::uint64_t alignment) const {
  const auto lifetimes = std::span(source->lifetimes)
                             .first(outline.endLifetime)
                             .subspan(outline.firstLifetime);
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto birthOf = [&](std::size_t i) {
    return std::pair(lifetimes[i].first(), i);
  };
  if (!std::ranges::is_sorted(order, {}, birthOf))
    std::ranges::sort(order, {}, birthOf);
  std::vector<Tenant> byBirth;
  byBirth.reserve(order.size());
  for (const std::size_t i : order) {
    const std::uint64_t bytes = lifetimeBytes(outline.firstLifetime + i);
    // A stream's next few runs are slightly longer, and can then keep these
    // places.
    const std::uint64_t step = source->states.empty() || bytes > maxRoundedBytes
                                   ? 0
                                   : std::bit_floor(bytes) / 2;
    byBirth.push_back({alignUp(bytes, std::max(step, alignment)),
                       lifetimes[i].first(), lifetimes[i].last()});
  }
  planArena(byBirth);
  std::vector<Tenant> tenants(order.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    tenants[order[i]] = byBirth[i];
  return tenants;
}

std::pair<const PortT *, std::size_t>
ShapedProgram::locate(std::size_t symbol) const {
  for (const auto &port : source->inputs)
    for (std::size_t axis = 0; axis < port->shape.size(); ++axis)
      if (findDimension(*source, *port, axis) ==
          source->dimensions[symbol].get())
        return {port.get(), axis};
  throw std::logic_error("a symbol is no input's dimension");
}

std::string
ShapedProgram::describe(std::span<const std::uint32_t> roots) const {
  std::string text;
  const PortT *previous = nullptr;
  for (const std::size_t symbol : findSymbols(source->extents, roots)) {
    if (symbol >= source->dimensions.size()) {
      text += (text.empty() ? "node '" : ", and node '") +
              source->computed[symbol - source->dimensions.size()]->name +
              "' gives " + to_string(symbols[symbol]);
      continue;
    }
    const auto [port, axis] = locate(symbol);
    if (port == previous)
      text += " and ";
    else
      text += (text.empty() ? "" : ", and ") + inputName(*port) + ": ";
    text += dimensionText(axis, symbols[symbol]);
    previous = port;
  }
  return text;
}

Error ShapedProgram::refusal(std::span<const std::uint32_t> roots,
                             const std::string &subject,
                             const std::string &reason, Fault fault) const {
  const std::string cause = describe(roots);
  return {fault,
          (cause.empty() ? subject + " cannot take these shapes"
                         : cause + ", but " + subject + " cannot take that") +
              " (" + reason + ")"};
}

Error ShapedProgram::refusal(const StepT &step, const std::string &reason,
                             Fault fault) const {
  return refusal(step.sizes, nodeName(step), reason, fault);
}

std::uint64_t countArenaBytes(const ProgramT &program) {
  std::uint64_t bytes = std::accumulate(
      program.arena_bytes.begin(), program.arena_bytes.end(), std::uint64_t{0});
  if (!isOpen(program))
    return bytes;
  const ShapedProgram shaped(program);
  std::map<std::uint32_t, std::uint64_t> slots;
  for (const StageOutline &outline : outlineStages(program)) {
    if (!outline.symbols.empty() &&
        outline.symbols.back() >= program.dimensions.size())
      continue;
    for (const Tenant &tenant :
         shaped.placeLifetimes(outline, operandAlignment))
      bytes = std::max(bytes, tenant.offset + tenant.bytes);
    if (outline.stage != nullptr)
      for (const Claim &claim : outline.stage->claims)
        slots[claim.slot()] = std::max<std::uint64_t>(
            slots[claim.slot()], shaped.valueOf(claim.bytes()));
  }
  for (const auto &[slot, size] : slots)
    bytes += size;
  return bytes;
}

std::string declaredShapeText(const ProgramT &program, const PortT &port) {
  if (!isOpen(program, port))
    return shapeText(port.shape);
  std::string text;
  for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
    const DimensionT *open = findDimension(program, port, axis);
    text += axis == 0 ? "" : " x ";
    if (open != nullptr && !open->name.empty())
      text += open->name;
    else
      text += isOpen(program, port, axis) ? "?" : to_string(port.shape[axis]);
  }
  return text;
}

} // namespace tilewright
