// The open dimensions of a model's inputs, and the conditions that its nodes
// put on them.

#pragma once

#include "compiler/Import/Builder/Facts.h"
#include "compiler/Import/Import.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tw {

struct OpenDimension {
  std::string name;
  /// The function's argument, and its axis.
  int64_t input = 0;
  int64_t axis = 0;
  int64_t lowest = 0;
  int64_t highest = maxTensorElements;
  int64_t typical = 1;
  /// Whether the user gave the typical extent.
  bool isChosen = false;
};

struct Condition {
  enum class Kind : uint8_t { AtMost, Equal, Broadcast };

  /// The two sides that a run compares. Where it fails they are `left` and
  /// `right`.
  std::pair<Extent, Extent> sides() const;

  Kind kind = Kind::Equal;
  Extent left;
  Extent right;
  /// A clause, in which {0} and {1} stand for the two values.
  std::string complaint;
  StringAttr node;
};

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
  bool empty() const { return dimensions.empty(); }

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

  Facts facts;

private:
  Extent symbol(size_t number) const;
  bool areMeantEqual(const Extent &left, const Extent &right);
  SmallVector<Extent> membersOf(const Extent &extent) const;
  Extent broadcastOf(ArrayRef<Extent> members);
  void assume(const Condition &condition);
  void restart();
  void annotate(func::FuncOp function);

  /// With kDynamic for each open dimension.
  std::vector<SmallVector<int64_t>> inputs;
  std::vector<OpenDimension> dimensions;
  std::vector<Condition> conditions;
  /// Each result of a broadcast that a run decides, and all that went into it.
  std::vector<std::pair<Extent, SmallVector<Extent>>> broadcasts;
};

} // namespace mlir::tw
