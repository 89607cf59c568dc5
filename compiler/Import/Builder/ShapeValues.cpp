// Traces each operation's formula, and evaluates its terms on extents.

#include "compiler/Import/Builder/ShapeValues.h"

#include "compiler/Formula/Formula.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Import/Builder/Tensor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::tw {
namespace {

using namespace arith;
using Number = ShapeValues::Number;
using Numbers = ShapeValues::Numbers;

constexpr int64_t maxElements = 64;
constexpr int64_t maxLength = 256;
constexpr int maxDepth = 256;
constexpr int maxTracedDepth = 32;
/// Stands for any number past all extents, such as the end of a slice.
constexpr int64_t huge = int64_t(1) << 31;

bool isSmall(Value tensor) {
  return !isOpen(tensor) && elementsOf(tensor).fixed() <= maxElements;
}

struct Fraction {
  Extent numerator;
  int64_t denominator = 1;

  bool isHuge() const {
    return numerator.isFixed() && std::abs(numerator.fixed()) >= huge;
  }
  /// If not, a float holds it rounded, and may only be rounded further.
  bool isExact() const { return llvm::isPowerOf2_64(denominator); }
};

/// A boolean is 0 or 1.
std::optional<Fraction> fractionOf(const Number &number, Type type) {
  if (number.source)
    return std::nullopt;
  if (number.isOpen())
    return Fraction{number.numerator, number.denominator};
  if (!isa<FloatType>(type))
    return Fraction{type.isInteger(1)
                        ? number.scalar.integer & 1
                        : std::clamp(number.scalar.integer, -huge, huge)};
  double real = number.scalar.real;
  if (std::abs(real) >= huge || real == std::floor(real))
    return Fraction{int64_t(std::clamp<double>(real, -huge, huge))};
  // Within this error, a product that is meant to be whole is rounded to that.
  auto [numerator, denominator] = asMeant(std::abs(real));
  if (denominator == 1 ||
      std::abs(std::abs(real) * denominator - numerator) > numerator * 0x1p-25)
    return std::nullopt;
  return Fraction{int64_t(std::copysign(numerator, real)),
                  int64_t(denominator)};
}

bool testsSign(Operation *op) {
  auto comparison = dyn_cast<CmpIOp>(op);
  return comparison && matchPattern(comparison.getRhs(), m_Zero()) &&
         llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sge},
                            comparison.getPredicate());
}

/// The scalar operations, where some operand is open.
class Algebra {
public:
  explicit Algebra(Facts &facts) : facts(facts) {}

  std::optional<Fraction> apply(Operation *op, ArrayRef<Fraction> x) {
    if (isa<CmpIOp, CmpFOp, MinSIOp, MaxSIOp, MinimumFOp, MaximumFOp>(op))
      return ordered(op, x[0], x[1]);
    if (llvm::any_of(x, std::mem_fn(&Fraction::isHuge)))
      return std::nullopt;
    if (x.size() == 1)
      return unary(op, x[0]);
    if (isa<MulFOp>(op) && (x[0].isExact() || x[0].numerator.isFixed()) &&
        (x[1].isExact() || x[1].numerator.isFixed()))
      return Fraction{x[0].numerator * x[1].numerator,
                      x[0].denominator * x[1].denominator};
    bool addsWhole = isa<AddFOp, SubFOp>(op) &&
                     (x[0].denominator == 1 || x[1].denominator == 1);
    if (!addsWhole && !llvm::all_of(x, std::mem_fn(&Fraction::isExact)))

      return std::nullopt;
    return binary(op, x[x.size() - 2], x.back(), x[0].numerator);
  }

private:
  Extent isPositive(const Extent &x) { return facts.min(facts.max(x, 0), 1); }

  /// Rounds towards zero.
  std::optional<Fraction> quotient(const Extent &x, const Extent &y) {
    if (!facts.atMost(1, y))
      return facts.atMost(y, -1) ? quotient(x * -1, y * -1) : std::nullopt;
    if (std::optional<Extent> whole = x.exactDiv(y))
      return Fraction{*whole};
    // This form lets a length and its padding add up to whole blocks.
    if (auto [whole, rest] = x.separate(y); y.isFixed() && facts.atMost(0, x)) {
      Extent owed = rest.constant() - rest;
      if (rest.isPlain() || owed.isPlain())
        return Fraction{rest.isPlain()
                            ? x.floorDiv(y)
                            : whole - (owed - rest.constant()).ceilDiv(y)};
    }
    Extent divisor = facts.settled(y);
    return Fraction{facts.settled(x).floorDiv(divisor) -
                    facts.settled(facts.max(x * -1, 0)).floorDiv(divisor)};
  }

  std::optional<Fraction> ordered(Operation *op, const Fraction &x,
                                  const Fraction &y) {
    int64_t denominator = x.denominator * y.denominator;
    Extent a = x.numerator * y.denominator;
    Extent b = y.numerator * x.denominator;
    if (x.isHuge() || y.isHuge())
      (x.isHuge() ? b : a) = 0;
    if (!isa<CmpIOp, CmpFOp>(op)) {
      Extent chosen =
          isa<MinSIOp, MinimumFOp>(op) ? facts.min(a, b) : facts.max(a, b);
      if (x.isHuge() || y.isHuge())
        return chosen == 0 ? std::optional(x.isHuge() ? y : x) : std::nullopt;
      return Fraction{chosen, denominator};
    }
    StringRef name =
        isa<CmpIOp>(op)
            ? stringifyCmpIPredicate(cast<CmpIOp>(op).getPredicate())
            : stringifyCmpFPredicate(cast<CmpFOp>(op).getPredicate());
    if (isa<CmpIOp>(op) && name.starts_with("u") &&
        !(facts.atMost(0, a) && facts.atMost(0, b)))
      return std::nullopt;
    Extent below = isPositive(b - a);
    Extent above = isPositive(a - b);
    return StringSwitch<std::optional<Fraction>>(name.take_back(2))
        .Case("lt", Fraction{below})
        .Case("gt", Fraction{above})
        .Case("le", Fraction{1 - above})
        .Case("ge", Fraction{1 - below})
        .Case("ne", Fraction{below + above})
        .Case("eq", Fraction{1 - below - above})
        .Default(std::nullopt);
  }

  std::optional<Fraction> unary(Operation *op, const Fraction &x) {
    const auto &[n, d] = x;
    Type result = op->getResult(0).getType();
    bool ofBoolean = op->getOperand(0).getType().isInteger(1);
    if (!result.isIndex() && result.getIntOrFloatBitWidth() < 32)
      return std::nullopt;
    return TypeSwitch<Operation *, std::optional<Fraction>>(op)
        .Case<IndexCastOp, ExtSIOp, TruncIOp, SIToFPOp, ExtFOp, TruncFOp>(
            [&](auto) { return Fraction{ofBoolean ? n * -1 : n, d}; })
        .Case<ExtUIOp, UIToFPOp>([&](auto) {
          return ofBoolean || facts.atMost(0, n) ? std::optional(x)
                                                 : std::nullopt;
        })
        .Case([&](FPToSIOp) { return quotient(n, d); })
        .Case([&](NegFOp) { return Fraction{n * -1, d}; })
        .Case([&](math::AbsFOp) { return Fraction{facts.max(n, n * -1), d}; })
        .Case([&](math::FloorOp) { return Fraction{n.floorDiv(d)}; })
        .Case([&](math::CeilOp) { return Fraction{n.ceilDiv(d)}; })
        .Case([&](math::RoundEvenOp) {
          // Steps up just after 0.5, 2.5 and so on, and at 1.5, 3.5 and so on.

          return Fraction{(n * 2 + 3 * d - 1).floorDiv(4 * d) +
                          (n * 2 + d).floorDiv(4 * d)};
        })

        .Default(std::nullopt);
  }

  /// `condition` is for a select.
  std::optional<Fraction> binary(Operation *op, const Fraction &x,
                                 const Fraction &y, const Extent &condition) {
    int64_t d = x.denominator * y.denominator;
    Extent a = x.numerator * y.denominator;
    Extent b = y.numerator * x.denominator;
    if (op->getResult(0).getType().isInteger(1) && !isa<SelectOp>(op))
      return TypeSwitch<Operation *, std::optional<Fraction>>(op)
          .Case([&](AndIOp) { return Fraction{a * b}; })
          .Case([&](OrIOp) { return Fraction{a + b - a * b}; })
          .Case([&](XOrIOp) { return Fraction{a + b - a * b * 2}; })
          .Default(std::nullopt);
    return TypeSwitch<Operation *, std::optional<Fraction>>(op)
        .Case<AddIOp, AddFOp>([&](auto) { return Fraction{a + b, d}; })
        .Case<SubIOp, SubFOp>([&](auto) { return Fraction{a - b, d}; })
        .Case([&](MulIOp) { return Fraction{a * b}; })
        .Case([&](SelectOp) { return Fraction{b + condition * (a - b), d}; })
        .Case([&](XOrIOp) -> std::optional<Fraction> {
          // A division that rounds down asks this whether two signs differ.
          if (!llvm::all_of(op->getUsers(), testsSign))
            return std::nullopt;
          Extent p = isPositive(a * -1);
          Extent q = isPositive(b * -1);
          return Fraction{p * q * 2 - p - q};
        })
        .Case([&](DivSIOp) { return quotient(a, b); })
        .Case([&](DivUIOp) {
          return facts.atMost(0, a) && facts.atMost(0, b) ? quotient(a, b)
                                                          : std::nullopt;
        })
        .Case([&](RemSIOp) -> std::optional<Fraction> {
          if (!b.isFixed() && facts.atMost(0, a) && facts.atMost(1, b))
            return Fraction{facts.settled(a).mod(facts.settled(b))};
          std::optional<Fraction> whole = quotient(a, b);
          return whole ? std::optional(Fraction{a - whole->numerator * b})
                       : std::nullopt;
        })
        .Case([&](DivFOp) -> std::optional<Fraction> {
          if (std::optional<Extent> whole = a.exactDiv(b))
            return Fraction{*whole};
          if (!b.isFixed() || b == 0)
            return std::nullopt;
          return Fraction{b.fixed() < 0 ? a * -1 : a, std::abs(b.fixed())};
        })
        .Default(std::nullopt);
  }

  Facts &facts;
};

/// Nothing if it has grown too large to work with.
std::optional<Number> numberOf(Fraction x, Type type, Facts &facts) {
  if (Extent simplest = facts.resolved(x.numerator);
      simplest.isFixed() || (simplest.isPlain() && !x.numerator.isPlain()))
    x.numerator = simplest;
  int64_t common = std::gcd(x.numerator.knownDivisor(), x.denominator);
  x = {x.numerator.floorDiv(common), x.denominator / common};
  if (!x.numerator.isFixed()) {
    bool isModest =
        x.denominator < (1 << 12) &&
        std::abs(x.numerator.constant()) < (1 << 30) &&
        facts.length(x.numerator) <= maxLength &&
        llvm::all_of(
            x.numerator.monomials(),
            [](const auto &term) { return std::abs(term.scale) < (1 << 30); });
    return isModest ? std::optional(Number{{}, x.numerator, x.denominator})
                    : std::nullopt;
  }
  int64_t whole = x.numerator.fixed();
  if (!isa<FloatType>(type))
    return Number{{.integer = type.isInteger(1) ? -whole : whole}};
  double real = double(whole) / double(x.denominator);
  return Number{{.real = type.isF64() ? real : float(real)}};
}

/// One of a formula's inputs: numbers, or else a constant's bytes.
struct Source {
  const Numbers *numbers = nullptr;
  ArrayRef<char> bytes;
};

class Evaluator {
public:
  Evaluator(const Formula &formula, ArrayRef<Source> sources, Facts &facts)
      : formula(formula), sources(sources), facts(facts),
        point(formula.loopCount()) {}

  std::optional<Number> element(int64_t position) {
    Indices at = delinearize(position, formula.parallelExtents());
    llvm::copy(at, point.begin());
    values.clear();
    return value(formula.result);
  }

private:
  Extent at(const Index &index) const {
    return index.substitute(point).constant();
  }

  std::optional<Number> value(const Term *term) {
    if (auto found = values.find(term); found != values.end())
      return found->second;
    std::optional<Number> result = compute(*term);
    return values[term] = result;
  }

  std::optional<Number> compute(const Term &term) {
    switch (term.kind) {
    case Term::Kind::Constant:
      return Number{scalarOf(term.constant)};
    case Term::Kind::Coordinate:
      return numberOf({at(term.index)}, term.type, facts);
    case Term::Kind::Read:
      return read(term);
    case Term::Kind::Compute:
      return operate(
          term.op, llvm::map_to_vector(term.operands, [&](const Term *operand) {
            return value(operand);
          }));
    case Term::Kind::Guard:
      for (const Bound &bound : term.bounds)
        if (std::optional<bool> holds = bound.substitute(point).decide();
            holds != true)
          return holds.has_value() ? value(term.operands[1]) : std::nullopt;
      return value(term.operands[0]);
    case Term::Kind::Reduce:
      return reduce(term);
    default:
      return std::nullopt;
    }
  }

  std::optional<Number> read(const Term &term) {
    Extent position = at(term.index);
    for (auto [operand, lookup] :
         llvm::zip_equal(term.operands, term.lookups)) {
      std::optional<Number> index = value(operand);
      if (!index || index->isOpen() || index->source)
        return std::nullopt;
      position +=
          lookup.stride * std::clamp<int64_t>(index->scalar.integer, 0,
                                              lookup.extent.fixed() - 1);
    }
    if (!position.isFixed())
      return std::nullopt;
    const auto &[numbers, bytes] = sources[term.input];
    return numbers ? (*numbers)[position.fixed()]
                   : Number{ScalarCodec(term.type).load(bytes.data(),
                                                        position.fixed())};
  }

  std::optional<Number> reduce(const Term &term) {
    Shape extents;
    for (unsigned loop : term.loops)
      extents.push_back(formula.extents[loop]);
    std::optional<Number> total = value(term.operands[0]);
    for (int64_t step : llvm::seq(productOf(extents).fixed())) {
      for (auto [loop, index] :
           llvm::zip_equal(term.loops, delinearize(step, extents)))
        point[loop] = index;
      values.clear();
      total = operate(term.op, {total, value(term.operands[1])});
    }
    return total;
  }

  std::optional<Number> operate(Operation *op,
                                ArrayRef<std::optional<Number>> x) {
    auto isScalar = [](const std::optional<Number> &number) {
      return number && !number->isOpen() && !number->source;
    };
    if (isa<SelectOp>(op) && isScalar(x[0]))
      return x[x[0]->scalar.integer != 0 ? 1 : 2];
    if (isa<ExtSIOp>(op) && x[0] && x[0]->source &&
        !op->getOperand(0).getType().isInteger(1))
      return x[0];
    if (isa<CheckOp>(op))
      return isScalar(x[1]) && x[1]->scalar.integer == 0 ? x[0] : std::nullopt;
    if (llvm::all_of(x, isScalar)) {
      std::array<Scalar, 3> scalars{};
      for (auto [scalar, number] : llvm::zip(scalars, x))
        scalar = number->scalar;
      ScalarFunction function = hostFunction(op);
      return function ? std::optional(Number{std::apply(function, scalars)})
                      : std::nullopt;
    }
    SmallVector<Fraction, 3> fractions;
    for (auto [number, type] : llvm::zip_equal(x, op->getOperandTypes())) {
      std::optional<Fraction> fraction =
          number ? fractionOf(*number, type) : std::nullopt;
      if (!fraction)
        return std::nullopt;
      fractions.push_back(*fraction);
    }
    std::optional<Fraction> result = Algebra(facts).apply(op, fractions);
    return result ? numberOf(*result, op->getResult(0).getType(), facts)
                  : std::nullopt;
  }

  const Formula &formula;
  ArrayRef<Source> sources;
  Facts &facts;
  Indices point;
  DenseMap<const Term *, std::optional<Number>> values;
};

} // namespace

/// Its continued fraction gives the candidates.
std::pair<double, double> asMeant(double scale) {
  constexpr double maxDenominator = 1000;
  std::array<double, 2> numerators{0, 1};
  std::array<double, 2> denominators{1, 0};
  double rest = scale;
  while (std::isfinite(rest)) {
    for (auto *pair : {&numerators, &denominators})
      *pair = {(*pair)[1], (*pair)[0] + std::floor(rest) * (*pair)[1]};
    if (denominators[1] > maxDenominator)
      break;
    if (float(numerators[1] / denominators[1]) == scale)
      return {numerators[1], denominators[1]};
    rest = 1 / (rest - std::floor(rest));
  }
  return {scale, 1};
}

Value emitExtent(ImplicitLocOpBuilder &builder, const Extent &extent,
                 Type type) {
  if (extent.isFixed())
    return ConstantIntOp::create(builder, type, extent.fixed());
  if (extent.isPlain())
    return IndexCastOp::create(
        builder, type, openValues(builder, builder.getLoc(), extent).front());
  Extent deficit = std::max<int64_t>(-extent.constant(), 0);
  for (const auto &[factors, scale] : extent.monomials()) {
    Extent term = std::max<int64_t>(-scale, 0);
    for (const Extent::Unknown *factor : factors)
      term *= Extent::of(*factor);
    deficit += term;
  }
  Value surplus = emitExtent(builder, extent + deficit, type);
  return SubIOp::create(builder, surplus, emitExtent(builder, deficit, type));
}

Tensor ShapeValues::hold(ArrayRef<Extent> shape, ArrayRef<Extent> values,
                         bool isLong) {
  ElementType type = isLong ? ElementType::I64 : ElementType::I32;
  if (isFixed(values))
    return graph.integers(shape, fixedExtents(values), type);
  Tensor tensor =
      graph.map(type, shape, {}, [&](ImplicitLocOpBuilder &b, ValueRange) {
        Value chosen = emitExtent(b, values.front(), graph.scalarType(type));
        for (size_t position = 1; position < values.size(); ++position) {
          Value isHere =
              CmpIOp::create(b, CmpIPredicate::eq,
                             IndexCastOp::create(b, b.getI32Type(),
                                                 linalg::IndexOp::create(b, 0)),
                             emitExtent(b, position, b.getI32Type()));
          chosen = SelectOp::create(
              b, isHere, emitExtent(b, values[position], chosen.getType()),
              chosen);
        }
        return chosen;
      });
  auto numbers = std::make_shared<Numbers>();
  for (const Extent &value : values) {
    numbers->push_back(
        {{.integer = value.constant()}, value.isFixed() ? Extent() : value});
    if (!value.isFixed() && !llvm::is_contained(memory.held, value))
      memory.held.push_back(value);
  }
  memory.known[tensor.value()] = std::move(numbers);
  return tensor;
}

const Numbers *ShapeValues::numbersOf(Value tensor) {
  if (graph.open.empty())
    return nullptr;
  if (auto found = memory.known.find(tensor); found != memory.known.end())
    return found->second.get();
  std::optional<Numbers> numbers =
      ++depth <= maxDepth ? evaluate(tensor) : std::nullopt;
  --depth;
  return (memory.known[tensor] =
              numbers ? std::make_shared<Numbers>(*numbers) : nullptr)
      .get();
}

const Numbers *ShapeValues::trace(Value tensor, Traced &traced) {
  if (const Numbers *numbers = numbersOf(tensor))
    return numbers;
  if (!isSmall(tensor) || graph.folder.isConstant(tensor))
    return nullptr;
  if (auto found = traced.find(tensor); found != traced.end())
    return found->second.get();
  std::optional<Numbers> numbers;
  if (++depth <= maxTracedDepth && getElementTypeOrSelf(tensor).isInteger())
    numbers = evaluate(tensor, &traced);
  --depth;
  auto all = std::make_unique<Numbers>(numbers.value_or(Numbers()));
  for (int64_t at = std::ssize(*all); at < elementsOf(tensor).fixed(); ++at)
    all->push_back({.source = tensor, .position = at});
  for (Number &number : *all)
    if (std::optional<Extent> read =
            number.source ? extentOf(number) : std::nullopt)
      number = {.numerator = *read};
  return (traced[tensor] = std::move(all)).get();
}

Numbers ShapeValues::entriesOf(const Tensor &tensor) {
  require(!isFloat(tensor.type()), "expected integers, found {}",
          spell(tensor.type()));
  Numbers entries;
  if (tensor.isEmpty() || graph.folder.isConstant(tensor.value())) {
    for (int64_t value : tensor.integers())
      entries.push_back({{.integer = value}});
    return entries;
  }
  require(tensor.size() <= maxElements,
          "expected a list of up to {} numbers, found the shape {}",
          maxElements, spell(tensor.shape()));
  Traced traced;
  entries = *trace(tensor.value(), traced);
  unsigned bits = getElementTypeOrSelf(tensor.value()).getIntOrFloatBitWidth();
  for (Number &entry : entries)
    if (isUnsigned(tensor.type()))
      entry.scalar.integer &= int64_t(llvm::maxUIntN(bits));
  return entries;
}

std::optional<Extent> ShapeValues::extentOf(const Number &entry) const {
  if (!entry.source)
    return entry.isOpen() ? entry.numerator : entry.scalar.integer;
  auto found = memory.readings.find({entry.source, entry.position});
  return found == memory.readings.end() ? std::nullopt
                                        : std::optional(found->second);
}

void ShapeValues::remember(const Number &entry, const Extent &symbol) {
  memory.readings[{entry.source, entry.position}] = symbol;
}

std::optional<Numbers> ShapeValues::evaluate(Value tensor, Traced *traced) {
  auto numbersOf = [&](Value input) {
    return traced ? trace(input, *traced) : this->numbersOf(input);
  };
  Operation *op = tensor.getDefiningOp();
  if (!op || isa<ScatterOp>(op) || isControl(op) || !isSmall(tensor) ||
      graph.folder.isConstant(tensor))
    return std::nullopt;
  SmallVector<Value> inputs = tensorsReadBy(op);
  if (!llvm::all_of(inputs, [&](Value input) {
        return numbersOf(input) || graph.folder.isConstant(input);
      }))
    return std::nullopt;
  SmallVector<Source> sources;
  for (Value input : inputs) {
    Source &source = sources.emplace_back(numbersOf(input));
    if (source.numbers)
      continue;
    FailureOr<ArrayRef<char>> bytes = graph.folder.bytes(input);
    if (failed(bytes))
      return std::nullopt;
    source.bytes = *bytes;
  }
  FailureOr<Formula> formula = traceFormula(tensor, inputs);
  if (failed(formula) ||
      !productOf(formula->extents).atMost(maxElements * maxElements) ||
      !isFixed(formula->extents))
    return std::nullopt;
  Evaluator evaluator(*formula, sources, graph.open.facts);
  Numbers numbers;
  for (int64_t position : llvm::seq(elementsOf(tensor).fixed())) {
    std::optional<Number> number = evaluator.element(position);
    if (!number && !traced)
      return std::nullopt;
    numbers.push_back(
        number.value_or(Number{.source = tensor, .position = position}));
  }
  return numbers;
}

std::optional<Shape> ShapeValues::extentsOf(const Tensor &tensor) {
  const Numbers *numbers = numbersOf(tensor.value());
  if (!numbers)
    return std::nullopt;
  Type type = getElementTypeOrSelf(tensor.value());
  Shape extents;
  for (const Number &number : *numbers) {
    std::optional<Fraction> x = fractionOf(number, type);
    if (!x || x->denominator != 1)
      return std::nullopt;
    extents.push_back(x->isHuge() && type.isInteger() ? number.scalar.integer
                                                      : x->numerator);
  }
  return extents;
}

Tensor ShapeValues::simplified(const Tensor &tensor) {
  const Numbers *numbers = numbersOf(tensor.value());
  if (!numbers)
    return tensor;
  if (llvm::none_of(*numbers, std::mem_fn(&Number::isOpen)))
    return graph.scalars(
        tensor.type(), tensor.shape(),
        llvm::map_to_vector(*numbers, std::mem_fn(&Number::scalar)));
  // A dimension that is picked from a shape need not bring the others along.
  bool isLong = tensor.type() == ElementType::I64;
  if (numbers->size() == 1 && (isLong || tensor.type() == ElementType::I32) &&
      llvm::is_contained(memory.held, numbers->front().numerator))
    return hold(tensor.shape(), numbers->front().numerator, isLong);
  return tensor;
}

} // namespace mlir::tw
