// Where the axes are data too, every axis is treated, and those that are not
// named get the values that change nothing.

#include "compiler/Import/Operators/ByData.h"

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Onnx/Items.h"

namespace mlir::tw {
namespace {

using enum ElementType;

Tensor extentsOf(const Tensor &x) {
  return x.graph().shapeValues.hold({x.rank()}, x.shape(), /*isLong=*/true);
}

Tensor element(const Tensor &vector, int64_t position) {
  return squeeze(slice(vector, 0, position, 1), 0);
}

/// Listed x `rank`: whether that entry of `axes` names that axis.
Tensor namings(const Tensor &axes, int64_t rank) {
  Tensor listed = promote(
      checkedWithin(reshape(axes, {axes.size(), 1}), -rank, rank - 1, "axes"),
      I64);
  return equal(where(less(listed, 0), listed + rank, listed),
               iota(axes.graph(), rank));
}

/// For each of `rank` axes, 1 if it is among `axes`, else 0.
Tensor maskOf(const Tensor &axes, int64_t rank) {
  return checkedWithin(squeeze(sum(promote(namings(axes, rank), I64), 0), 0), 0,
                       1, "the count of each axis");
}

/// The axes that a node lists, by default the first `count`.
class Listed {
public:
  Listed(const Tensor &x, const Tensor &given, int64_t count) {
    if (given && !given.isKnown()) {
      require(given.size() == count, "expected {} axes, found {}", count,
              given.size());
      axes = x.axesFrom(0);
      names = namings(given, x.rank());
      mask = maskOf(given, x.rank());
      return;
    }
    Integers all = given ? given.integers() : llvm::to_vector(llvm::seq(count));
    require(std::ssize(x.axes(all)) == count, "expected {} axes, found {}",
            count, all.size());
    for (int64_t axis : all)
      axes.push_back(x.axis(axis));
  }

  /// For each of `axes`, its entry of `values`, or `otherwise`.
  Tensor spread(const Tensor &values, double otherwise) const {
    Tensor wide = promote(values, I64);
    if (!names)
      return wide;
    return where(equal(mask, 0), otherwise,
                 squeeze(sum(where(names, unsqueeze(wide, 1), 0), 0), 0));
  }

  /// Those that may be meant.
  Axes axes;

private:
  Tensor names;
  Tensor mask;
};

/// Reads `x` at one vector of positions for each of `axes`.
Tensor pickAlong(const Tensor &x, ArrayRef<int64_t> axes,
                 ArrayRef<Tensor> positions) {
  Shape shape = x.shape();
  auto subscripts = llvm::to_vector_of<Subscript>(llvm::seq(x.rank()));
  for (auto [axis, own] : llvm::zip_equal(axes, positions)) {
    shape[axis] = own.extent(0);
    subscripts[axis] = alongAxis(convert(own, I32), axis, x.rank());
  }
  return lookUp(x, shape, subscripts);
}

/// The counts in `sizes`, each taken to be like that of `like`.
SmallVector<Count> countsIn(const Tensor &sizes, ArrayRef<Extent> like) {
  SmallVector<Count> counts;
  for (auto [position, extent] : llvm::enumerate(like))
    counts.push_back({element(sizes, position), extent.typical(), extent});
  return counts;
}

Shape extentsAlong(const Tensor &x, ArrayRef<int64_t> axes) {
  return llvm::to_vector_of<Extent, 6>(
      llvm::map_range(axes, [&](int64_t axis) { return x.extent(axis); }));
}

} // namespace

bool isData(const Node &node, ArrayRef<size_t> positions) {
  return llvm::any_of(positions, [&](size_t position) {
    Tensor x = node.optionalInput(position);
    return x && !x.knownExtents();
  });
}

Tensor sliceByData(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  int64_t count = node.input(1).size();
  Listed listed(x, node.optionalInput(3), count);
  auto list = [&](size_t position, double otherwise) {
    Tensor given = node.optionalInput(position);
    given = given ? reshape(given, {count})
                  : broadcast(graph.scalar(I64, 1), {count});
    return clamp(listed.spread(given, otherwise), -0x1p32, 0x1p32);
  };
  Shape extents = extentsAlong(x, listed.axes);
  Tensor lengths =
      graph.shapeValues.hold({extents.size()}, extents, /*isLong=*/true);
  Tensor steps = checkedDivisor(list(4, 1));
  Tensor rises = less(0, steps);
  auto place = [&](const Tensor &index, double lowestIfFalling) {
    Tensor fromStart = where(less(index, 0), index + lengths, index);
    return where(rises, clamp(fromStart, 0, lengths),
                 clamp(fromStart, lowestIfFalling, lengths - 1));
  };
  Tensor starts = place(list(1, 0), 0);
  Tensor span = place(list(2, infinity), -1) - starts;
  Tensor sizes =
      (maximum(where(rises, span, -span), 0) + abs(steps) - 1) / abs(steps);

  Tensors positions;
  for (auto [at, size] : llvm::enumerate(readCounts(countsIn(sizes, extents))))
    positions.push_back(iota(graph, size) * element(steps, at) +
                        element(starts, at));
  return pickAlong(x, listed.axes, positions);
}

Tensor padByData(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  Tensor pads = reshape(node.input(1), node.input(1).elements());
  int64_t count = node.optionalInput(3) ? node.input(3).size() : x.rank();
  require(pads.size() == 2 * count, "expected {} pads, found {}", 2 * count,
          pads.size());
  Listed listed(x, node.optionalInput(3), count);
  Tensor before = listed.spread(slice(pads, 0, 0, count), 0);
  Tensor after = listed.spread(slice(pads, 0, count, count), 0);
  SmallVector<Count> counts;
  for (auto [at, axis] : llvm::enumerate(listed.axes))
    counts.push_back({element(before, at) + element(after, at) + x.extent(axis),
                      x.extent(axis).typical()});

  std::string mode =
      node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Tensor inside = graph.scalar(Bool, 1);
  Tensors positions;
  for (auto [at, axis, size] :
       llvm::enumerate(listed.axes, readCounts(counts))) {
    // What a negative pad crops is gone before the rest is repeated.
    Tensor low = maximum(-element(before, at), 0);
    Tensor kept = minimum(element(after, at), 0) + x.extent(axis) - low;
    Tensor index = iota(graph, size) - element(before, at) - low;
    inside = inside & alongAxis(isWithin(index, kept), axis, x.rank());
    Tensor period = mode == "wrap" ? kept : maximum(kept * 2 - 2, 1);
    Tensor turn = (index % period + period) % period;
    positions.push_back(low + (mode == "wrap" ? turn
                               : mode == "reflect"
                                   ? minimum(turn, period - turn)
                                   : clamp(index, 0, kept - 1)));
  }
  if (mode != "constant")
    return pickAlong(x, listed.axes, positions);
  Tensor value = node.optionalInput(2);
  // An empty axis has no element to read in vain.
  for (int64_t axis : listed.axes)
    if (!graph.facts.atMost(1, x.extent(axis)))
      x = padAxis(x, axis, 0, 1);
  return where(inside, pickAlong(x, listed.axes, positions),
               value && !value.isEmpty() ? Operand(reshape(value, {})) : 0);
}

Tensor reshapeByData(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  Tensor wanted = reshape(node.input(1), node.input(1).elements());
  int64_t rank = wanted.size();
  Tensor sizes = wanted;
  if (!node.flag("allowzero"))
    sizes = where(equal(sizes, 0), padAxis(extentsOf(x), 0, 0, rank - x.rank()),
                  sizes);
  Tensor others =
      reduce(Combiner::Product, where(equal(sizes, -1), 1, sizes), 0);
  sizes = where(equal(sizes, -1), x.elements() / others, sizes);

  // What is known stays so. The rest is resolved above, with 0 and -1.
  Shape shape;
  SmallVector<Count> unknown;
  for (int64_t axis : llvm::seq(rank)) {
    std::optional<Shape> known = element(wanted, axis).knownExtents();
    shape.push_back(!known ? -1
                    : known->front() == 0 && !node.flag("allowzero")
                        ? x.extent(axis)
                        : graph.asExtent(known->front()));
    if (shape.back() == -1)
      unknown.push_back(
          {element(sizes, axis), unknown.empty() ? x.elements().typical() : 1});
  }
  Shape found = readCounts(unknown);
  for (Extent &extent : llvm::reverse(shape))
    if (extent == -1)
      extent = found.pop_back_val();
  return reshape(x, shape);
}

Tensor squeezeByData(const Tensor &x, const Tensor &axes) {
  Tensor kept = 1 - maskOf(axes, x.rank());
  int64_t rank = x.rank() - axes.size();
  require(rank >= 0, "cannot squeeze {} axes of the shape {}", axes.size(),
          spell(x.shape()));
  Tensor isHere = equal(scan(Combiner::Sum, kept, 0) * kept - 1,
                        unsqueeze(iota(x.graph(), rank), 1));
  Shape like(rank, 1);
  if (rank > 0)
    like.back() = x.elements();
  return reshape(x, shapeIn(sum(where(isHere, extentsOf(x), 0), 1), like));
}

Tensor unsqueezeByData(const Tensor &x, const Tensor &axes) {
  Tensor added = maskOf(axes, x.rank() + axes.size());
  Tensor sources = scan(Combiner::Sum, 1 - added, 0) - 1;
  Shape like = x.shape();
  like.append(axes.size(), 1);
  return reshape(
      x, shapeIn(where(equal(added, 0),
                       gather(padAxis(extentsOf(x), 0, 0, 1), sources, 0), 1),
                 like));
}

// Each axis becomes two, one of which has a single element, and the second of
// each pair is reduced.
Tensor reduceByData(const Tensor &x, const Tensor &axes, Reducer reducer) {
  Tensor isKept = equal(maskOf(axes, x.rank()), 0);
  Tensor outer = where(isKept, extentsOf(x), 1);
  Tensor inner = where(isKept, 1, extentsOf(x));
  SmallVector<Count> counts;
  Axes reduced;
  for (auto [axis, extent] : llvm::enumerate(x.shape())) {
    Extent limit = Extent::max(extent, 1);
    counts.append({{element(outer, axis), 1, limit},
                   {element(inner, axis), extent.typical(), limit}});
    reduced.push_back(2 * int64_t(axis) + 1);
  }
  Shape pairs = readCounts(counts);
  if (!x.isEmpty())
    return squeeze(reducer(reshape(x, pairs), reduced), reduced);
  return squeeze(
      reducer(broadcast(x.graph().scalar(x.type(), 0), pairs), reduced),
      reduced);
}

Tensor alongDataAxis(const Tensor &x, const Tensor &axis, int64_t count,
                     function_ref<Tensor(int64_t)> function) {
  if (axis.isKnown())
    return function(x.axis(soleInteger(axis)));
  require(count > 0, "the shape {} has no axis to work along",
          spell(x.shape()));
  Extent chosen = readCount({positionsIn(x.rank(), axis), 0, count - 1});
  std::function<Items(int64_t)> from = [&](int64_t first) {
    return chooseItems(
        x.graph(), Extent::max(chosen - first, 0), [&](bool isLater) {
          return isLater ? from(first + 1) : Items{function(first)};
        });
  };
  return asTensor(from(0).front());
}

} // namespace mlir::tw
