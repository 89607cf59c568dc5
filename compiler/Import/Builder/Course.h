// What a run meets on its way through a model's stages: the symbols that it
// computes, and the conditions that can only be checked once it is there.

#pragma once

#include "compiler/Import/Builder/Condition.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace mlir::tw {

class Course {
public:
  /// `inputs` are the first symbols.
  explicit Course(ArrayRef<OpenDimension> inputs = {})
      : symbols(inputs), inputCount(std::ssize(inputs)) {}

  int64_t symbolCount() const { return std::ssize(symbols); }
  bool computesAny() const { return symbolCount() > inputCount; }
  /// A new symbol, for a number that `node` gives.
  Extent compute(StringAttr node, int64_t typical,
                 int64_t highest = maxTensorElements);

  int64_t newLabel() { return ++labels; }
  /// Conditions now belong to that stage.
  void start(int64_t label);

  /// Whether every run meets the condition, and can check it before it starts.
  bool isEarly(const Condition &condition, int64_t label) const;
  bool isEarly(const Condition &condition) const {
    return isEarly(condition, current);
  }
  /// Leaves out one that is in force already.
  void add(const Condition &condition);
  /// For one that is found after its stage has ended.
  void add(const Condition &condition, int64_t label);

  /// A region is a branch, or a body that is taken to run `repeats` times. The
  /// model's own ends last. `facts` are those at its end.
  void enter(int64_t repeats);
  void leave(Facts &facts);

  struct Mark {
    int64_t symbols;
    int64_t label;
  };
  Mark mark() const { return {symbolCount(), current}; }
  void rewind(const Mark &mark);

  /// Whether every run gets here, and only once.
  bool isCertain() const { return region == 0; }

  /// Gives the function its first stage, and each its conditions and typical
  /// values. `early` are checked before them all.
  void annotate(func::FuncOp function, ArrayRef<Condition> early) const;

private:
  struct Region {
    size_t outer = 0;
    int64_t repeats = 1;
    /// Those of the regions around it too.
    std::vector<Condition> inForce;
    /// What they make each symbol equal to.
    Shape forms;
  };
  struct Stage {
    size_t region = 0;
    std::vector<Condition> conditions;
  };

  std::vector<OpenDimension> symbols;
  int64_t inputCount;
  std::vector<Region> regions{Region()};
  size_t region = 0;
  std::map<int64_t, Stage> stages{{0, Stage()}};
  int64_t labels = 0;
  int64_t current = 0;
};

/// Whether `unknown` is a symbol that Course::compute made.
bool isComputed(const Extent::Unknown &unknown);

/// Whether the numbers of all the symbols in `extent` are below `count`.
bool usesOnlyBelow(const Extent &extent, int64_t count);

} // namespace mlir::tw
