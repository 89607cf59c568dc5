// Each open dimension starts as a symbol of its own, since models name them
// carelessly. The nodes then show which are equal, and the model is imported
// again, so that equal extents are the same expression everywhere.

#include "compiler/Import/Builder/OpenDimensions.h"

#include "compiler/Import/Builder/Tensor.h"
#include "compiler/Import/Builder/TypicalSizes.h"

namespace mlir::tw {
namespace {

using Unknown = Extent::Unknown;
using enum Condition::Kind;

/// Any pass gives a right function. Later ones only give a simpler one.
constexpr int maxLearningPasses = 5;
constexpr int maxPasses = 10;

/// `extent` as it is while it stays within its fixed caps, which go into
/// `caps`.
Extent uncapped(const Extent &extent, SmallVector<const Unknown *> &caps) {
  return extent.substitute([&](const Unknown &x) {
    if (x.kind == Unknown::Kind::Maximum && x.left == 0)
      return Extent::max(uncapped(x.right, caps), 0);
    if (x.kind != Unknown::Kind::Minimum || !x.left.isFixed() ||
        x.left.atMost(1))
      return Extent::of(x);
    caps.push_back(&x);
    return x.right;
  });
}

/// Such as `past_sequence_length + 1` or `total_length`.
bool isNamedAsSum(const Extent &extent) {
  const Unknown *x = soleUnknown(extent);
  return x && !isComputed(*x) &&
         (StringRef(x->name).contains('+') ||
          StringRef(x->name).contains("total"));
}

bool hasStages(func::FuncOp function) {
  return llvm::any_of(llvm::make_pointer_range(function.front()), isControl);
}

} // namespace

/// Kernels count elements in 32 bits, even those of a tensor that is fused away
/// and so has no buffer for the runtime to refuse.
void OpenDimensions::addSizeLimits(func::FuncOp function,
                                   std::vector<Condition> &early) {
  int64_t label = 0;
  Shape limited;
  Shape limitedInStage;
  DenseSet<Type> seen;
  function.walk([&](Operation *op) {
    if (auto stage = dyn_cast<StageOp>(op)) {
      label = int64_t(stage.getLabel());
      limitedInStage.clear();
      seen.clear();
    }
    auto node = dyn_cast<NameLoc>(op->getLoc());
    for (Value result : op->getResults()) {
      if (!node || !isa<RankedTensorType>(result.getType()) ||
          !seen.insert(result.getType()).second)
        continue;
      Extent size = elementsOf(result);
      if (size.isFixed() || size.atMost(maxTensorElements) ||
          llvm::any_of(
              llvm::concat<Extent>(limited, limitedInStage),
              [&](const Extent &limit) { return (limit - size).isPlain(); }))
        continue;
      Condition limit{AtMost, size, maxTensorElements,
                      "a tensor would have {0} elements, and the limit is {1}",
                      node.getName()};
      if (course.isEarly(limit, label)) {
        limited.push_back(size);
        early.push_back(limit);
      } else {
        limitedInStage.push_back(size);
        course.add(limit, label);
      }
    }
  });
}

std::string placeName(StringRef input, int64_t axis) {
  return fmt::format("{}:{}", input.str(), axis);
}

void OpenDimensions::addInput(StringRef input, ElementType type,
                              ArrayRef<int64_t> extents,
                              ArrayRef<std::string> names,
                              const ImportOptions &options) {
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    if (!ShapedType::isDynamic(extent))
      continue;
    std::string place = placeName(input, axis);
    OpenDimension open{names.empty() || names[axis].empty() ? place
                                                            : names[axis],
                       std::ssize(inputs), int64_t(axis)};
    open.typical = usualExtent(input, type, extents, axis, open.name);
    for (const std::string &name : {open.name, place}) {
      if (options.bounds.contains(name))
        std::tie(open.lowest, open.highest) = options.bounds.at(name);
      if (options.typical.contains(name))
        std::tie(open.typical, open.isChosen) =
            std::pair(options.typical.at(name), true);
    }
    open.highest = std::min(open.highest, maxTensorElements);
    require(0 <= open.lowest && open.lowest <= open.highest,
            "--dim leaves '{}' no extent from 0 to {}", open.name,
            maxTensorElements);
    int64_t bounded = std::clamp(open.typical, open.lowest, open.highest);
    require(!open.isChosen || open.typical == bounded,
            "--typical gives '{}' the extent {}, but it lies from {} to {}",
            open.name, open.typical, open.lowest, open.highest);
    open.typical = bounded;
    dimensions.push_back(open);
  }
  inputs.emplace_back(extents);
  course = Course(dimensions);
}

Extent OpenDimensions::symbol(size_t number) const {
  return dimensions[number].asSymbol(number);
}

Shape OpenDimensions::shapeOfInput(int64_t input) {
  Shape shape = asShape(inputs[input]);
  for (auto [number, open] : llvm::enumerate(dimensions))
    if (open.input == input)
      shape[open.axis] = facts.settled(symbol(number));
  return shape;
}

OpenDimensions::Outside OpenDimensions::enter(int64_t repeats) {
  course.enter(repeats);
  return {facts, broadcasts};
}

void OpenDimensions::leave(Outside outside) {
  course.leave(facts);
  std::tie(facts, broadcasts) = std::move(outside);
}

bool OpenDimensions::need(const Condition &condition) {
  const auto &[kind, left, right, complaint, node] = condition;
  if (kind == AtMost ? facts.atMost(left, right) : facts.equal(left, right))
    return true;
  if (kind != Broadcast &&
      ((left.isFixed() && right.isFixed()) || facts.atMost(right + 1, left) ||
       (kind == Equal && facts.atMost(left + 1, right))))
    return false;
  if (llvm::is_contained(conditions, condition))
    return true;
  if (course.isEarly(condition))
    conditions.push_back(condition);
  else
    course.add(condition);
  condition.assumeIn(facts);
  return true;
}

Extent OpenDimensions::byName(const Extent &extent) {
  return facts.resolved(withSymbols(extent, [&](const Unknown &x) {
    if (x.number >= dimensions.size())
      return Extent::of(x);
    return symbol(std::ranges::find(dimensions, x.name, &OpenDimension::name) -
                  dimensions.begin());
  }));
}

bool OpenDimensions::mayStretch(const Extent &extent, const Extent &other) {
  if (extent.isFixed())
    return extent == 1 && other != 1;
  int64_t step = (extent - extent.constant()).knownDivisor();
  return (extent.constant() - 1) % step == 0 && !facts.atMost(2, extent) &&
         !facts.equal(extent, other);
}

/// Names are believed this far: the model does not mean one of two such extents
/// to be repeated along the other.
bool OpenDimensions::areMeantEqual(const Extent &left, const Extent &right) {
  return byName(left) == byName(right) ||
         (isNamedAsSum(left) && right.monomials().size() > 1) ||
         (isNamedAsSum(right) && left.monomials().size() > 1);
}

SmallVector<Extent> OpenDimensions::membersOf(const Extent &extent) const {
  for (const auto &[result, members] : llvm::reverse(broadcasts))
    if (result == extent)
      return members;
  return {extent};
}

/// The largest, or zero if any is.
Extent OpenDimensions::broadcastOf(ArrayRef<Extent> members) {
  Extent largest = 0;
  std::optional<Extent> smallest;
  for (const Extent &member : members) {
    largest = facts.max(largest, member);
    if (!facts.atMost(1, member))
      smallest = facts.min(smallest.value_or(member), member);
  }
  largest = facts.settled(largest);
  return facts.settled(smallest ? Extent::min(largest, largest * *smallest)
                                : largest);
}

std::optional<Extent> OpenDimensions::broadcast(const Extent &left,
                                                const Extent &right,
                                                StringAttr node) {
  if (left == right || left == 1 || right == 1)
    return left == 1 ? right : left;
  if (left.isFixed() && right.isFixed())
    return std::nullopt;
  Extent a = facts.settled(left);
  Extent b = facts.settled(right);
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  // A slice of a table, such as one of positions, must not run off its end.
  for (auto [sliced, whole] : {std::pair(a, b), {b, a}})
    if (SmallVector<const Unknown *> caps;
        facts.equal(uncapped(sliced, caps), whole))
      for (const Unknown *cap : caps)
        if (!need({AtMost, cap->right, cap->left,
                   "it needs {0} positions of a dimension that has {1}", node}))
          return std::nullopt;
  Condition condition{Equal, a, b, "dimensions of {0} and {1} do not broadcast",
                      node};
  bool stretchesA = mayStretch(a, b);
  bool stretchesB = mayStretch(b, a);
  if ((!stretchesA && !stretchesB) || areMeantEqual(a, b))
    return need(condition) ? std::optional(facts.settled(a)) : std::nullopt;

  SmallVector<Extent> members = membersOf(a);
  size_t ofA = members.size();
  for (const Extent &member : membersOf(b))
    if (!llvm::is_contained(members, member))
      members.push_back(member);
  if (members.size() == ofA || members.size() == membersOf(b).size())
    return members.size() == ofA ? a : b;
  condition.kind = Broadcast;
  need(condition);
  if (!stretchesA || !stretchesB)
    return stretchesA ? b : a;
  llvm::sort(members, [](const Extent &x, const Extent &y) {
    return std::is_lt(x.compare(y));
  });
  return broadcasts.emplace_back(broadcastOf(members), members).first;
}

/// Bounds go first, as they simplify the equalities.
Facts OpenDimensions::earlyFacts() const {
  Facts early;
  for (Condition::Kind kind : {AtMost, Equal})
    for (const Condition &condition : conditions)
      if (condition.kind == kind)
        condition.assumeIn(early);
  return early;
}

void OpenDimensions::restart() {
  broadcasts.clear();
  course = Course(dimensions);
  auto renew = [&](const Unknown &x) { return symbol(x.number); };
  for (Condition &condition : conditions) {
    condition.left = withSymbols(condition.left, renew);
    condition.right = withSymbols(condition.right, renew);
  }
  facts = earlyFacts();
}

void OpenDimensions::annotate(func::FuncOp function) {
  Builder builder(function);
  SmallVector<Attribute> symbols;
  for (const OpenDimension &open : dimensions)
    symbols.push_back(builder.getAttr<DimensionAttr>(
        builder.getStringAttr(open.name), open.input, open.axis, open.lowest,
        open.highest));
  std::erase_if(conditions, [&](const Condition &condition) {
    return condition.kind == Broadcast &&
           facts.equal(condition.left, condition.right);
  });
  function->setAttr(dimensionsAttrName, builder.getArrayAttr(symbols));
  function->setAttr(conditionsAttrName, asAttribute(conditions, builder));
  if (hasStages(function))
    course.annotate(function, conditions);
}

OwningOpRef<ModuleOp>
OpenDimensions::import(MLIRContext &context,
                       function_ref<void(func::FuncOp)> build) {
  for (int pass = 1;; ++pass, restart()) {
    OpBuilder builder(&context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    builder.setInsertionPointToEnd(module->getBody());
    auto function =
        func::FuncOp::create(builder, builder.getUnknownLoc(), "main",
                             builder.getFunctionType({}, {}));
    size_t known = conditions.size();
    auto hasLearnt = [&] {
      return pass < maxLearningPasses &&
             llvm::any_of(
                 llvm::drop_begin(conditions, known),
                 [](const Condition &condition) {
                   return condition.kind != Broadcast;
                 });
    };
    try {
      build(function);
    } catch (const std::runtime_error &) {
      // An extent that had to be fixed may have turned out to be.
      if (hasLearnt())
        continue;
      throw;
    }
    if (empty() && !hasStages(function))
      return module;
    course.leave(facts);
    if (course.computesAny())
      facts = earlyFacts();
    Shape forms;
    for (size_t number : llvm::seq(dimensions.size()))
      forms.push_back(facts.settled(symbol(number)));
    std::vector<Condition> all = conditions;
    addSizeLimits(function, all);
    bool hasMoved = fitTypicalSizes(dimensions, forms, all,
                                    /*mayShrink=*/pass < maxLearningPasses);

    require(!hasMoved || pass < maxPasses,
            "no typical extents were found that the model can take; give them "
            "with --typical NAME=N");
    if (!hasMoved && !hasLearnt()) {
      conditions = std::move(all);
      annotate(function);

      return module;
    }
  }
}

} // namespace mlir::tw
