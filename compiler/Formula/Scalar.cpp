// A table from arith and math operations to host arithmetic.

#include "compiler/Formula/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

namespace mlir::tw {
namespace {

using llvm::APFloat;

template <typename T>
T loadRaw(const char *array, int64_t position) {
  T value;
  std::memcpy(&value, array + position * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void storeRaw(char *array, int64_t position, T value) {
  std::memcpy(array + position * sizeof(T), &value, sizeof(T));
}

template <typename T>
void useNative(ScalarCodec &codec) {
  codec.load = [](const char *array, int64_t position) {
    if constexpr (std::is_floating_point_v<T>)
      return Scalar{.real = loadRaw<T>(array, position)};
    else
      return Scalar{.integer = loadRaw<T>(array, position)};
  };
  codec.store = [](char *array, int64_t position, Scalar value) {
    storeRaw(array, position,
             std::is_floating_point_v<T> ? T(value.real) : T(value.integer));
  };
}

template <const llvm::fltSemantics &Semantics()>
void useShortFloat(ScalarCodec &codec) {
  codec.load = [](const char *array, int64_t position) {
    APFloat value(Semantics(), APInt(16, loadRaw<uint16_t>(array, position)));
    return Scalar{.real = value.convertToDouble()};
  };
  codec.store = [](char *array, int64_t position, Scalar scalar) {
    APFloat value(scalar.real);
    bool inexact = false;
    value.convert(Semantics(), APFloat::rmNearestTiesToEven, &inexact);
    storeRaw<uint16_t>(array, position, value.bitcastToAPInt().getZExtValue());
  };
}

unsigned bitsOf(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

using RealFunction = double (*)(double, double);

RealFunction realFunction(StringRef name) {
  using R = double;
  return StringSwitch<RealFunction>(name)
      .Case("arith.addf", [](R a, R b) { return a + b; })
      .Case("arith.subf", [](R a, R b) { return a - b; })
      .Case("arith.mulf", [](R a, R b) { return a * b; })
      .Case("arith.divf", [](R a, R b) { return a / b; })
      .Case("arith.remf", [](R a, R b) { return std::fmod(a, b); })
      .Case("arith.negf", [](R a, R) { return -a; })
      .Case("arith.extf", [](R a, R) { return a; })
      .Case("arith.truncf", [](R a, R) { return a; })
      .Case("arith.maximumf",
            [](R a, R b) { return a > b || std::isnan(a) ? a : b; })
      .Case("arith.minimumf",
            [](R a, R b) { return a < b || std::isnan(a) ? a : b; })
      .Case("math.absf", [](R a, R) { return std::abs(a); })
      .Case("math.acos", [](R a, R) { return std::acos(a); })
      .Case("math.acosh", [](R a, R) { return std::acosh(a); })
      .Case("math.asin", [](R a, R) { return std::asin(a); })
      .Case("math.asinh", [](R a, R) { return std::asinh(a); })
      .Case("math.atan", [](R a, R) { return std::atan(a); })
      .Case("math.atanh", [](R a, R) { return std::atanh(a); })
      .Case("math.ceil", [](R a, R) { return std::ceil(a); })
      .Case("math.cos", [](R a, R) { return std::cos(a); })
      .Case("math.cosh", [](R a, R) { return std::cosh(a); })
      .Case("math.erf", [](R a, R) { return std::erf(a); })
      .Case("math.exp", [](R a, R) { return std::exp(a); })
      .Case("math.expm1", [](R a, R) { return std::expm1(a); })
      .Case("math.floor", [](R a, R) { return std::floor(a); })
      .Case("math.log", [](R a, R) { return std::log(a); })
      .Case("math.log1p", [](R a, R) { return std::log1p(a); })
      .Case("math.powf", [](R a, R b) { return std::pow(a, b); })
      .Case("math.roundeven", [](R a, R) { return std::nearbyint(a); })
      .Case("math.sin", [](R a, R) { return std::sin(a); })
      .Case("math.sinh", [](R a, R) { return std::sinh(a); })
      .Case("math.sqrt", [](R a, R) { return std::sqrt(a); })
      .Case("math.tan", [](R a, R) { return std::tan(a); })
      .Case("math.tanh", [](R a, R) { return std::tanh(a); })
      .Default(nullptr);
}

using IntegerFunction = APInt (*)(const APInt &, const APInt &);

APInt dotOf(const APInt &left, const APInt &right) {
  int64_t sum = 0;
  for (int shift : {0, 8, 16, 24})
    sum += int64_t(uint8_t(left.getZExtValue() >> shift)) *
           int8_t(right.getZExtValue() >> shift);
  return {32, uint64_t(sum), /*isSigned=*/true};
}

/// Division by zero, whose result is undefined, gives the dividend.
IntegerFunction integerFunction(StringRef name) {
  using I = const APInt &;
  return StringSwitch<IntegerFunction>(name)
      .Case("arith.addi", [](I a, I b) { return a + b; })
      .Case("arith.subi", [](I a, I b) { return a - b; })
      .Case("arith.muli", [](I a, I b) { return a * b; })
      .Case("arith.divsi", [](I a, I b) { return !b ? a : a.sdiv(b); })
      .Case("arith.divui", [](I a, I b) { return !b ? a : a.udiv(b); })
      .Case("arith.remsi", [](I a, I b) { return !b ? a : a.srem(b); })
      .Case("arith.remui", [](I a, I b) { return !b ? a : a.urem(b); })
      .Case("arith.andi", [](I a, I b) { return a & b; })
      .Case("arith.ori", [](I a, I b) { return a | b; })
      .Case("arith.xori", [](I a, I b) { return a ^ b; })
      .Case("arith.shli", [](I a, I b) { return a.shl(b); })
      .Case("arith.shrui", [](I a, I b) { return a.lshr(b); })
      .Case("arith.shrsi", [](I a, I b) { return a.ashr(b); })
      .Case("arith.maxsi", [](I a, I b) { return a.sgt(b) ? a : b; })
      .Case("arith.minsi", [](I a, I b) { return a.slt(b) ? a : b; })
      .Case("arith.maxui", [](I a, I b) { return a.ugt(b) ? a : b; })
      .Case("arith.minui", [](I a, I b) { return a.ult(b) ? a : b; })
      .Case("tw.dot", dotOf)
      .Case("arith.extui", [](I a, I) { return a.zext(64); })
      .Cases({"arith.extsi", "arith.trunci", "arith.index_cast"},
             [](I a, I) { return a; })
      .Default(nullptr);
}

Scalar truth(bool value) { return {.integer = value ? -1 : 0}; }

/// Like hostFunction, but the result may lie outside its type.
ScalarFunction unroundedFunction(Operation *op) {
  using S = Scalar;
  StringRef name = op->getName().getStringRef();
  unsigned bits = bitsOf(op->getOperand(0).getType());
  auto widen = [bits](S a) { return APInt(bits, a.integer, true, true); };
  if (RealFunction f = realFunction(name))
    return [f](S a, S b, S) { return S{.real = f(a.real, b.real)}; };
  if (IntegerFunction f = integerFunction(name))
    return [=](S a, S b, S) {
      return S{.integer = f(widen(a), widen(b)).getSExtValue()};
    };
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return [predicate = compare.getPredicate()](S a, S b, S) {
      return truth(arith::applyCmpPredicate(predicate, APFloat(a.real),
                                            APFloat(b.real)));
    };
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return [=, predicate = compare.getPredicate()](S a, S b, S) {
      return truth(arith::applyCmpPredicate(predicate, widen(a), widen(b)));
    };
  if (isa<arith::SelectOp>(op))
    return [](S a, S b, S c) { return a.integer ? b : c; };
  if (isa<arith::BitcastOp>(op))
    return [from = ScalarCodec(op->getOperand(0).getType()),
            to = ScalarCodec(op->getResult(0).getType())](S a, S, S) {
      std::array<char, sizeof(Scalar)> stored{};
      from.store(stored.data(), 0, a);
      return to.load(stored.data(), 0);
    };
  if (isa<arith::SIToFPOp>(op))
    return [](S a, S, S) { return S{.real = double(a.integer)}; };
  if (isa<arith::UIToFPOp>(op))
    return
        [=](S a, S, S) { return S{.real = double(widen(a).getZExtValue())}; };
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return [](S a, S, S) {
      return S{
          .integer =
              llvm::APIntOps::RoundDoubleToAPInt(a.real, 64).getSExtValue()};
    };
  return nullptr;
}

} // namespace

ScalarFunction hostFunction(Operation *op) {
  ScalarFunction exact = unroundedFunction(op);
  if (!exact)
    return nullptr;
  return [exact, codec = ScalarCodec(op->getResult(0).getType())](
             Scalar a, Scalar b, Scalar c) {
    std::array<char, sizeof(Scalar)> stored;
    codec.store(stored.data(), 0, exact(a, b, c));
    return codec.load(stored.data(), 0);
  };
}

size_t storageBytes(Type type) { return llvm::divideCeil(bitsOf(type), 8); }

Scalar scalarOf(TypedAttr attribute) {
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return {.real = real.getValueAsDouble()};
  return {.integer = cast<IntegerAttr>(attribute).getValue().getSExtValue()};
}

ScalarCodec::ScalarCodec(Type type) {
  if (type.isF32())
    useNative<float>(*this);
  else if (type.isF64())
    useNative<double>(*this);
  else if (type.isF16())
    useShortFloat<APFloat::IEEEhalf>(*this);
  else if (type.isBF16())
    useShortFloat<APFloat::BFloat>(*this);
  else if (type.isInteger(8))
    useNative<int8_t>(*this);
  else if (type.isInteger(16))
    useNative<int16_t>(*this);
  else if (type.isInteger(32))
    useNative<int32_t>(*this);
  else
    useNative<int64_t>(*this);
  if (type.isInteger(1)) {
    load = [](const char *array, int64_t at) { return truth(array[at] != 0); };
    store = [](char *array, int64_t at, Scalar value) {
      array[at] = char(value.integer & 1);
    };
  }
}

} // namespace mlir::tw
