// Emits arith, scf, vector and memref operations for the kernel IR.

#include "compiler/Kernel/CodeBuilder.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Approximations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace mlir::tw {
namespace {

Type withWidth(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

int64_t widest(ValueRange values) {
  int64_t width = 1;
  for (Value value : values)
    width = std::max(width, widthOf(value));
  return width;
}

/// Every buffer starts at a multiple of the widest vector.
llvm::Align alignment(Value buffer, const Index &index) {
  int64_t elements = std::gcd(index.substitute(laneVariable, 0).knownDivisor(),
                              laneCount(index));
  return llvm::Align(elements * storageBytes(getElementTypeOrSelf(buffer)));
}

template <typename Op>
const void *kindOf() {
  return TypeID::get<Op>().getAsOpaquePointer();
}

} // namespace

int64_t laneCount(const Index &index) {
  int64_t count = 1;
  index.walk([&](const Atom &atom) {
    if (!atom.dividend && atom.variable == laneVariable)
      count = atom.size.fixed();
  });
  return count;
}

int64_t widthOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

void eraseDeadCode(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseDeadCode(inner);
  }
}

bool isShared(Value buffer) {
  return gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(
      cast<MemRefType>(buffer.getType()));
}

bool holdsFaultWords(BlockArgument buffer) {
  return cast<gpu::GPUFuncOp>(buffer.getOwner()->getParentOp())
             .getArgAttr(buffer.getArgNumber(), faultWordsAttrName) != nullptr;
}

CodeBuilder::CodeBuilder(gpu::GPUFuncOp function, unsigned written)
    : builder(ImplicitLocOpBuilder::atBlockEnd(function.getLoc(),
                                               &function.front())),
      function(function), written(written) {}

Value CodeBuilder::argument(unsigned array) {
  if (array == written)
    return function.getArguments().back();
  return function.getArgument(array < written ? array : array - 1);
}

Value CodeBuilder::once(const void *kind, ValueRange operands,
                        function_ref<Value()> make) {
  OperationKey key{kind, {}};
  for (Value operand : operands)
    key.second.push_back(operand.getAsOpaquePointer());
  return operations.findOrMake(key, make);
}

template <typename Op>
Value CodeBuilder::once(Value left, Value right) {
  return once(kindOf<Op>(), {left, right},
              [&] { return Op::create(builder, left, right); });
}

Index CodeBuilder::bind(Value value, const Extent &extent) {
  const Value *known = llvm::find(variables, value);
  if (known != variables.end())
    return Index::variable(known - variables.begin(), extent);
  variables.push_back(value);
  return Index::variable(variables.size() - 1, extent);
}

Index CodeBuilder::within(const Index &index, const Extent &extent) {
  int64_t width = laneCount(index);
  Index first = index.substitute(laneVariable, 0).floorDiv(width);
  if (first.isConstant())
    return index;
  Extent count = extent.floorDiv(width);
  Extent reach = first.range().high + 1;
  return bind(emit(first), reach.atMost(count) ? reach : count) * width +
         lanes(width);
}

Index CodeBuilder::clamped(const Index &index, const Extent &extent) {
  if (index.range().high.atMost(extent - 1))
    return index;
  int64_t width = laneCount(index);
  Value first = once<arith::MinSIOp>(
      emit(index.substitute(laneVariable, 0).floorDiv(width)),
      emit(extent.floorDiv(width) - 1));
  return bind(first, extent.floorDiv(width)) * width + lanes(width);
}

Value CodeBuilder::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    auto entry = OpBuilder::atBlockBegin(&function.front());
    known = arith::ConstantOp::create(entry, builder.getLoc(), value);
  }
  return known;
}

void CodeBuilder::loadSymbols(unsigned array) {
  Value buffer = argument(array);
  for (int64_t number :
       llvm::seq(cast<MemRefType>(buffer.getType()).getNumElements()))
    symbols.push_back(arith::IndexCastOp::create(
        builder, builder.getIndexType(), load(buffer, number)));
  preamble = symbols.back().getDefiningOp();
}

Value CodeBuilder::emit(const Extent::Unknown &unknown) {
  using enum Extent::Unknown::Kind;
  if (unknown.kind == Symbol)
    return symbols[unknown.number];
  bool divides = unknown.kind == Quotient || unknown.kind == Remainder;
  Value left = emitExtent(unknown.left);
  Value right =
      emitExtent(divides ? Extent::max(unknown.right, 1) : unknown.right);
  auto b = ImplicitLocOpBuilder(builder.getLoc(), builder.getContext());
  b.setInsertionPointAfter(preamble);
  if (divides)
    preamble = unknown.kind == Quotient
                   ? arith::DivUIOp::create(b, left, right).getOperation()
                   : arith::RemUIOp::create(b, left, right);
  else
    preamble = unknown.kind == Minimum
                   ? arith::MinSIOp::create(b, left, right).getOperation()
                   : arith::MaxSIOp::create(b, left, right);
  return preamble->getResult(0);
}

Value CodeBuilder::emitExtent(const Extent &extent) {
  if (extent.isFixed())
    return constant(builder.getIndexAttr(extent.fixed()));
  auto key = builder.getAttr<ExtentAttr>(extent);
  if (Value known = extents.lookup(key))
    return known;
  auto append = [&]<typename Op>(Op, Value left, Value right) {
    OpBuilder b(builder.getContext());
    b.setInsertionPointAfter(preamble);
    preamble = Op::create(b, builder.getLoc(), left, right);
    return preamble->getResult(0);
  };
  const auto &[factors, scale] = extent.monomials().front();
  Extent first = Extent::of(*factors.front());
  Value result;
  if (extent == first) {
    result = emit(*factors.front());
  } else if (std::optional<Extent> rest = extent.exactDiv(first)) {
    Value left = emitExtent(first);
    result = append(arith::MulIOp(), left, emitExtent(*rest));
  } else {
    Extent whole = extent.separate(first).first * first;
    Value left = emitExtent(whole);
    result = append(arith::AddIOp(), left, emitExtent(extent - whole));
  }
  return extents[key] = result;
}

/// Targets divide only numbers that are not negative, so a dividend that may be
/// negative is first raised by a multiple of the divisor.
Value CodeBuilder::emit(const Atom &atom) {
  if (!atom.dividend)
    return variables[atom.variable];
  if (atom.kind == Atom::Kind::Clamp) {
    Value position = emit(*atom.dividend);
    return once<arith::MinSIOp>(position, emit(atom.size - 1));
  }
  // A driver may divide ahead of the test that an empty tensor would fail.
  Extent divisor = Extent::max(atom.size, 1);
  Extent low = atom.dividend->range().low;
  if (low.lowest() < 0 && !(low.isFixed() && divisor.isFixed()))
    return divideSigned(atom, emit(divisor));
  int64_t lift = low.lowest() >= 0
                     ? 0
                     : llvm::divideCeilSigned(-low.fixed(), divisor.fixed());
  Value dividend = emit(*atom.dividend + divisor * lift);
  if (atom.kind == Atom::Kind::Remainder)
    return once<arith::RemUIOp>(dividend, emit(divisor));
  Value quotient = once<arith::DivUIOp>(dividend, emit(divisor));
  return lift == 0 ? quotient : once<arith::AddIOp>(quotient, emit(-lift));
}

/// Where no multiple is known to be enough: the quotient of x is -1 less that
/// of -1 - x.
Value CodeBuilder::divideSigned(const Atom &atom, Value divisor) {
  Value x = emit(*atom.dividend);
  Value isNegative =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, x, emit(0));
  auto mirrored = [&](Value y) -> Value {
    return arith::SelectOp::create(builder, isNegative,
                                   once<arith::SubIOp>(emit(-1), y), y);
  };
  Value quotient = mirrored(once<arith::DivUIOp>(mirrored(x), divisor));
  return atom.kind == Atom::Kind::Quotient
             ? quotient
             : once<arith::SubIOp>(x, once<arith::MulIOp>(quotient, divisor));
}

/// Outer variables come first and the constant last, so that the accesses of a
/// tile share all but their last addition.
Value CodeBuilder::emit(const Index &index) {
  Value sum;
  for (const auto &[atom, scale] : index.summands()) {
    Value part = emit(atom);
    if (scale != 1)
      part = once<arith::MulIOp>(part, emitExtent(scale));
    sum = sum ? once<arith::AddIOp>(sum, part) : part;
  }
  if (sum && index.constant() == 0)
    return sum;
  Value offset = emitExtent(index.constant());
  return sum ? once<arith::AddIOp>(sum, offset) : offset;
}

Value CodeBuilder::test(ArrayRef<Bound> bounds) {
  Value all;
  auto require = [&](arith::CmpIPredicate predicate, const Index &index,
                     const Extent &edge) {
    Value holds =
        arith::CmpIOp::create(builder, predicate, emit(index), emit(edge));
    all = all ? arith::AndIOp::create(builder, all, holds) : holds;
  };
  for (const Bound &bound : bounds) {
    Interval range = bound.index.range();
    if (!Extent(0).atMost(range.low))
      require(arith::CmpIPredicate::sge, bound.index, 0);
    if (!range.high.atMost(bound.limit - 1))
      require(arith::CmpIPredicate::slt, bound.index, bound.limit);
  }
  return all;
}

Value CodeBuilder::apply(Operation *model, Values operands) {
  if (auto check = dyn_cast<CheckOp>(model)) {
    raiseFault(int64_t(check.getNumber()), operands[1]);
    return operands[0];
  }
  int64_t width = widest(operands);
  for (Value &operand : operands)
    operand = widen(operand, width);
  return once(model, operands, [&]() -> Value {
    if (isa<math::ExpOp>(model))
      return emitExp(*this, operands[0]);
    if (isa<math::ErfOp>(model))
      return emitErf(*this, operands[0]);
    if (isa<math::TanhOp>(model))
      return emitTanh(*this, operands[0]);
    if (isa<math::ExpM1Op>(model))
      return emitExpM1(*this, operands[0]);
    if (isa<math::AtanOp>(model))
      return emitAtan(*this, operands[0]);
    auto byLanes = [&] {
      return fromLanes(width, [&](int64_t position) {
        return apply(model, {lane(operands[0], position)});
      });
    };
    if (width > 1 && isa<math::SinOp, math::CosOp>(model) &&
        model->getResult(0).getType().isF32())
      return emitWave(*this, operands[0], isa<math::CosOp>(model), byLanes);
    // PoCL 7.1 gets a vector's small angles wrong if it also holds a huge one.
    if (width > 1 && isa<math::SinOp, math::CosOp, math::TanOp>(model))
      return byLanes();
    OperationState state(builder.getLoc(), model->getName(), operands,
                         withWidth(model->getResult(0).getType(), width),
                         model->getAttrDictionary().getValue());
    return builder.create(state)->getResult(0);
  });
}

Value CodeBuilder::multiplyAdd(Value left, Value right, Value addend) {
  int64_t width = widest({left, right, addend});
  Values wide{widen(left, width), widen(right, width), widen(addend, width)};
  if (getElementTypeOrSelf(addend).isInteger())
    return arith::AddIOp::create(builder, wide[2],
                                 DotOp::create(builder, wide[0], wide[1]));
  return math::FmaOp::create(builder, wide[0], wide[1], wide[2]);
}

Value CodeBuilder::widen(Value value, int64_t width) {
  if (width == 1 || widthOf(value) > 1)
    return value;
  Type type = withWidth(value.getType(), width);
  return once(type.getAsOpaquePointer(), value, [&] {
    return vector::BroadcastOp::create(builder, type, value);
  });
}

Value CodeBuilder::lane(Value value, int64_t position) {
  if (widthOf(value) == 1)
    return value;
  return builder.createOrFold<vector::ExtractOp>(value, position);
}

Value CodeBuilder::acrossLanes(Value vector,
                               function_ref<Value(Value, Value)> combine) {
  for (int64_t width = widthOf(vector) / 2; width > 0; width /= 2) {
    auto half = [&](int64_t first) {
      return fromLanes(width,
                       [&](int64_t at) { return lane(vector, first + at); });
    };
    Value low = half(0);
    vector = combine(low, half(width));
  }
  return vector;
}

Value CodeBuilder::fromLanes(int64_t width,
                             function_ref<Value(int64_t)> valueAt) {
  Values scalars = llvm::map_to_vector(llvm::seq(width), valueAt);
  if (llvm::all_equal(scalars))
    return scalars.front();
  return vector::FromElementsOp::create(
      builder, withWidth(scalars.front().getType(), width), scalars);
}

Value CodeBuilder::allocate(Type element, int64_t count) {
  auto entry = OpBuilder::atBlockBegin(&function.front());
  return memref::AllocaOp::create(
      entry, builder.getLoc(), MemRefType::get(count, element),
      entry.getI64IntegerAttr(16 * storageBytes(element)));
}

Value CodeBuilder::allocateShared(Type element, int64_t count) {
  auto entry = OpBuilder::atBlockBegin(&function.front());
  auto space =
      entry.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  return memref::AllocOp::create(
      entry, builder.getLoc(),
      MemRefType::get(count, element, AffineMap(), space),
      entry.getI64IntegerAttr(16 * storageBytes(element)));
}

void CodeBuilder::barrier() { gpu::BarrierOp::create(builder); }

/// Only inputs are never written after they are read.
Value CodeBuilder::load(Value buffer, const Index &index) {
  if (!isa<BlockArgument>(buffer) || buffer == function.getArguments().back())
    return emitLoad(buffer, index);
  return loads.findOrMake({buffer.getAsOpaquePointer(), index},
                          [&] { return emitLoad(buffer, index); });
}

Value CodeBuilder::emitLoad(Value buffer, const Index &index) {
  int64_t width = laneCount(index);
  if (width == 1)
    return memref::LoadOp::create(builder, buffer, emit(index));
  if (index.stride(laneVariable) != 1)
    return fromLanes(width, [&](int64_t position) {
      return load(buffer, index.substitute(laneVariable, position));
    });
  return vector::LoadOp::create(
      builder, VectorType::get(width, getElementTypeOrSelf(buffer)), buffer,
      emit(index.substitute(laneVariable, 0)),
      /*nontemporal=*/false, alignment(buffer, index));
}

void CodeBuilder::store(Value buffer, const Index &index, Value value) {
  int64_t width = laneCount(index);
  if (width == 1) {
    memref::StoreOp::create(builder, value, buffer, emit(index));
  } else if (index.stride(laneVariable) == 1) {
    Value position = emit(index.substitute(laneVariable, 0));
    vector::StoreOp::create(builder, widen(value, width), buffer, position,
                            /*nontemporal=*/false, alignment(buffer, index));
  } else {
    for (int64_t position : llvm::seq(width))
      store(buffer, index.substitute(laneVariable, position),
            lane(value, position));
  }
}

void CodeBuilder::raiseFault(int64_t number, Value condition) {
  if (widthOf(condition) > 1)
    condition = vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                            condition);
  when(condition, [&] {
    store(*llvm::find_if(function.getArguments(), holdsFaultWords), number,
          constant(builder.getI32IntegerAttr(1)));
  });
}

void CodeBuilder::prefetch(Value buffer, const Index &index) {
  memref::PrefetchOp::create(builder, buffer, emit(index), /*isWrite=*/false,
                             /*localityHint=*/2, /*isDataCache=*/true);
}

void CodeBuilder::fill(Block *block, function_ref<Values()> body) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(block);
  std::array sizes{terms.size(), operations.size(), loads.size()};
  scf::YieldOp::create(builder, body());
  terms.truncate(sizes[0]);
  operations.truncate(sizes[1]);
  loads.truncate(sizes[2]);
}

Values CodeBuilder::loop(Value begin, Value end, const Values &carried,
                         function_ref<Values(Value, const Values &)> body,
                         const Extent &mostTrips) {
  auto op = scf::ForOp::create(builder, begin, end, emit(1), carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  if (mostTrips != 0)
    op->setAttr(tripsAttrName, builder.getAttr<ExtentAttr>(mostTrips));
  fill(op.getBody(), [&] {
    return body(op.getInductionVar(), Values(op.getRegionIterArgs()));
  });
  return op.getResults();
}

Values CodeBuilder::inParts(
    const Extent &total, int64_t size, Values carried,
    function_ref<Values(const Index &, const Extent &, const Values &)> body) {
  Extent trips = total.floorDiv(size);
  if (trips == 1)
    carried = body(0, size, carried);
  else if (!trips.atMost(0))
    carried = loop(
        emit(0), emit(trips), carried,
        [&](Value trip, const Values &values) {
          return body(bind(trip, trips) * size, size, values);
        },
        trips.isFixed() ? 0 : trips);
  Extent rest = total.mod(size);
  return rest == 0 ? carried : body(trips * size, rest, carried);
}

Values CodeBuilder::inChunks(
    const Extent &total, int64_t size, Values carried,
    function_ref<Values(const Index &, int64_t, const Values &)> body) {
  return inParts(
      total, size, std::move(carried),
      [&](const Index &first, const Extent &count, const Values &values) {
        if (count.isFixed())
          return body(first, count.fixed(), values);
        return inChunks(count, 1, values,
                        [&](const Index &step, int64_t, const Values &now) {
                          return body(first + step, 1, now);
                        });
      });
}

void CodeBuilder::forEach(const Extent &count,
                          function_ref<void(const Index &)> body) {
  inChunks(count, 1, {}, [&](const Index &step, int64_t, const Values &) {
    body(step);
    return Values();
  });
}

void CodeBuilder::when(ArrayRef<Bound> bounds, function_ref<void()> body) {
  either(bounds, body, [] {});
}

void CodeBuilder::either(ArrayRef<Bound> bounds, function_ref<void()> taken,
                         function_ref<void()> skipped) {
  branch(
      bounds, [&] { return taken(), Values(); },
      [&] { return skipped(), Values(); });
}

void CodeBuilder::when(Value condition, function_ref<void()> body) {
  auto taken = [&] {
    body();
    return Values();
  };
  branch(condition, taken, nullptr);
}

Values CodeBuilder::branch(ArrayRef<Bound> bounds, function_ref<Values()> taken,
                           function_ref<Values()> skipped) {
  SmallVector<Bound> open;
  for (const Bound &bound : bounds) {
    if (bound.decide() == false)
      return skipped();
    if (!bound.decide().has_value())
      open.push_back(bound);
  }
  return open.empty() ? taken() : branch(test(open), taken, skipped);
}

Values CodeBuilder::branch(Value condition, function_ref<Values()> taken,
                           function_ref<Values()> skipped) {
  // The results' types are known only once a side has been built.
  std::array<Region, 2> sides;
  fill(&sides[0].emplaceBlock(), taken);
  TypeRange types = sides[0].front().back().getOperandTypes();
  if (skipped)
    fill(&sides[1].emplaceBlock(), skipped);
  if (types.empty() && skipped && llvm::hasSingleElement(sides[1].front()))
    sides[1].front().erase();
  auto op = scf::IfOp::create(builder, types, condition, /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  op.getThenRegion().takeBody(sides[0]);
  op.getElseRegion().takeBody(sides[1]);
  return op.getResults();
}

} // namespace mlir::tw
