// A cache lies with its positions outermost, so appending is a scatter of whole
// rows, and no kernel needs to know how much room there is.

#include "compiler/Import/Builder/States.h"

#include "compiler/Import/Builder/Codes.h"
#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Views.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tw {
namespace {

struct Tie {
  size_t input;
  size_t output;
};

/// What the * of `pattern` stands for in `name`, if they match.
std::optional<StringRef> match(StringRef pattern, StringRef name) {
  auto [before, after] = pattern.split('*');
  if (!pattern.contains('*'))
    return name == pattern ? std::optional<StringRef>("") : std::nullopt;
  return name.consume_front(before) && name.consume_back(after)
             ? std::optional(name)
             : std::nullopt;
}

std::string spellNames(ArrayRef<NamedTensor> ports) {
  constexpr size_t most = 6;
  std::string text;
  for (const NamedTensor &port : ports.take_front(most))
    text += (text.empty() ? "" : ", ") + port.name;
  return ports.size() > most ? text + ", ..." : text;
}

SmallVector<Tie>
findTies(ArrayRef<std::pair<std::string, std::string>> patterns,
         ArrayRef<NamedTensor> inputs, ArrayRef<NamedTensor> outputs) {
  SmallVector<Tie> ties;
  for (const auto &[given, taken] : patterns) {
    size_t known = ties.size();
    for (auto [number, output] : llvm::enumerate(outputs)) {
      std::optional<StringRef> middle = match(given, output.name);
      if (!middle)
        continue;
      auto [before, after] = StringRef(taken).split('*');
      std::string name = (before + *middle + after).str();
      const auto *input = std::ranges::find(inputs, name, &NamedTensor::name);
      require(
          input != inputs.end(),
          "--state ties output '{}' to '{}', but the model's inputs are: {}",
          output.name, name, spellNames(inputs));
      Tie tie{size_t(input - inputs.begin()), number};
      require(llvm::none_of(ties,
                            [&](const Tie &other) {
                              return other.input == tie.input ||
                                     other.output == tie.output;
                            }),
              "--state ties output '{}' or input '{}' twice", output.name,
              name);
      ties.push_back(tie);
    }
    require(ties.size() > known,
            "--state names '{}', but the model's outputs are: {}", given,
            spellNames(outputs));
  }
  return ties;
}

void requireAlike(const NamedTensor &input, const NamedTensor &output) {
  require(
      input.tensor.type() == output.tensor.type() &&
          llvm::equal(input.tensor.shape(), output.tensor.shape(),
                      [](const Extent &a, const Extent &b) {
                        if (!a.isFixed() || a == b)
                          return true;
                        return !b.isFixed() &&
                               (b.lowest() < a.fixed() ||
                                b.typical() == a.fixed() ||
                                llvm::any_of(symbolsIn(b),
                                             [](const Extent::Unknown *x) {
                                               return isComputed(*x);
                                             }));
                      }),
      "--state ties output '{}', which is {} {}, to input '{}', which is {} "
      "{}",
      output.name, spell(output.tensor.type()), spell(output.tensor.shape()),
      input.name, spell(input.tensor.type()), spell(input.tensor.shape()));
}

/// Whether anything that a run needs comes of `past` but by way of `present`.
bool escapes(const Tensor &past, Value present, ArrayRef<Value> results) {
  llvm::SetVector<Value> reached;
  reached.insert(past.value());
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (llvm::is_contained(results, value) ||
        llvm::is_contained(past.graph().assertions, value))
      return true;
    for (Operation *user : value.getUsers()) {
      if (user->getParentOp() && !isa<func::FuncOp>(user->getParentOp()))
        user = user->getParentOp();
      if (isControl(user))
        return true;
      for (Value result : user->getResults())
        if (result != present)
          reached.insert(result);
    }
  }
  return false;
}

/// Null unless `output` is `input` with more positions, and nothing else reads
/// `input`.
const Graph::Appending *findAppending(const Tensor &input, const Tensor &output,
                                      ArrayRef<Value> results) {
  Graph &graph = input.graph();
  auto found = graph.made.appendings.find(output.value());
  if (found == graph.made.appendings.end())
    return nullptr;
  const Graph::Appending &appending = found->second;
  bool suits =
      appending.past.value() == input.value() &&
      !input.extent(appending.axis).isFixed() && !isCoded(input.type()) &&
      llvm::none_of(symbolsIn(output.shape()),
                    [](const Extent::Unknown *x) { return isComputed(*x); });
  return suits && !escapes(input, output.value(), results) ? &appending
                                                           : nullptr;
}

/// Makes whatever reads `present` read the cache, and returns that as a result.
Value appendInPlace(Value argument, const Tensor &present,
                    const Graph::Appending &appending) {
  Graph &graph = present.graph();
  ImplicitLocOpBuilder &b = graph.builder;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(present.value());
  b.setLoc(present.value().getLoc());
  Axes order = present.axesFrom(0);
  std::rotate(order.begin(), order.begin() + appending.axis,
              order.begin() + appending.axis + 1);
  // Short floats stay so, as bits.
  Type element = getElementTypeOrSelf(argument);
  ElementType held = element == graph.scalarType(present.type())
                         ? present.type()
                         : ElementType::U16;
  Tensor room(
      graph,
      AliasOp::create(
          b, graph.tensorType(held, applyPermutation(present.shape(), order)),
          argument),
      held);
  auto [targets, updates] = appending.rows();
  Tensor filled = scatterInPlace(room, transpose(targets, order),
                                 transpose(bitcast(updates, held), order), 0);
  Tensor seen = inlined(transpose(bitcast(filled, present.type()),
                                  invertPermutationVector(order)),
                        filled);
  present.value().replaceAllUsesWith(seen.value());
  return AliasOp::create(b, tensorType(present.shape(), element),
                         filled.value());
}

/// A dimension that no other input gives starts at zero if a run may change it.
std::pair<int64_t, int64_t> startOf(const Tensor &input, const Tensor &output,
                                    int64_t axis, ArrayRef<NamedTensor> inputs,
                                    ArrayRef<Tie> ties) {
  OpenDimensions &open = input.graph().open;
  Extent extent = open.facts.settled(input.extent(axis));
  if (extent.isFixed())
    return {-1, extent.fixed()};
  for (auto [number, other] : llvm::enumerate(inputs))
    for (auto [dim, size] : llvm::enumerate(other.tensor.shape()))
      if (std::ranges::count(ties, number, &Tie::input) == 0 &&
          open.byName(size) == open.byName(extent))
        return {number, dim};
  bool stays = open.facts.equal(extent, output.extent(axis));
  return {-1, std::max<int64_t>(extent.lowest(), stays ? 1 : 0)};
}

} // namespace

void tieStates(func::FuncOp function,
               ArrayRef<std::pair<std::string, std::string>> patterns,
               ArrayRef<NamedTensor> inputs, ArrayRef<NamedTensor> outputs,
               MutableArrayRef<Value> results) {
  Builder builder(function);
  SmallVector<Tie> ties = findTies(patterns, inputs, outputs);
  SmallVector<Attribute> states;
  for (auto [in, out] : ties) {
    requireAlike(inputs[in], outputs[out]);
    const Tensor &input = inputs[in].tensor;
    const Tensor &output = outputs[out].tensor;
    Integers sources;
    Integers values;
    for (int64_t axis : input.axesFrom(0))
      std::tie(sources.emplace_back(), values.emplace_back()) =
          startOf(input, output, axis, inputs, ties);
    int64_t axis = -1;
    if (const Graph::Appending *appending =
            findAppending(input, output, results);
        appending && llvm::count_if(outputs, [&](const NamedTensor &other) {
                       return other.tensor.value() == output.value();
                     }) == 1) {
      axis = appending->axis;
      require(input.extent(axis).lowest() == 0,
              "--state starts the cache '{}' empty, so --dim must let its "
              "dimension {} be 0",
              inputs[in].name, axis);
      std::tie(sources[axis], values[axis]) = std::pair(-1, 0);
      if (const Extent::Unknown *step = soleUnknown(appending->count))
        function->setAttr(stepAttrName, builder.getStringAttr(step->name));
      results[out] =
          appendInPlace(function.getArgument(in), output, *appending);
    }
    states.push_back(
        builder.getAttr<StateAttr>(in, out, axis, sources, values));
  }
  if (!states.empty())
    function->setAttr(statesAttrName, builder.getArrayAttr(states));
}

} // namespace mlir::tw
