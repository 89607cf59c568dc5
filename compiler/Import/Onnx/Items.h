// What a name in a graph stands for, and how such things pass through a branch
// or a loop that a run decides.

#pragma once

#include "compiler/Import/Builder/Lists.h"
#include "compiler/Import/Onnx/Node.h"

#include <variant>

namespace mlir::tw {

/// One whose members are known when compiling.
using Sequence = std::vector<Tensor>;
/// An optional is what it holds, or else a false tensor, as an absent input is.
using Item = std::variant<Tensor, Sequence, List>;
using Items = std::vector<Item>;

/// Refuses a sequence, and an absent tensor.
Tensor asTensor(const Item &item);
/// The tensors among `items`, in their places.
Tensors tensorsAmong(const Items &items);

/// Nothing for an empty Sequence. These two refuse a tensor.
std::optional<ListForm> formOf(const Item &sequence);
Item appended(Item sequence, const Tensor &member);
/// Joins tensors of one shape along a new axis, which may count from the end.
Tensor stack(const Item &sequence, int64_t axis);

Bundle bundleOf(const Items &items);
/// Undoes bundleOf for items that are laid out as `model` is.
Items itemsIn(const Bundle &bundle, const Items &model);
/// Throws a Mismatch unless they are laid out alike.
void requireAlike(const Items &first, const Items &second);

/// As `choose`. If a branch cannot take its inputs, the other is the result,
/// and a run that would take that one fails with its error.
Items chooseItems(Graph &graph, const Extent &condition,
                  function_ref<Items(bool)> branch);

/// Makes a run fail with `complaint` unless `condition` is as `holds` says.
void assume(Graph &graph, const Extent &condition, bool holds,
            std::string complaint);

} // namespace mlir::tw
