// Where two ways meet, an extent that they do not agree on becomes a symbol,
// which each jump assigns.

#include "compiler/Import/Builder/Flow.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace mlir::tw {
namespace {

using enum ElementType;

constexpr int64_t maxUnrolledSteps = 4;

/// Takes back all that has been built since, unless it is kept.
class Attempt {
public:
  explicit Attempt(Graph &graph)
      : graph(graph), block(*graph.builder.getBlock()),
        last(block.empty() ? nullptr : &block.back()),
        location(graph.builder.getLoc()), mark(graph.open.course.mark()) {}
  Attempt(const Attempt &) = delete;
  Attempt &operator=(const Attempt &) = delete;

  ~Attempt() {
    graph.builder.setLoc(location);
    if (isKept)
      return;
    graph.abandoned.getOperations().splice(
        graph.abandoned.end(), block.getOperations(),
        last ? std::next(last->getIterator()) : block.begin(), block.end());
    graph.open.course.rewind(mark);
  }

  bool isKept = false;

private:
  Graph &graph;
  Block &block;
  Operation *last;
  Location location;
  Course::Mark mark;
};

/// A part of the model that a run may skip. What is learnt or made in it is
/// forgotten at its end.
class Excursion {
public:
  Excursion(Graph &graph, int64_t repeats)
      : graph(graph), made(graph.made), values(graph.shapeValues.memory),
        outside(graph.open.enter(repeats)) {}
  Excursion(const Excursion &) = delete;
  Excursion &operator=(const Excursion &) = delete;

  ~Excursion() {
    graph.open.leave(std::move(outside));
    graph.shapeValues.memory = std::move(values);
    graph.made = std::move(made);
  }

private:
  Graph &graph;
  Graph::Made made;
  ShapeValues::Memory values;
  OpenDimensions::Outside outside;
};

/// The tensors' extents, and then the bundle's own.
Shape extentsIn(const Bundle &bundle) {
  Shape all;
  for (const Tensor &tensor : bundle.tensors)
    all.append(tensor.shape());
  all.append(bundle.extents);
  return all;
}

/// Starts a stage whose results are like `model`, but have `extents`.
Bundle startStage(Graph &graph, int64_t label, const Bundle &model = {},
                  ArrayRef<Extent> extents = {}) {
  SmallVector<Type> types;
  for (const Tensor &tensor : model.tensors) {
    types.push_back(
        graph.tensorType(tensor.type(), extents.take_front(tensor.rank())));
    extents = extents.drop_front(tensor.rank());
  }
  auto stage = StageOp::create(graph.builder, types, label, ArrayAttr(),
                               DenseI64ArrayAttr(), 1, ArrayAttr());
  graph.open.course.start(label);
  Bundle results{.extents = Shape(extents)};
  for (auto [tensor, value] :
       llvm::zip_equal(model.tensors, stage.getResults()))
    results.tensors.emplace_back(graph, value, tensor.type());
  return results;
}

JumpOp jump(Graph &graph, int64_t label, ArrayRef<Tensor> tensors = {},
            std::optional<Extent> unless = {}) {
  return JumpOp::create(
      graph.builder, llvm::map_to_vector(tensors, std::mem_fn(&Tensor::value)),
      label, unless ? graph.builder.getAttr<ExtentAttr>(*unless) : ExtentAttr(),
      DenseI64ArrayAttr(), ArrayAttr());
}

/// Makes `op` give each of `symbols` its value. One may be listed again.
void assign(JumpOp op, ArrayRef<Extent> symbols, ArrayRef<Extent> values) {
  Builder builder(op);
  SmallVector<int64_t> numbers;
  SmallVector<Attribute> extents;
  for (auto [symbol, value] : llvm::zip_equal(symbols, values))
    if (int64_t number = soleUnknown(symbol)->number;
        !llvm::is_contained(numbers, number)) {
      numbers.push_back(number);
      extents.push_back(builder.getAttr<ExtentAttr>(value));
    }
  op.setSymbols(ArrayRef(numbers));
  op.setValuesAttr(builder.getArrayAttr(extents));
}

void requireAlike(const Bundle &first, const Bundle &second, StringRef what) {
  if (first.tensors.size() != second.tensors.size() ||
      first.extents.size() != second.extents.size())
    throw Mismatch(what.str() + " give values of different kinds");
  for (auto [a, b] : llvm::zip_equal(first.tensors, second.tensors))
    if (a.type() != b.type() || a.rank() != b.rank())
      throw Mismatch(fmt::format(
          "{} give {} {} and {} {}, but a value keeps its type and its rank",
          what.str(), spell(a.type()), spell(a.shape()), spell(b.type()),
          spell(b.shape())));
}

/// How one branch ends.
struct Side {
  Bundle results;
  JumpOp exit;
  Facts facts;
};

/// The extents after two branches. `firstInner` is the first symbol of theirs.
Shape merge(Graph &graph, Side &a, Side &b, int64_t firstInner) {
  Shape merged;
  Shape symbols;
  std::array<Shape, 2> values;
  for (auto [x, y] :
       llvm::zip_equal(extentsIn(a.results), extentsIn(b.results))) {
    if (usesOnlyBelow(x, firstInner) && b.facts.equal(x, y)) {
      merged.push_back(x);
    } else if (usesOnlyBelow(y, firstInner) && a.facts.equal(x, y)) {
      merged.push_back(y);
    } else {
      size_t at = 0;
      while (at < symbols.size() && (values[0][at] != x || values[1][at] != y))
        ++at;
      if (at == symbols.size()) {
        symbols.push_back(graph.open.course.compute(
            graph.node(), std::max(x.typical(), y.typical()),
            std::max(x.highest(), y.highest())));
        values[0].push_back(x);
        values[1].push_back(y);
      }
      merged.push_back(symbols[at]);
    }
  }
  assign(a.exit, symbols, values[0]);
  assign(b.exit, symbols, values[1]);
  return merged;
}

/// Which of a loop's extents change, and which of those change alike.
class Variation {
public:
  explicit Variation(Shape initial)
      : initial(std::move(initial)), leaders(this->initial.size()),
        typical(typicalOf(this->initial)) {}

  /// The extents within the loop, with new symbols for those that change.
  Shape open(Graph &graph) const {
    Shape extents = initial;
    for (auto [position, leader] : llvm::enumerate(leaders))
      if (leader)
        extents[position] =
            *leader < position
                ? extents[*leader]
                : graph.open.course.compute(graph.node(), typical[position]);
    return extents;
  }

  /// Takes in the extents after an iteration, and says if that changes
  /// anything.
  bool learn(ArrayRef<Extent> next, Facts &facts) {
    SmallVector<std::optional<size_t>> finer(leaders.size());
    for (size_t i : llvm::seq(leaders.size())) {
      if (!leaders[i] && facts.equal(next[i], initial[i]))
        continue;
      typical[i] = std::max(typical[i], next[i].typical());
      finer[i] = *llvm::find_if(llvm::seq(i + 1), [&](size_t j) {
        return j == i ||
               (finer[j] && leaders[j] == leaders[i] &&
                initial[j] == initial[i] && facts.equal(next[j], next[i]));
      });
    }
    return std::exchange(leaders, finer) != finer;
  }

  /// Those of `extents` that change, after `first`.
  Shape changing(const Extent &first, ArrayRef<Extent> extents) const {
    Shape chosen{first};
    for (auto [leader, extent] : llvm::zip_equal(leaders, extents))
      if (leader)
        chosen.push_back(extent);
    return chosen;
  }

  Shape initial;

private:
  /// For one that changes, the first that changes as it does.
  SmallVector<std::optional<size_t>> leaders;
  SmallVector<int64_t> typical;
};

/// Past the range of I32 it saturates, which the runtime refuses.
Tensor asWord(const Tensor &x) {
  Tensor wide = cast(reshape(x, {1}), x.type() == Bool ? I32 : I64);
  return convert(clamp(wide, -1, maxTensorElements), I32);
}

/// `entries` are those of the counts' values.
Shape readUnknown(ArrayRef<Count> counts, ShapeValues::Numbers entries) {
  Graph &graph = counts.front().value.graph();
  int64_t first = graph.open.course.symbolCount();
  SmallVector<Tensor> words;
  Shape extents;
  for (auto [count, entry] : llvm::zip_equal(counts, entries)) {
    if (!graph.shapeValues.extentOf(entry)) {
      words.push_back(asWord(count.value));
      graph.shapeValues.remember(
          entry,
          graph.open.course.compute(
              graph.node(), std::min(count.typical, count.limit.typical()),
              std::min(count.limit.highest(), maxTensorElements - 1)));
    }
    extents.push_back(*graph.shapeValues.extentOf(entry));
  }
  if (!words.empty()) {
    ReadOp::create(graph.builder, concat(words, 0).value(), first);
    startStage(graph, graph.open.course.newLabel());
  }
  for (auto [count, extent] : llvm::zip_equal(counts, extents)) {
    extent = graph.asExtent(extent);
    require(count.limit == Count().limit ||
                graph.needAtMost(extent, count.limit,
                                 "it needs at most {1}, but has {0}"),
            "expected a number up to {}, found {}", count.limit, extent);
  }
  return extents;
}

} // namespace

Shape readCounts(ArrayRef<Count> counts) {
  ShapeValues::Numbers entries;
  for (const Count &count : counts) {
    require(count.value.elements() == 1,
            "expected one value, found the shape {}",
            spell(count.value.shape()));
    entries.append(count.value.graph().shapeValues.entriesOf(count.value));
  }
  Shape extents = counts.empty() ? Shape() : readUnknown(counts, entries);
  for (const Extent &extent : extents)
    require(!extent.atMost(-1),
            "expected a number that is not negative, found {}", extent);
  return extents;
}

Shape shapeIn(const Tensor &tensor, ArrayRef<Extent> like) {
  Graph &graph = tensor.graph();
  if (std::optional<Shape> shape = tensor.knownExtents()) {
    for (Extent &extent : *shape)
      extent = graph.asExtent(extent);
    return *shape;
  }
  ShapeValues::Numbers entries = graph.shapeValues.entriesOf(tensor);
  int64_t unknown = llvm::count_if(entries, [&](const auto &entry) {
    return !graph.shapeValues.extentOf(entry);
  });
  SmallVector<Count> counts;
  for (size_t position : llvm::seq(entries.size()))
    counts.push_back({slice(reshape(tensor, tensor.elements()), 0, position, 1),
                      like.size() == entries.size() ? like[position].typical()
                      : unknown == 1                ? 128
                                                    : 16});
  return readUnknown(counts, entries);
}

Extent truthOf(const Tensor &condition) {
  Graph &graph = condition.graph();
  require(
      graph.needEqual(condition.elements(), 1, "its condition has {0} values"),
      "expected one value, found the shape {}", spell(condition.shape()));
  return readCount(
      {convert(seenAs(condition, Shape(condition.rank(), 1)), Bool), 1, 1});
}

Tensor given(Graph &graph, const Extent &value) {
  if (value.isFixed())
    return graph.number(I32, value);
  return {graph,
          GivenOp::create(graph.builder, graph.tensorType(I32, {}),
                          graph.builder.getAttr<ExtentAttr>(value),
                          IntegerAttr()),
          I32};
}

Tensor randomKey(Graph &graph, std::optional<int64_t> seed) {
  return {graph,
          GivenOp::create(
              graph.builder, graph.tensorType(U32, {2}), ExtentAttr(),
              seed ? graph.builder.getI64IntegerAttr(*seed) : IntegerAttr()),
          U32};
}

Bundle choose(Graph &graph, const Extent &condition,
              function_ref<Bundle(bool)> branch) {
  if (graph.facts.atMost(1, condition) || graph.facts.equal(condition, 0))
    return branch(graph.facts.atMost(1, condition));
  Attempt attempt(graph);
  Course &course = graph.open.course;
  int64_t firstInner = course.symbolCount();
  std::array labels{course.newLabel(), course.newLabel(), course.newLabel()};
  jump(graph, labels[1], {}, condition);
  std::array<Side, 2> sides;
  for (auto [number, side] : llvm::enumerate(sides)) {
    Excursion excursion(graph, 1);
    startStage(graph, labels[number]);
    side.results = branch(number == 0);
    side.exit = jump(graph, labels[2]);
    side.facts = graph.facts;
  }
  auto &[a, b] = sides;
  requireAlike(a.results, b.results, "its branches");

  // A tensor that both hand on stays where it is.
  SmallVector<Tensor> all = a.results.tensors;
  SmallVector<size_t> moved;
  for (size_t position : llvm::seq(all.size()))
    if (all[position].value() != b.results.tensors[position].value())
      moved.push_back(position);
  for (Side &side : sides) {
    side.results.tensors = llvm::map_to_vector(
        moved, [&](size_t position) { return side.results.tensors[position]; });
    side.exit.getTensorsMutable().assign(
        llvm::map_to_vector(side.results.tensors, std::mem_fn(&Tensor::value)));
  }
  Bundle results =
      startStage(graph, labels[2], a.results, merge(graph, a, b, firstInner));
  for (auto [position, tensor] : llvm::zip_equal(moved, results.tensors))
    all[position] = tensor;
  attempt.isKept = true;
  return {all, results.extents};
}

Bundle repeatWhile(Graph &graph, const Bundle &initial, int64_t trips,
                   LoopTest goesOn, LoopBody body) {
  Course &course = graph.open.course;
  for (Variation variation(extentsIn(initial));;) {
    Attempt attempt(graph);
    Extent number = course.compute(graph.node(), 0);
    Shape extents = variation.open(graph);
    Shape symbols = variation.changing(number, extents);
    int64_t head = course.newLabel();
    int64_t end = course.newLabel();
    assign(jump(graph, head, initial.tensors), symbols,
           variation.changing(0, variation.initial));
    Bundle carried = startStage(graph, head, initial, extents);
    jump(graph, end, carried.tensors, goesOn(carried, number));
    {
      Excursion excursion(graph, trips);
      startStage(graph, course.newLabel());
      Bundle next = body(carried, number);
      requireAlike(carried, next, "its iterations");
      if (variation.learn(extentsIn(next), graph.facts))
        continue;
      assign(jump(graph, head, next.tensors), symbols,
             variation.changing(number + 1, extentsIn(next)));
    }
    attempt.isKept = true;
    return startStage(graph, end, initial, extents);
  }
}

SmallVector<Tensor> repeatSteps(
    const Extent &count, ArrayRef<Tensor> initial,
    function_ref<SmallVector<Tensor>(const Tensor &, ArrayRef<Tensor>)> body) {
  Graph &graph = initial.front().graph();
  SmallVector<Tensor> state(initial);
  if (count.isFixed() && count.fixed() <= maxUnrolledSteps) {
    for (int64_t step : llvm::seq(count.fixed()))
      state = body(given(graph, step), state);
    return state;
  }
  return repeatWhile(
             graph, {state}, count.typical(),
             [&](const Bundle &, const Extent &done) { return count - done; },
             [&](const Bundle &carried, const Extent &done) {
               return Bundle{body(given(graph, done), carried.tensors)};
             })
      .tensors;
}

} // namespace mlir::tw
