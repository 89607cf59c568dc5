// A short loop is unrolled, which lets its iterations fold and fuse. So is one
// that builds a sequence, if its trips are known.

#include "compiler/Import/Onnx/Iterations.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Limits.h"
#include "compiler/Import/Onnx/ModelFile.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

constexpr int64_t maxUnrolledTrips = 32;
/// What is taken for a loop that data ends.
constexpr int64_t usualTrips = 16;

using Forms = std::vector<std::optional<ListForm>>;

/// Thrown when a body turns out to put more kinds of tensor into a sequence.
struct Widened {};

/// `items`, with a List of that form wherever there is one.
Items conformed(Graph &graph, Items items, const Forms &forms) {
  for (auto [item, form] : llvm::zip_equal(items, forms))
    if (form)
      item = std::holds_alternative<List>(item)
                 ? std::get<List>(item).in(*form)
                 : List(graph, *form, std::get<Sequence>(item));
  return items;
}

/// Gives each sequence that an iteration changes a form that fits it before and
/// after, with no symbol from `firstInner` on. Says whether any is new.
bool widen(Forms &forms, const Items &before, const Items &after, Facts &facts,
           int64_t firstInner) {
  Forms wider = forms;
  for (auto [form, old, next] : llvm::zip_equal(wider, before, after)) {
    if (std::holds_alternative<Tensor>(old) ||
        std::holds_alternative<Tensor>(next))
      continue;
    const auto *first = std::get_if<Sequence>(&old);
    const auto *second = std::get_if<Sequence>(&next);
    if (first && second && first->size() == second->size())
      continue;
    form = formOf(old) ? formOf(old) : formOf(next);
    form = form->with(formOf(next).value_or(*form), facts);
    for (std::optional<Extent> &extent : form->extents)
      if (extent && !usesOnlyBelow(*extent, firstInner))
        extent.reset();
  }
  return std::exchange(forms, wider) != wider;
}

} // namespace

Iterations::Iterations(const StructureNode &node, Items carried,
                       int64_t outputs)
    : node(node), state(std::move(carried)), carriedCount(std::ssize(state)) {
  require(outputs >= carriedCount,
          "its body has {} outputs too few for the values that it carries",
          carriedCount - outputs);
  state.resize(outputs, Sequence());
}

Tensor Iterations::step(Items &items, const Tensor &number, Body body) const {
  Items outputs =
      body(number, Items(items.begin(), items.begin() + carriedCount));
  for (auto [position, item] : llvm::enumerate(items))
    item = std::cmp_less(position, carriedCount)
               ? std::move(outputs[position + 1])
               : appended(std::move(item), asTensor(outputs[position + 1]));
  return asTensor(outputs.front());
}

bool Iterations::carriesSequence() const {
  return llvm::any_of(carried(), [](const Item &item) {
    return std::holds_alternative<Sequence>(item);
  });
}

void Iterations::run(std::optional<Extent> trips, Tensor goesOn, Body body) {
  Graph &graph = node.graph();
  int64_t most = carriesSequence() ? maxSequenceLength : maxUnrolledTrips;
  bool isShort = trips && trips->isFixed() && trips->atMost(most);
  // A condition that the body computes from constants may still end it soon.
  Value previous;
  for (int64_t number = 0; trips != Extent(number); ++number) {
    bool isSettled = !goesOn || goesOn.isKnown();
    if (goesOn && isSettled && soleInteger(goesOn) == 0)
      return;
    bool mayEnd = goesOn && goesOn.value() != previous &&
                  (!trips || trips->isFixed()) && number < maxUnrolledTrips;
    if (!isSettled || !(isShort || mayEnd))
      return repeat(number, trips, goesOn, body);
    previous = goesOn.value();
    Tensor next = step(state, graph.integers({}, number), body);
    goesOn = goesOn ? next : Tensor();
  }
}

void Iterations::repeat(int64_t first, std::optional<Extent> trips,
                        const Tensor &goesOn, Body body) {
  Graph &graph = node.graph();
  Extent starts = goesOn ? truthOf(goesOn) : 1;
  for (Forms forms(state.size());;) {
    Items initial = conformed(graph, state, forms);
    Bundle start = bundleOf(initial);
    start.extents.push_back(starts);
    int64_t firstInner = graph.open.course.symbolCount();
    auto test = [&](const Bundle &carried, const Extent &done) {
      return carried.extents.back() * (trips ? *trips - first - done : 1);
    };
    auto iterate = [&](const Bundle &carried, const Extent &done) {
      Items before = itemsIn(carried, initial);
      Items after = before;
      Tensor more = step(
          after, promote(given(graph, done + first), ElementType::I64), body);
      if (widen(forms, before, after, graph.facts, firstInner))
        throw Widened();
      after = conformed(graph, after, forms);
      requireAlike(before, after);
      Bundle next = bundleOf(after);
      next.extents.push_back(goesOn ? truthOf(more) : 1);
      return next;
    };
    try {
      int64_t usual =
          trips ? std::min(trips->typical(), maxSequenceLength) : usualTrips;
      state = itemsIn(repeatWhile(graph, start, usual, test, iterate), initial);
      return;
    } catch (const Widened &) {
      continue;
    }
  }
}

Tensor Iterations::stacked(size_t position, int64_t axis) const {
  const Item &collected = state[carriedCount + position];
  if (const auto *parts = std::get_if<Sequence>(&collected);
      !parts || !parts->empty())
    return stack(collected, axis);
  // The body never ran.
  const onnx::GraphProto &body = node.subgraph("body");
  const onnx::ValueInfoProto &output =
      body.output(int(body.output_size() - collectedCount() + position));
  const auto &declared = output.type().tensor_type();
  Shape shape;
  for (const auto &dim : declared.shape().dim())
    shape.push_back(dim.has_dim_value() ? dim.dim_value() : 0);
  require(declared.has_shape(),
          "it has no iteration, and its body declares no shape for '{}'",
          output.name());
  Tensor one = stack(
      Sequence{broadcast(
          node.graph().scalar(fromOnnxType(declared.elem_type()), 0), shape)},
      axis);
  return slice(one, one.axis(axis), 0, 0);
}

} // namespace mlir::tw
