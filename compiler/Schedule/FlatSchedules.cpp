// These lists are of released files, so new knobs do not join them.

#include "compiler/Schedule/FlatSchedules.h"

#include "llvm/ADT/STLExtras.h"

namespace mlir::tw {
namespace {

/// Winograd's tiles were those of the features, which are the vector loop, and
/// of the one other parallel loop that had any.
void gatherWinogradTiles(Settings &fields) {
  Sizes &tile = fields["tile"];
  Sizes &block = fields["block"];
  size_t feature = llvm::sum_of(fields["vector_loop"]);
  if (feature >= block.size() || block.size() >= tile.size())
    return;
  auto pair = [&](MutableArrayRef<int64_t> sizes) {
    int64_t features = std::exchange(sizes[feature], 1);
    return Sizes{*llvm::max_element(sizes.take_front(block.size())), features};
  };
  fields["unroll"] = {tile.back()};
  tile = pair(tile);
  block = pair(block);
}

} // namespace

StringRef migrateFlatSchedule(Settings &fields) {
  auto drop = [&](std::initializer_list<StringRef> names) {
    for (StringRef name : names)
      fields.erase(name);
  };
  auto side = fields.extract("winograd");
  if (side)
    fields["side"] = side.mapped();
  if (!fields.contains("group_tile") && !fields.contains("team")) {
    if (!side)
      return "direct";
    gatherWinogradTiles(fields);
    drop({"vector_loop", "order", "task_order", "pack"});
    return "winograd";
  }
  drop({"tile", "block", "order", "task_order"});
  if (!fields.contains("group_tile"))
    return "team";
  if (side) {
    drop({"pack"});
    return "group_winograd";
  }
  if (fields["group_tile"].size() == 4) {
    drop({"vector_loop"});
    return "group_attention";
  }
  return fields.contains("matrix") ? "matrix_unit" : "group_product";
}

} // namespace mlir::tw
