// The open dimensions of a model's inputs, and the conditions that its nodes
// put on them.

#pragma once

#include "compiler/Import/Builder/Course.h"
#include "compiler/Import/Import.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tw {

/// What a dimension without a name is called, and any may be.
std::string placeName(StringRef input, int64_t axis);

class OpenDimensions {
public:
  /// Gives an input's shape a symbol wherever `extents` has kDynamic.
  /// `names` are those of its dimensions, or empty where they have none.
  void addInput(StringRef input, ElementType type, ArrayRef<int64_t> extents,
                ArrayRef<std::string> names, const ImportOptions &options);
  /// The shape of the function's argument number `input`, as far as is known.
  Shape shapeOfInput(int64_t input);
  bool empty() const { return dimensions.empty() && !course.computesAny(); }

  /// Records a condition, unless it is sure to hold. False if it never can.
  bool need(const Condition &condition);
  /// The extent that two broadcast to, with the condition that they do.
  std::optional<Extent> broadcast(const Extent &left, const Extent &right,
                                  StringAttr node);
  /// Whether `extent` may be 1 while `other` is not.
  bool mayStretch(const Extent &extent, const Extent &other);
  /// With the first of the symbols that share a name standing for them all.
  Extent byName(const Extent &extent);

  /// Has `build` fill an empty function, again and again while a pass finds
  /// conditions that the next can make use of from its start.
  OwningOpRef<ModuleOp> import(MLIRContext &context,
                               function_ref<void(func::FuncOp)> build);

  /// The results of broadcasts that a run decides, and all that went into each.
  using Broadcasts = std::vector<std::pair<Extent, SmallVector<Extent>>>;
  /// What is known outside a region of the course.
  using Outside = std::pair<Facts, Broadcasts>;
  Outside enter(int64_t repeats);
  void leave(Outside outside);

  Facts facts;
  Course course;

private:
  Extent symbol(size_t number) const;
  bool areMeantEqual(const Extent &left, const Extent &right);
  SmallVector<Extent> membersOf(const Extent &extent) const;
  Extent broadcastOf(ArrayRef<Extent> members);
  Facts earlyFacts() const;
  void addSizeLimits(func::FuncOp function, std::vector<Condition> &early);
  void restart();
  void annotate(func::FuncOp function);

  /// With kDynamic for each open dimension.
  std::vector<SmallVector<int64_t>> inputs;
  std::vector<OpenDimension> dimensions;
  /// Those that are checked before a run.
  std::vector<Condition> conditions;
  Broadcasts broadcasts;
};

} // namespace mlir::tw
