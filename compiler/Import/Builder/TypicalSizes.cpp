// Guesses from names and ranks, and then mends one failing condition at a time.

#include "compiler/Import/Builder/TypicalSizes.h"

#include "compiler/Import/Builder/Tensor.h"

#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

using Values = SmallVector<int64_t>;

/// The most that a search moves a symbol: for the inputs, and for a stage.
constexpr int64_t farthestMove = 8192;
constexpr int64_t farthestMoveInStage = 512;

bool mentions(StringRef name, ArrayRef<StringRef> words) {
  return llvm::any_of(
      words, [&](StringRef word) { return name.contains_insensitive(word); });
}

/// Checks and tuning run at the typical extents, and a guess of 224 is far too
/// much where every pixel meets every other.
void shrink(Values &guess, ArrayRef<OpenDimension> dimensions,
            const Extent &size) {
  constexpr int64_t largeTensor = int64_t(1) << 26;
  constexpr int64_t smallExtent = 16;
  for (Values before; guess != before && size.at(guess) > largeTensor;) {
    before = guess;
    for (const Extent::Unknown *x : symbolsIn(size))
      if (int64_t half = guess[x->number] / 2;
          !dimensions[x->number].isChosen &&
          half >= std::max(smallExtent, x->lowest))
        guess[x->number] = half;
  }
}

class Search {
public:
  Search(ArrayRef<OpenDimension> dimensions, ArrayRef<Extent> forms,
         ArrayRef<Condition> conditions, int64_t reach)
      : dimensions(dimensions), forms(forms), conditions(conditions),
        reach(reach) {}

  /// A sum or a product may have to shrink in several dimensions at once, so
  /// later attempts start from smaller values. If all fail, it gives where the
  /// first got stuck.
  Values run(const Values &guess) const {
    if (passes(guess))
      return guess;
    std::optional<Values> stuck;
    for (int64_t cap : {maxTensorElements, int64_t(16), int64_t(1)}) {
      Values values = guess;
      for (int64_t &value : values)
        value = std::min(value, cap);
      for (std::optional<Values> next = implied(values); next;) {
        values = *next;
        size_t failure = firstFailure(values);
        if (failure == conditions.size())
          return values;
        next = mended(values, failure);
      }
      stuck = stuck.value_or(values);
    }
    return *stuck;
  }

  bool passes(const Values &values) const {
    return firstFailure(values) == conditions.size();
  }
  void requirePassing(const Values &values) const {
    if (!passes(values))
      refuseValues(conditions[firstFailure(values)], values);
  }

private:
  /// A broadcast that `stretches` is legal, but seldom typical.
  static bool holds(const Condition &condition, const Values &values,
                    bool stretches = true) {
    int64_t left = condition.left.at(values);
    int64_t right = condition.right.at(values);
    if (condition.kind == Condition::Kind::AtMost)
      return left <= right;
    return left == right || (condition.kind == Condition::Kind::Broadcast &&
                             stretches && (left == 1 || right == 1));
  }

  size_t firstFailure(const Values &values) const {
    return llvm::find_if_not(conditions,
                             [&](const Condition &condition) {
                               return holds(condition, values);
                             }) -
           conditions.begin();
  }

  /// Sets the dimensions that follow from others, and keeps all within bounds.
  Values implied(const Values &values) const {
    Values result;
    for (auto [open, form] : llvm::zip_equal(dimensions, forms))
      result.push_back(open.isChosen ? open.typical
                                     : std::clamp(form.at(values), open.lowest,
                                                  open.highest));
    return result;
  }

  /// The sets of dimensions to try moving: first those that are alike, as an
  /// image's sides are, then each alone, and last all of one value.
  SmallVector<Values> movers(const Condition &condition,
                             const Values &values) const {
    Shape involved;
    for (const Extent::Unknown *x :
         symbolsIn({condition.left, condition.right}))
      involved.push_back(forms[x->number]);
    std::map<int64_t, Values, std::greater<>> alike;
    SmallVector<Values> sets;
    for (const Extent::Unknown *x : symbolsIn(involved))
      if (!dimensions[x->number].isChosen) {
        alike[values[x->number]].push_back(x->number);
        sets.push_back({x->number});
      }
    for (const auto &[value, set] : alike) {
      if (set.size() > 1)
        sets.insert(sets.begin(), set);
      Values &all = sets.emplace_back();
      for (auto [number, other] : llvm::enumerate(values))
        if (other == value)
          all.push_back(int64_t(number));
    }
    return sets;
  }

  /// `values` with `set` at `value`, if they then pass condition number
  /// `failure` and those before. Empty tensors and stretches are a last resort.
  std::optional<Values> moved(const Values &values, const Values &set,
                              int64_t value, size_t failure,
                              bool isLastResort) const {
    if (value < 0)
      return std::nullopt;
    Values result = values;
    for (int64_t number : set)
      result[number] = value;
    result = implied(result);
    bool isMended =
        holds(conditions[failure], result, isLastResort) &&
        firstFailure(result) > failure &&
        (isLastResort || llvm::count(result, 0) <= llvm::count(values, 0));
    return isMended ? std::optional(result) : std::nullopt;
  }

  /// The nearest values that pass, or rounder ones close to those.
  std::optional<Values> mended(const Values &values, size_t failure) const {
    SmallVector<Values> sets = movers(conditions[failure], values);
    for (bool isLastResort : {false, true})
      for (int64_t move = 1; move <= 2 * reach; ++move)
        for (const Values &set : sets) {
          bool rises = move % 2 == 1;
          int64_t value = values[set.front()] + (rises ? move + 1 : -move) / 2;
          std::optional<Values> best =
              moved(values, set, value, failure, isLastResort);
          if (!best)
            continue;
          for (int64_t step : {2, 4, 8, 16})
            if (int64_t round = (value + (rises ? step - 1 : 0)) / step * step;
                round > 0)
              best = moved(values, set, round, failure, isLastResort)
                         .value_or(*best);
          return best;
        }
    // A far way off, the gap itself is the likeliest move.
    int64_t gap = conditions[failure].left.at(values) -
                  conditions[failure].right.at(values);
    for (const Values &set : sets)
      for (int64_t move : {gap, -gap})
        if (std::optional<Values> next =
                moved(values, set, values[set.front()] + move, failure, true))
          return next;
    return std::nullopt;
  }

  [[noreturn]] void refuseValues(const Condition &condition,
                                 const Values &values) const {
    std::vector<std::string> given;
    for (const Extent::Unknown *x :
         symbolsIn({condition.left, condition.right}))
      if (std::string text = fmt::format("{}={}", x->name, values[x->number]);
          !llvm::is_contained(given, text))
        given.push_back(text);
    refuse("node '{}': {} at the typical extents {}; give some that the model "
           "can take with --typical NAME=N",
           condition.node.str(),
           fmt::format(fmt::runtime(condition.complaint),
                       condition.left.at(values), condition.right.at(values)),
           fmt::join(given, ", "));
  }

  ArrayRef<OpenDimension> dimensions;
  ArrayRef<Extent> forms;
  ArrayRef<Condition> conditions;
  int64_t reach;
};

} // namespace

int64_t usualExtent(StringRef input, ElementType type,
                    ArrayRef<int64_t> extents, size_t axis, StringRef name) {
  constexpr int64_t length = 128;
  size_t rank = extents.size();
  if (name == placeName(input, axis))
    name = "";
  if (mentions(name, {"batch"}))
    return 1;
  if (mentions(name, {"seq", "token", "past"}))
    return rank <= 2 && isFloat(type) && mentions(input, {"input_values"})
               ? 16000
               : length;
  if (axis == 0 && rank > 1)
    return 1;
  if (rank <= 3 && isFloat(type) &&
      (mentions(name, {"sample"}) ||
       (rank <= 2 && mentions(input, {"audio", "wav", "pcm", "input_values"}))))
    return 16000;
  if (rank < 4 || mentions(input, {"past", "cache"}))
    return length;
  bool hasChannelsLast = extents.back() >= 1 && extents.back() <= 4;
  if (mentions(name, {"channel"}) || (axis == 1 && !hasChannelsLast))
    return 3;
  return rank == 4 ? 224 : 32;
}

bool fitTypicalSizes(MutableArrayRef<OpenDimension> dimensions,
                     ArrayRef<Extent> forms, ArrayRef<Condition> conditions,
                     bool mayShrink) {
  Values start;
  for (const OpenDimension &open : dimensions)
    start.push_back(open.typical);

  Values guess = start;
  for (const Condition &condition : conditions)
    if (mayShrink && condition.right == maxTensorElements)
      shrink(guess, dimensions, condition.left);

  // What the user chose for one dimension goes for those that equal it.
  for (auto [open, form] : llvm::zip_equal(dimensions, forms))
    if (const Extent::Unknown *x = soleUnknown(form);
        open.isChosen && x && x->kind == Extent::Unknown::Kind::Symbol &&
        !dimensions[x->number].isChosen)
      guess[x->number] = open.typical;
  Search search(dimensions, forms, conditions, farthestMove);
  Values found = search.run(guess);
  search.requirePassing(found);
  for (auto [open, value] : llvm::zip_equal(dimensions, found))
    open.typical = value;
  return found != start;
}

std::optional<Values> findValues(ArrayRef<OpenDimension> symbols,
                                 ArrayRef<Extent> forms,
                                 ArrayRef<Condition> conditions) {
  std::vector<OpenDimension> movable(symbols);
  Values guess;
  for (OpenDimension &open : movable) {
    open.isChosen = false;
    guess.push_back(open.typical);
  }
  Search search(movable, forms, conditions, farthestMoveInStage);
  Values found = search.run(guess);
  return search.passes(found) ? std::optional(found) : std::nullopt;
}

} // namespace mlir::tw
