// A Sequence passes a jump as its members, and a List as its few parts.

#include "compiler/Import/Onnx/Items.h"

#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

void requireSequence(const Item &item) {
  require(!std::holds_alternative<Tensor>(item),
          "expected a sequence, found a tensor");
}

bool areAlike(const Item &first, const Item &second) {
  if (first.index() != second.index())
    return false;
  if (const auto *tensor = std::get_if<Tensor>(&first))
    return bool(*tensor) == bool(std::get<Tensor>(second));
  if (const auto *members = std::get_if<Sequence>(&first))
    return members->size() == std::get<Sequence>(second).size();
  return formOf(first) == formOf(second);
}

} // namespace

Tensor asTensor(const Item &item) {
  const auto *tensor = std::get_if<Tensor>(&item);
  require(tensor != nullptr, "expected a tensor, found a sequence");
  require(bool(*tensor), "expected a tensor, found none");
  return *tensor;
}

Tensors tensorsAmong(const Items &items) {
  Tensors tensors;
  for (const Item &item : items) {
    const auto *tensor = std::get_if<Tensor>(&item);
    tensors.push_back(tensor ? *tensor : Tensor());
  }
  return tensors;
}

std::optional<ListForm> formOf(const Item &sequence) {
  requireSequence(sequence);
  if (const auto *list = std::get_if<List>(&sequence))
    return list->form();
  std::optional<ListForm> form;
  for (const Tensor &member : std::get<Sequence>(sequence))
    form = form.value_or(ListForm::of(member))
               .with(ListForm::of(member), member.graph().facts);
  return form;
}

Item appended(Item sequence, const Tensor &member) {
  requireSequence(sequence);
  if (const auto *list = std::get_if<List>(&sequence))
    return list->appended(member);
  std::get<Sequence>(sequence).push_back(member);
  return sequence;
}

Tensor stack(const Item &sequence, int64_t axis) {
  requireSequence(sequence);
  const auto *parts = std::get_if<Sequence>(&sequence);
  require(!parts || !parts->empty(), "cannot join an empty sequence");
  int64_t rank =
      1 + (parts ? parts->front().rank()
                 : std::ssize(std::get<List>(sequence).form().extents));
  require(axis >= -rank && axis < rank,
          "axis {} is out of range for {} dimensions", axis, rank);
  axis = llvm::mod(axis, rank);
  if (!parts) {
    Axes order = llvm::to_vector(llvm::seq<int64_t>(1, rank));
    order.insert(order.begin() + axis, 0);
    return transpose(std::get<List>(sequence).stacked(), order);
  }
  Shape shape = parts->front().shape();
  Sequence layers;
  for (const Tensor &part : *parts) {
    require(part.graph().needEqual(part.shape(), shape),
            "cannot stack {} and {}", spell(shape), spell(part.shape()));
    layers.push_back(unsqueeze(seenAs(part, shape), axis));
  }
  return concat(layers, axis);
}

Bundle bundleOf(const Items &items) {
  Bundle bundle;
  for (const Item &item : items)
    if (const auto *list = std::get_if<List>(&item))
      list->addTo(bundle);
    else if (const auto *members = std::get_if<Sequence>(&item))
      llvm::append_range(bundle.tensors, *members);
    else if (const auto &tensor = std::get<Tensor>(item))
      bundle.tensors.push_back(tensor);
  return bundle;
}

Items itemsIn(const Bundle &bundle, const Items &model) {
  ArrayRef<Tensor> tensors = bundle.tensors;
  ArrayRef<Extent> extents = bundle.extents;
  Items items = model;
  for (Item &item : items)
    if (auto *list = std::get_if<List>(&item))
      *list = list->takeFrom(tensors, extents);
    else if (auto *members = std::get_if<Sequence>(&item))
      for (Tensor &member : *members)
        member = tensors.consume_front();
    else if (auto &tensor = std::get<Tensor>(item))
      tensor = tensors.consume_front();
  return items;
}

void requireAlike(const Items &first, const Items &second) {
  if (!llvm::equal(first, second, areAlike))
    throw Mismatch("it gives a tensor, a sequence or nothing in one place, as "
                   "the run decides");
}

void assume(Graph &graph, const Extent &condition, bool holds,
            std::string complaint) {
  // Braces stand for a condition's values.
  std::ranges::replace(complaint, '{', '(');
  std::ranges::replace(complaint, '}', ')');
  require(holds ? graph.needAtMost(1, condition, complaint)
                : graph.needAtMost(condition, 0, complaint),
          "{}", complaint);
}

Items chooseItems(Graph &graph, const Extent &condition,
                  function_ref<Items(bool)> branch) {
  std::optional<Items> model;
  std::optional<bool> unfinished;
  try {
    Bundle results = choose(graph, condition, [&](bool taken) {
      unfinished = taken;
      Items own = branch(taken);
      unfinished.reset();
      requireAlike(model.value_or(own), own);
      return bundleOf(model.emplace(std::move(own)));
    });
    return itemsIn(results, *model);
  } catch (const Limitation &) {
    throw;
  } catch (const Error &error) {
    if (!unfinished)
      throw;
    assume(graph, condition, !*unfinished, error.what());
    return branch(!*unfinished);
  }
}

} // namespace mlir::tw
