// Chooses the arith operation for each element type.

#include "compiler/Import/Builder/Arithmetic.h"

#include "compiler/Import/Builder/Codes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tw {
namespace {

using namespace arith;

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Value byType(ImplicitLocOpBuilder &builder, ElementType type, Value left,
             Value right) {
  if (isFloat(type))
    return FloatOp::create(builder, left, right);
  if (isUnsigned(type))
    return UnsignedOp::create(builder, left, right);
  return SignedOp::create(builder, left, right);
}

template <typename... Ops>
Tensor binary(const Operand &left, const Operand &right) {
  auto inputs = unify(left, right);
  ElementType type = inputs[0].type();
  return elementwise(type, inputs, [&](ImplicitLocOpBuilder &b, ValueRange v) {
    return byType<Ops...>(b, type, v[0], v[1]);
  });
}

template <typename Op>
Tensor bitwise(const Operand &left, const Operand &right) {
  auto [x, y] = unify(left, right);
  require(!isFloat(x.type()), "expected integers or booleans, found {}",
          spell(x.type()));
  return binary<Op, Op>(x, y);
}

template <typename Op>
Tensor shift(const Tensor &x, const Tensor &amount) {
  require(isUnsigned(x.type()), "expected unsigned integers, found {}",
          spell(x.type()));
  double bits = 8 * tilewright::elementBytes(x.type());
  return where(less(amount, bits), bitwise<Op>(x, minimum(amount, bits - 1)),
               0);
}

Tensor compare(const Operand &left, const Operand &right, CmpFPredicate floats,
               CmpIPredicate withSign, CmpIPredicate withoutSign) {
  auto inputs = unify(left, right);
  ElementType type = inputs[0].type();
  return elementwise(ElementType::Bool, inputs,
                     [&](ImplicitLocOpBuilder &b, ValueRange v) -> Value {
                       if (isFloat(type))
                         return CmpFOp::create(b, floats, v[0], v[1]);
                       return CmpIOp::create(
                           b, isUnsigned(type) ? withoutSign : withSign, v[0],
                           v[1]);
                     });
}

/// A divisor that gives the same remainder but cannot trap: a CPU does on zero,
/// and on the lowest integer over minus one.
Tensor safeDivisor(const Tensor &y) {
  if (isFloat(y.type()))
    return y;
  Tensor traps = equal(y, 0);
  return where(isUnsigned(y.type()) ? traps : traps | equal(y, -1), 1, y);
}

Value convertScalar(ImplicitLocOpBuilder &b, Value x, ElementType from,
                    ElementType to, Type target) {
  bool widens =
      x.getType().getIntOrFloatBitWidth() < target.getIntOrFloatBitWidth();
  if (isFloat(from) && isFloat(to))
    return widens ? Value(ExtFOp::create(b, target, x))
                  : TruncFOp::create(b, target, x);
  if (isFloat(from))
    return isUnsigned(to) ? Value(FPToUIOp::create(b, target, x))
                          : FPToSIOp::create(b, target, x);
  if (isFloat(to))
    return isUnsigned(from) ? Value(UIToFPOp::create(b, target, x))
                            : SIToFPOp::create(b, target, x);
  if (!widens)
    return TruncIOp::create(b, target, x);
  return isUnsigned(from) ? Value(ExtUIOp::create(b, target, x))
                          : ExtSIOp::create(b, target, x);
}

} // namespace

Shape broadcastShapes(Graph &graph, ArrayRef<Extent> left,
                      ArrayRef<Extent> right) {
  bool leftIsLonger = left.size() >= right.size();
  Shape shape(leftIsLonger ? left : right);
  for (auto [extent, a, b] : llvm::zip(
           llvm::reverse(shape), llvm::reverse(left), llvm::reverse(right))) {
    std::optional<Extent> both = graph.open.broadcast(a, b, graph.node());
    if (!both)
      refuse("the shapes {} and {} do not broadcast", spell(left),
             spell(right));
    extent = *both;
  }
  return shape;
}

Access broadcastAccess(const Tensor &tensor, ArrayRef<AffineExpr> loops,
                       ArrayRef<Extent> extents) {
  Graph &graph = tensor.graph();
  Access access{tensor, llvm::to_vector(loops.take_back(tensor.rank()))};
  Shape sizes = tensor.shape();
  Shape strides(sizes.size(), 1);
  for (auto [index, size, stride, wanted] : llvm::zip_equal(
           access.indices, sizes, strides, extents.take_back(sizes.size()))) {
    if (size == 1 || (size != wanted && graph.facts.equal(size, 1))) {
      index = graph.builder.getAffineConstantExpr(0);
    } else if (size != wanted) {
      if (graph.open.mayStretch(size, wanted))
        stride = Extent::min(graph.facts.settled(size - 1), 1);
      size = wanted;
    }
  }
  if (!tensor.isEmpty())
    access.tensor = {graph,
                     graph.extractSlice(tensor.value(), Shape(sizes.size(), 0),
                                        sizes, strides),
                     tensor.type()};
  return access;
}

Tensor elementwise(ElementType type, ArrayRef<Tensor> inputs, Body body) {
  Graph &graph = inputs.front().graph();
  Shape shape;
  for (const Tensor &input : inputs)
    shape = broadcastShapes(graph, shape, input.shape());
  SmallVector<AffineExpr> loops = graph.loops(shape.size());
  SmallVector<Access> accesses;
  for (const Tensor &input : inputs)
    accesses.push_back(input.shape() == shape
                           ? Access{input, loops}
                           : broadcastAccess(input, loops, shape));
  return graph.map(type, shape, accesses, body);
}

void requireFloat(const Tensor &x) {
  require(isFloat(x.type()), "expected floats, found {}", spell(x.type()));
}

void requireSameType(const Tensor &left, const Tensor &right) {
  require(left.type() == right.type(),
          "expected inputs of one type, found {} and {}", spell(left.type()),
          spell(right.type()));
}

std::array<Tensor, 2> unify(const Operand &left, const Operand &right) {
  const Tensor &typed = left.tensor ? left.tensor : right.tensor;
  auto resolve = [&](const Operand &operand) {
    if (operand.extent)
      return typed.graph().number(typed.type(), *operand.extent);
    return operand.tensor ? operand.tensor
                          : typed.graph().scalar(typed.type(), operand.number);
  };
  std::array<Tensor, 2> both{resolve(left), resolve(right)};
  requireSameType(both[0], both[1]);
  return both;
}

Value combine(ImplicitLocOpBuilder &builder, Combiner combiner,
              ElementType type, Value left, Value right) {
  switch (combiner) {
  case Combiner::Sum:
    return byType<AddFOp, AddIOp>(builder, type, left, right);
  case Combiner::Product:
    return byType<MulFOp, MulIOp>(builder, type, left, right);
  case Combiner::Max:
    return byType<MaximumFOp, MaxSIOp, MaxUIOp>(builder, type, left, right);
  case Combiner::Min:
    return byType<MinimumFOp, MinSIOp, MinUIOp>(builder, type, left, right);
  }
  llvm_unreachable("unknown combiner");
}

Tensor combine(Combiner combiner, const Operand &left, const Operand &right) {
  auto inputs = unify(left, right);
  ElementType type = inputs[0].type();
  return elementwise(type, inputs, [&](ImplicitLocOpBuilder &b, ValueRange v) {
    return combine(b, combiner, type, v[0], v[1]);
  });
}

double identityOf(Combiner combiner) {
  switch (combiner) {
  case Combiner::Sum:
    return 0;
  case Combiner::Product:
    return 1;
  case Combiner::Max:
    return -infinity;
  case Combiner::Min:
    return infinity;
  }
  llvm_unreachable("unknown combiner");
}

Tensor operator+(const Operand &left, const Operand &right) {
  return combine(Combiner::Sum, left, right);
}

Tensor operator-(const Operand &left, const Operand &right) {
  return binary<SubFOp, SubIOp>(left, right);
}

Tensor operator*(const Operand &left, const Operand &right) {
  return combine(Combiner::Product, left, right);
}

Tensor operator/(const Operand &left, const Operand &right) {
  auto [x, y] = unify(left, right);
  Tensor quotient = binary<DivFOp, DivSIOp, DivUIOp>(x, safeDivisor(y));
  if (isFloat(x.type()) || isUnsigned(x.type()))
    return quotient;
  return where(equal(y, -1), -quotient, quotient);
}

Tensor operator%(const Operand &left, const Operand &right) {
  auto [x, y] = unify(left, right);
  return binary<RemFOp, RemSIOp, RemUIOp>(x, safeDivisor(y));
}

Tensor operator-(const Tensor &x) {
  return isFloat(x.type()) ? floatOp<NegFOp>(x) : 0 - x;
}

Tensor maximum(const Operand &left, const Operand &right) {
  return combine(Combiner::Max, left, right);
}

Tensor minimum(const Operand &left, const Operand &right) {
  return combine(Combiner::Min, left, right);
}

Tensor clamp(const Tensor &x, const Operand &low, const Operand &high) {
  Tensor raised = where(less(x, low), low, x);
  return where(less(high, raised), high, raised);
}

Tensor operator&(const Operand &left, const Operand &right) {
  return bitwise<AndIOp>(left, right);
}

Tensor operator|(const Operand &left, const Operand &right) {
  return bitwise<OrIOp>(left, right);
}

Tensor operator^(const Operand &left, const Operand &right) {
  return bitwise<XOrIOp>(left, right);
}

Tensor operator~(const Tensor &x) {
  return x ^ (isUnsigned(x.type()) ? infinity : -1);
}

Tensor operator<<(const Tensor &x, const Tensor &amount) {
  return shift<ShLIOp>(x, amount);
}

Tensor operator>>(const Tensor &x, const Tensor &amount) {
  return shift<ShRUIOp>(x, amount);
}

Tensor less(const Operand &left, const Operand &right) {
  return compare(left, right, CmpFPredicate::OLT, CmpIPredicate::slt,
                 CmpIPredicate::ult);
}

Tensor lessEqual(const Operand &left, const Operand &right) {
  return compare(left, right, CmpFPredicate::OLE, CmpIPredicate::sle,
                 CmpIPredicate::ule);
}

Tensor equal(const Operand &left, const Operand &right) {
  return compare(left, right, CmpFPredicate::OEQ, CmpIPredicate::eq,
                 CmpIPredicate::eq);
}

Tensor notEqual(const Operand &left, const Operand &right) {
  return compare(left, right, CmpFPredicate::UNE, CmpIPredicate::ne,
                 CmpIPredicate::ne);
}

Tensor isWithin(const Tensor &x, const Operand &limit) {
  return lessEqual(0, x) & less(x, limit);
}

Tensor where(const Tensor &condition, const Operand &chosen,
             const Operand &otherwise) {
  require(condition.type() == ElementType::Bool,
          "expected a boolean condition, found {}", spell(condition.type()));
  auto [x, y] = unify(chosen, otherwise);
  return elementwise(x.type(), {condition, x, y},
                     [](ImplicitLocOpBuilder &b, ValueRange v) {
                       return SelectOp::create(b, v[0], v[1], v[2]);
                     });
}

Tensor convert(const Tensor &x, ElementType type) {
  if (x.type() == type)
    return x;
  return x.graph().fromStored(x.graph().toStored(promote(x, type)), type);
}

Tensor cast(const Tensor &x, ElementType type) {
  if (x.type() != type && (isCoded(x.type()) || isCoded(type)))
    return isCoded(type) ? encode(x, type) : cast(decode(x), type);
  if (!isFloat(x.type()) || isFloat(type) || type == ElementType::Bool)
    return convert(x, type);
  bool isLong = type == ElementType::U32 || tilewright::elementBytes(type) == 8;
  double limit = isLong ? 0x1p63 : 0x1p31;
  Tensor fitting = x;
  // The upper half of a U64 has the bits of the negative numbers.
  if (type == ElementType::U64)
    fitting = where(less(x, limit), x, x - 2 * limit);
  return convert(convert(where(less(abs(fitting), limit), fitting, -limit),
                         isLong ? ElementType::I64 : ElementType::I32),
                 type);
}

Tensor promote(const Tensor &x, ElementType type) {
  if (isCoded(x.type()) && x.type() != type)
    return promote(decode(x), type);
  if (isCoded(type) && x.type() != type)
    return encode(x, type);
  Graph &graph = x.graph();
  Type target = graph.scalarType(type);
  if (target == graph.scalarType(x.type()))
    return {graph, x.value(), type};
  if (type == ElementType::Bool)
    return notEqual(x, 0);
  // Devices differ on a float that a short integer cannot hold; this wraps it.
  if (isFloat(x.type()) && !isFloat(type) && tilewright::elementBytes(type) < 4)
    return promote(promote(x, ElementType::I32), type);
  return elementwise(type, x, [&](ImplicitLocOpBuilder &b, ValueRange v) {
    return convertScalar(b, v[0], x.type(), type, target);
  });
}

Tensor bitcast(const Tensor &x, ElementType type) {
  require(tilewright::elementBytes(x.type()) == tilewright::elementBytes(type),
          "expected types of one size, found {} and {}", spell(x.type()),
          spell(type));
  if (isCoded(x.type()) || isCoded(type))
    return {x.graph(), x.value(), type};
  if (x.type() == type || (!isFloat(x.type()) && !isFloat(type)))
    return promote(x, type);
  Graph &graph = x.graph();
  Type target = toMlirType(type, graph.builder.getContext());
  return graph.fromStored(
      graph.castElements(graph.toStored(x), target,
                         [&](ImplicitLocOpBuilder &b, ValueRange v) {
                           return BitcastOp::create(b, target, v[0]);
                         }),
      type);
}

Tensor saturate(const Tensor &x, ElementType type) {
  if (isCodedFloat(type))
    return encode(x, type);
  Tensor whole = roundToEven(x);
  if (isCoded(type))
    return encode(
        clamp(whole, rangeOfCodes(type).first, rangeOfCodes(type).second),
        type);
  Tensor lowest = x.graph().scalar(type, -infinity);
  Tensor highest = x.graph().scalar(type, infinity);
  if (tilewright::elementBytes(type) < 4) {
    Tensor top = promote(highest, x.type());
    Tensor bottom = promote(lowest, x.type());
    Tensor capped = where(less(x, top), x, top);
    return convert(roundToEven(where(less(bottom, capped), capped, bottom)),
                   type);
  }
  // As a float, the highest may round up to a value that is out of range.
  return where(less(whole, promote(highest, x.type())),
               convert(maximum(whole, promote(lowest, x.type())), type),
               highest);
}

Tensor pow(const Operand &base, const Operand &exponent) {
  auto inputs = unify(base, exponent);
  requireFloat(inputs[0]);
  return elementwise(inputs[0].type(), inputs,
                     [](ImplicitLocOpBuilder &b, ValueRange v) {
                       return math::PowFOp::create(b, v[0], v[1]);
                     });
}

Tensor abs(const Tensor &x) {
  if (isFloat(x.type()))
    return floatOp<math::AbsFOp>(x);
  return isUnsigned(x.type()) ? x : maximum(x, -x);
}

Tensor exp(const Tensor &x) { return floatOp<math::ExpOp>(x); }
Tensor log(const Tensor &x) { return floatOp<math::LogOp>(x); }
Tensor floor(const Tensor &x) { return floatOp<math::FloorOp>(x); }
Tensor roundToEven(const Tensor &x) { return floatOp<math::RoundEvenOp>(x); }
Tensor sqrt(const Tensor &x) { return floatOp<math::SqrtOp>(x); }
Tensor tanh(const Tensor &x) { return floatOp<math::TanhOp>(x); }
Tensor sigmoid(const Tensor &x) { return 1 / (1 + exp(-x)); }

} // namespace mlir::tw
