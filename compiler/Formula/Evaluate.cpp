// An interpreter of formulas. It works on a batch of output elements at a time,
// which spreads the cost of interpreting over them.

#include "compiler/Formula/Evaluate.h"

#include "compiler/Formula/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/Endian.h"

#include <unordered_map>

namespace mlir::tw {
namespace {

constexpr int64_t batchSize = 1024;

using Integers = std::vector<int64_t>;
using Scalars = SmallVector<Scalar, 0>;

/// Whether `reduce` is a matrix product of f32 or the like, whose factors move
/// evenly along its one loop.
bool isPlainProduct(const Term &reduce) {
  return reduce.kind == Term::Kind::Reduce && isContraction(reduce) &&
         reduce.type.isF32() && reduce.bounds.empty() &&
         reduce.loops.size() == 1 &&
         llvm::all_of(reduce.operands[1]->operands, [&](const Term *factor) {
           return factor->kind == Term::Kind::Read &&
                  factor->operands.empty() &&
                  factor->index.stride(reduce.loops[0]);
         });
}

class Interpreter {
public:
  bool hasFaulted() const { return faulted; }
  Interpreter(const Formula &formula, ArrayRef<ArrayRef<char>> inputs)
      : formula(formula), inputs(inputs), loops(formula.loopCount()),
        last(formula.parallelLoops), sizes(formula.sizes()) {}

  /// The output's elements at the row-major `positions`.
  const Scalars &valuesAt(const auto &positions) {
    lanes = positions.size();
    for (Integers &loop : loops)
      loop.resize(lanes);
    for (auto [lane, position] : llvm::enumerate(positions)) {
      // A neighbour of the last costs no division, short of a row's end.
      int64_t carry = position - std::exchange(lastPosition, position);
      for (size_t loop : llvm::reverse(llvm::seq(last.size()))) {
        int64_t size = sizes[loop];
        last[loop] += std::exchange(carry, 0);
        if (last[loop] < 0 || last[loop] >= size) {
          carry = llvm::divideFloorSigned(last[loop], size);
          last[loop] -= carry * size;
        }
        loops[loop][lane] = last[loop];
      }
    }
    known.clear();
    return valuesOf(formula.result);
  }

private:
  Integers valuesOf(const Index &index) const {
    Integers sum(lanes, index.constant().fixed());
    for (const auto &[atom, scale] : index.summands()) {
      Integers divided = atom.dividend ? divide(atom) : Integers();
      const Integers &values = atom.dividend ? divided : loops[atom.variable];
      int64_t factor = scale.fixed();
      for (size_t lane = 0; lane < lanes; ++lane)
        sum[lane] += factor * values[lane];
    }
    return sum;
  }

  Integers divide(const Atom &atom) const {
    Integers values = valuesOf(*atom.dividend);
    int64_t divisor = atom.size.fixed();
    for (int64_t &value : values)
      value = atom.kind == Atom::Kind::Quotient
                  ? llvm::divideFloorSigned(value, divisor)
                  : llvm::mod(value, divisor);
    return values;
  }

  std::vector<bool> holds(ArrayRef<Bound> bounds) const {
    std::vector<bool> inside(lanes, true);
    for (const Bound &bound : bounds)
      for (auto [lane, value] : llvm::enumerate(valuesOf(bound.index)))
        if (value < 0 || value >= bound.limit.constant())
          inside[lane] = false;
    return inside;
  }

  const Scalars &valuesOf(const Term *term) {
    if (auto found = known.find(term); found != known.end())
      return found->second;
    Scalars values = compute(*term);
    return known[term] = std::move(values);
  }

  Scalars compute(const Term &term) {
    switch (term.kind) {
    case Term::Kind::Constant:
      return Scalars(lanes, scalarOf(term.constant));
    case Term::Kind::Coordinate:
      return llvm::map_to_vector<0>(valuesOf(term.index), toScalar);
    case Term::Kind::Read:
      return read(term);
    case Term::Kind::Compute:
      return isa<CheckOp>(term.op) ? check(term) : apply(term);
    case Term::Kind::Guard:
      return choose(term);
    case Term::Kind::Reduce:
      return isPlainProduct(term) && &term == formula.result ? multiply(term)
                                                             : reduce(term);
    case Term::Kind::Attend:
      break;
    }
    llvm_unreachable("unknown kind of term");
  }

  static Scalar toScalar(int64_t value) { return {.integer = value}; }

  /// Both sides of a guard are computed, so positions may lie outside.
  Scalars read(const Term &term) {
    Integers positions = valuesOf(term.index);
    for (auto [operand, lookup] : llvm::zip_equal(term.operands, term.lookups))
      for (auto [position, index] : llvm::zip(positions, valuesOf(operand)))
        position +=
            lookup.stride.constant() *
            std::clamp<int64_t>(index.integer, 0, lookup.extent.constant() - 1);
    int64_t last = formula.inputs[term.input].elements.fixed() - 1;
    ScalarCodec codec(term.type);
    Scalars values(lanes);
    for (size_t lane = 0; lane < lanes; ++lane)
      values[lane] = codec.load(inputs[term.input].data(),
                                std::clamp<int64_t>(positions[lane], 0, last));
    return values;
  }

  Scalars apply(const Term &term) {
    Scalars values(lanes);
    std::array<const Scalar *, 3> operands;
    operands.fill(values.data());
    for (auto [slot, operand] : llvm::zip(operands, term.operands))
      slot = valuesOf(operand).data();
    ScalarFunction function = hostFunction(term.op);
    for (size_t lane = 0; lane < lanes; ++lane)
      values[lane] =
          function(operands[0][lane], operands[1][lane], operands[2][lane]);
    return values;
  }

  Scalars check(const Term &term) {
    faulted |= llvm::any_of(valuesOf(term.operands[1]),
                            [](Scalar fails) { return fails.integer != 0; });
    return valuesOf(term.operands[0]);
  }

  /// Gives what `reduce` would, many times sooner. Under a guard, its reads
  /// could lie outside.
  Scalars multiply(const Term &term) {
    unsigned loop = term.loops[0];
    loops[loop].assign(lanes, 0);
    ArrayRef<const Term *> factors = term.operands[1]->operands;
    std::array starts{valuesOf(factors[0]->index), valuesOf(factors[1]->index)};
    auto row = [&](size_t side, int64_t step) {
      return [&, first = inputs[factors[side]->input].data(),
              offset = step * factors[side]->index.stride(loop)->fixed(),
              side](size_t lane) {
        return llvm::support::endian::read<float, llvm::endianness::native>(
            first + (starts[side][lane] + offset) * sizeof(float));
      };
    };
    Scalars sums = valuesOf(term.operands[0]);
    for (int64_t step : llvm::seq(formula.size(loop))) {
      auto left = row(0, step);
      auto right = row(1, step);
      for (size_t lane = 0; lane < lanes; ++lane)
        sums[lane].real += left(lane) * right(lane);
    }
    for (Scalar &sum : sums)
      sum.real = float(sum.real);
    return sums;
  }

  Scalars choose(const Term &term) {
    Scalars values = valuesOf(term.operands[0]);
    const Scalars &outside = valuesOf(term.operands[1]);
    std::vector<bool> inside = holds(term.bounds);
    for (size_t lane = 0; lane < lanes; ++lane)
      if (!inside[lane])
        values[lane] = outside[lane];
    return values;
  }

  Scalars reduce(const Term &term) {
    Scalars partial = valuesOf(term.operands[0]);
    ScalarFunction rounded = hostFunction(term.op);
    // A sum is rounded only once, at its end.
    ScalarFunction combine = rounded;
    if (isa<arith::AddFOp>(term.op))
      combine = [](Scalar a, Scalar b, Scalar) {
        return Scalar{.real = a.real + b.real};
      };
    for (int64_t point = 0; point < formula.pointCount(term.loops); ++point) {
      int64_t rest = point;
      for (unsigned loop : llvm::reverse(term.loops)) {
        loops[loop].assign(lanes, rest % formula.size(loop));
        rest /= formula.size(loop);
        std::erase_if(known, [&](const auto &entry) {
          return entry.first->dependsOn(loop);
        });
      }
      const Scalars &values = valuesOf(term.operands[1]);
      std::vector<bool> inside = holds(term.bounds);
      for (size_t lane = 0; lane < lanes; ++lane)
        if (inside[lane])
          partial[lane] = combine(partial[lane], values[lane], {});
    }
    for (Scalar &total : partial)
      total = rounded(total, scalarOf(term.constant), {});
    return partial;
  }

  const Formula &formula;
  ArrayRef<ArrayRef<char>> inputs;
  size_t lanes = 0;
  bool faulted = false;
  /// Each loop's value in each lane.
  std::vector<Integers> loops;
  /// The last element that was asked for, and the parallel loops' values there.
  int64_t lastPosition = 0;
  Integers last;
  SmallVector<int64_t> sizes;
  std::unordered_map<const Term *, Scalars> known;
};

} // namespace

bool canEvaluate(const Formula &formula) {
  return llvm::all_of(termsUnder(formula.result), [](const Term *term) {
    return term->kind != Term::Kind::Attend &&
           (!term->op || isa<CheckOp>(term->op) || hostFunction(term->op));
  });
}

double evaluationCost(const Formula &formula) {
  // A step of a batch costs this many elements' worth, however few it has.
  constexpr int64_t overhead = 16;
  double elements = overhead + formula.outputSize();
  double steps =
      productOf(ArrayRef(formula.extents).drop_front(formula.parallelLoops))
          .fixed();
  return elements * (isPlainProduct(*formula.result)
                         ? 1 + steps / 4
                         : steps * termsUnder(formula.result).size());
}

std::optional<std::vector<char>> evaluate(const Formula &formula,
                                          ArrayRef<ArrayRef<char>> inputs) {
  int64_t elements = formula.outputSize();
  std::vector<char> output(elements * storageBytes(formula.result->type));
  ScalarCodec codec(formula.result->type);
  Interpreter interpreter(formula, inputs);
  for (int64_t position = 0; position < elements;)
    for (Scalar value : interpreter.valuesAt(
             llvm::seq(position, std::min(position + batchSize, elements))))
      codec.store(output.data(), position++, value);
  if (interpreter.hasFaulted())
    return std::nullopt;
  return output;
}

std::vector<char> evaluateAt(const Formula &formula,
                             ArrayRef<ArrayRef<char>> inputs,
                             ArrayRef<int64_t> positions) {
  std::vector<char> output(positions.size() *
                           storageBytes(formula.result->type));
  ScalarCodec codec(formula.result->type);
  Interpreter interpreter(formula, inputs);
  for (auto [at, value] : llvm::enumerate(interpreter.valuesAt(positions)))
    codec.store(output.data(), int64_t(at), value);
  return output;
}

} // namespace mlir::tw
