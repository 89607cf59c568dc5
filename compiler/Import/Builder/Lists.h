// Sequences whose length only a run can tell. The members lie one after another
// in the rows of one tensor, which grows by doubling.

#pragma once

#include "compiler/Import/Builder/Flow.h"

namespace mlir::tw {

/// What the members of a sequence have in common.
struct ListForm {
  static ListForm of(const Tensor &member);
  /// What this and `other` have in common. Refuses another type or rank.
  ListForm with(const ListForm &other, Facts &facts) const;
  bool isUniform() const { return !llvm::is_contained(extents, std::nullopt); }
  bool operator==(const ListForm &) const = default;

  ElementType type = ElementType::Undefined;
  /// Nothing where they differ.
  SmallVector<std::optional<Extent>> extents;
};

class List {
public:
  /// `form` must fit each of `members`.
  List(Graph &graph, const ListForm &form, ArrayRef<Tensor> members);
  /// The parts of `x` along `axis`, whose sizes are the vector `lengths`.
  static List split(const Tensor &x, int64_t axis, const Tensor &lengths);
  /// The slices of `x` along its first axis, without that.
  static List unstack(const Tensor &x);

  const ListForm &form() const { return common; }
  const Extent &length() const { return count; }

  /// The same members in a form that says no more than this one.
  List in(const ListForm &form) const;
  List appended(const Tensor &member) const;
  /// A negative position counts from the end.
  Tensor at(const Tensor &position) const;
  /// The members along a new first axis.
  Tensor stacked() const;
  Tensor joined(int64_t axis) const;

  /// For a jump: adds its parts to a bundle, and takes those of a list of the
  /// same form from the front of one.
  void addTo(Bundle &bundle) const;
  List takeFrom(ArrayRef<Tensor> &tensors, ArrayRef<Extent> &extents) const;

private:
  List() = default;
  Tensor entries() const;
  /// With all extents in common but that of `axis`, or a failed run.
  List alikeBut(std::optional<int64_t> axis) const;

  ListForm common;
  Extent count;
  Extent rows;
  Tensor store;
  /// For each member, its first row and its extents. Absent if it is uniform.
  Tensor table;
};

} // namespace mlir::tw
