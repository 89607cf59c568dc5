// A model's symbols, and what its nodes need of them.

#pragma once

#include "compiler/Import/Builder/Facts.h"

#include "mlir/IR/Builders.h"

namespace mlir::tw {

struct OpenDimension {
  Extent asSymbol(size_t number) const {
    return Extent::symbol(number, typical, lowest, highest, name);
  }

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
  void assumeIn(Facts &facts) const;
  /// Whether both ask the same, whatever their nodes.
  bool operator==(const Condition &other) const;

  Kind kind = Kind::Equal;
  Extent left;
  Extent right;
  /// A clause, in which {0} and {1} stand for the two values.
  std::string complaint;
  StringAttr node;
};

ArrayAttr asAttribute(ArrayRef<Condition> conditions, Builder builder);

} // namespace mlir::tw
