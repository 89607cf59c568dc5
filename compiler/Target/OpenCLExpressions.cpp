// Tables from arith, math and vector operations to OpenCL C expressions.

#include "compiler/Target/OpenCLExpressions.h"

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mlir::tw::opencl {
namespace {

using Text = std::string;

bool isBool(Type type) { return getElementTypeOrSelf(type).isInteger(1); }
bool isIndex(Type type) { return getElementTypeOrSelf(type).isIndex(); }
bool isVector(Type type) { return isa<VectorType>(type); }

unsigned bitsOf(Type type) {
  return isIndex(type) || isBool(type)
             ? 32
             : getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

/// The signed integers of the size and the width of `type`.
Text signedName(Type type) {
  unsigned bits = bitsOf(type);
  Text scalar = bits == 8    ? "char"
                : bits == 16 ? "short"
                : bits == 32 ? "int"
                             : "long";
  return scalar + widthSuffix(type);
}

Text call(const Text &function, const Text &argument) {
  return function + "(" + argument + ")";
}

/// The same bits as another integer type. Scalars are promoted in arithmetic,
/// so they take a cast.
Text reinterpret(const Text &name, const Text &value, Type type) {
  return isVector(type) ? call("as_" + name, value)
                        : "(" + name + ")(" + value + ")";
}

Text asSigned(const Text &value, Type type) {
  if (isBool(type) && !isVector(type))
    return "(-(int)" + value + ")";
  return isIndex(type) || isBool(type)
             ? value
             : reinterpret(signedName(type), value, type);
}

Text asUnsigned(const Text &value, Type type) { return toStored(value, type); }

/// A comparison of operands of type `compared` as a boolean.
Text asBool(const Text &comparison, Type compared) {
  if (!isVector(compared) || (bitsOf(compared) == 32 && !isBool(compared)))
    return comparison;
  return call("convert_int" + widthSuffix(compared), comparison);
}

Text literal(FloatAttr number) {
  Type type = number.getType();
  if (type.getIntOrFloatBitWidth() == 16)
    return fmt::format("(ushort){:#x}",
                       number.getValue().bitcastToAPInt().getZExtValue());
  double value = number.getValueAsDouble();
  if (!std::isfinite(value))
    return Text(type.isF64() ? "(double)" : "") + (std::isnan(value) ? "NAN"
                                                   : value > 0 ? "INFINITY"
                                                               : "-INFINITY");
  Text digits =
      type.isF32() ? fmt::format("{}", float(value)) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == Text::npos)
    digits += ".0";
  return type.isF32() ? digits + "f" : digits;
}

Text literal(IntegerAttr number) {
  Type type = number.getType();
  if (type.isIndex())
    return std::to_string(number.getInt());
  uint64_t value = number.getValue().getZExtValue();
  if (isBool(type))
    return value ? "true" : "false";
  if (bitsOf(type) < 32)
    return fmt::format("({}){}", typeName(type), value);
  return fmt::format("{}{}", value, bitsOf(type) == 64 ? "ul" : "u");
}

/// Patterns over the operands {0}, {1} and {2}. The sum of a product lets the
/// driver fuse it where that is fast.
StringRef floatPattern(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Case("addf", "{0} + {1}")
      .Case("subf", "{0} - {1}")
      .Case("mulf", "{0} * {1}")
      .Case("divf", "{0} / {1}")
      .Case("negf", "-{0}")
      .Case("fma", "{0} * {1} + {2}")
      .Case("maximumf", "{0} != {0} ? {0} : {0} > {1} ? {0} : {1}")
      .Case("minimumf", "{0} != {0} ? {0} : {0} < {1} ? {0} : {1}")
      .Case("maxnumf", "fmax({0}, {1})")
      .Case("minnumf", "fmin({0}, {1})")
      .Case("remf", "fmod({0}, {1})")
      .Case("powf", "pow({0}, {1})")
      .Case("absf", "fabs({0})")
      .Case("roundeven", "rint({0})")
      .Cases({"atan2", "copysign"}, "{3}({0}, {1})")
      .Cases({"acos",  "acosh", "asin", "asinh", "atan",  "atanh", "cbrt",
              "ceil",  "cos",   "cosh", "erf",   "erfc",  "exp",   "exp2",
              "expm1", "floor", "log",  "log10", "log1p", "log2",  "round",
              "rsqrt", "sin",   "sinh", "sqrt",  "tan",   "tanh",  "trunc"},
             "{3}({0})")
      .Default("");
}

StringRef integerPattern(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Case("addi", "{0} + {1}")
      .Case("subi", "{0} - {1}")
      .Case("muli", "{0} * {1}")
      .Cases({"divui", "divsi"}, "{0} / {1}")
      .Cases({"remui", "remsi"}, "{0} % {1}")
      .Case("andi", "{0} & {1}")
      .Case("ori", "{0} | {1}")
      .Case("xori", "{0} ^ {1}")
      .Case("shli", "{0} << {1}")
      .Cases({"shrui", "shrsi"}, "{0} >> {1}")
      .Cases({"maxui", "maxsi"}, "max({0}, {1})")
      .Cases({"minui", "minsi"}, "min({0}, {1})")
      .Default("");
}

StringRef boolPattern(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Cases({"andi", "muli", "minui"}, "{0} & {1}")
      .Cases({"ori", "maxui"}, "{0} | {1}")
      .Cases({"xori", "addi", "subi"}, "{0} ^ {1}")
      .Default("");
}

Text arithmetic(Operation *op, ArrayRef<Text> operands) {
  StringRef name = op->getName().stripDialect();
  Type type = op->getResult(0).getType();
  std::array<Text, 3> x;
  llvm::copy(operands.take_front(x.size()), x.begin());
  auto fill = [&](StringRef pattern) {
    return fmt::format(fmt::runtime(pattern.str()), x[0], x[1], x[2],
                       name.str());
  };
  if (isHalfArithmetic(op)) {
    for (Text &operand : x)
      operand = call("as_half" + widthSuffix(type), operand);
    return call("as_" + typeName(type), fill(floatPattern(name)));
  }
  if (isa<FloatType>(getElementTypeOrSelf(type)))
    return bitsOf(type) == 16 ? "" : fill(floatPattern(name));
  if (isBool(type))
    return fill(boolPattern(name));
  bool isSigned = name.ends_with("si") && !isIndex(type);
  if (isSigned)
    x = {asSigned(x[0], type), asSigned(x[1], type)};
  else if (name == "muli" && bitsOf(type) < 32 && !isVector(type))
    x[0] = "(uint)" + x[0];
  Text text = fill(integerPattern(name));
  if (text.empty() || (!isSigned && bitsOf(type) >= 32))
    return text;
  return reinterpret(typeName(type), text, type);
}

Text compare(arith::CmpFOp op, const Text &a, const Text &b) {
  StringRef pattern = StringSwitch<StringRef>(stringifyEnum(op.getPredicate()))
                          .Case("oeq", "{0} == {1}")
                          .Case("ogt", "{0} > {1}")
                          .Case("oge", "{0} >= {1}")
                          .Case("olt", "{0} < {1}")
                          .Case("ole", "{0} <= {1}")
                          .Case("one", "({0} < {1}) | ({0} > {1})")
                          .Case("ord", "({0} == {0}) & ({1} == {1})")
                          .Case("ueq", "!(({0} < {1}) | ({0} > {1}))")
                          .Case("ugt", "!({0} <= {1})")
                          .Case("uge", "!({0} < {1})")
                          .Case("ult", "!({0} >= {1})")
                          .Case("ule", "!({0} > {1})")
                          .Case("une", "{0} != {1}")
                          .Case("uno", "({0} != {0}) | ({1} != {1})")
                          .Default("");
  return pattern.empty()
             ? ""
             : asBool(fmt::format(fmt::runtime(pattern.str()), a, b),
                      op.getLhs().getType());
}

Text compare(arith::CmpIOp op, const Text &a, const Text &b) {
  StringRef predicate = stringifyEnum(op.getPredicate());
  Type type = op.getLhs().getType();
  auto view = predicate.starts_with("s") ? asSigned : asUnsigned;
  const char *symbol = StringSwitch<const char *>(predicate.take_back(2))
                           .Case("eq", " == ")
                           .Case("ne", " != ")
                           .Case("lt", " < ")
                           .Case("le", " <= ")
                           .Case("gt", " > ")
                           .Default(" >= ");
  return asBool(view(a, type) + symbol + view(b, type), type);
}

Text select(Type type, ArrayRef<Text> x) {
  Text condition = x[0];
  if (isVector(type) && bitsOf(type) != 32)
    condition = call("convert_" + signedName(type), condition);
  return condition + " ? " + x[1] + " : " + x[2];
}

/// A bf16 is the top half of an f32, rounded to even. An f16 is converted by a
/// statement instead.
Text convertShortFloat(const Text &x, Type from, Type to) {
  Text n = widthSuffix(to);
  if (getElementTypeOrSelf(from).isBF16() && getElementTypeOrSelf(to).isF32())
    return fmt::format("as_float{1}(convert_uint{1}({0}) << 16)", x, n);
  if (getElementTypeOrSelf(to).isBF16() && getElementTypeOrSelf(from).isF32())
    return fmt::format(
        "convert_ushort{1}({0} != {0} ? (uint{1})(0x7fc0u) : "
        "(as_uint{1}({0}) + 0x7fffu + (as_uint{1}({0}) >> 16 & 1u)) >> 16)",
        x, n);
  return "";
}

Text convert(Operation *op, const Text &x) {
  Type from = op->getOperand(0).getType();
  Type to = op->getResult(0).getType();
  auto isShortFloat = [](Type type) {
    return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
  };
  if (isa<arith::BitcastOp>(op))
    return call("as_" + typeName(to), x);
  if (isShortFloat(from) || isShortFloat(to))
    return convertShortFloat(x, from, to);
  if (isa<arith::FPToSIOp>(op))
    return reinterpret(typeName(to), call("convert_" + signedName(to), x), to);
  if (isBool(to))
    return isa<arith::TruncIOp>(op)
               ? asBool(fmt::format("({0} & ({1})(1)) != ({1})(0)", x,
                                    typeName(from)),
                        from)
               : "";
  bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp, arith::IndexCastOp>(op);
  return call("convert_" + typeName(to),
              isSigned ? asSigned(x, from) : asUnsigned(x, from));
}

Text vectorOf(Type type, ArrayRef<Text> lanes) {
  return fmt::format("({})({}{})", typeName(type), isBool(type) ? "-(int)" : "",
                     fmt::join(lanes, isBool(type) ? ", -(int)" : ", "));
}

} // namespace

bool isHalfArithmetic(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::MaximumFOp,
             arith::MinimumFOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isF16();
}

Text widthSuffix(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? std::to_string(vector.getNumElements()) : "";
}

Text typeName(Type type) {
  if (auto matrix = dyn_cast<gpu::MMAMatrixType>(type))
    return matrix.getElementType().isF32() ? "float8" : "uint8";
  Type element = getElementTypeOrSelf(type);
  if (element.isF32() || element.isF64())
    return (element.isF32() ? "float" : "double") + widthSuffix(type);
  if (isBool(type) && !isVector(type))
    return "bool";
  return (isBool(type) || isIndex(type) ? "" : "u") + signedName(type);
}

Text storedTypeName(Type type) {
  return isBool(type) ? "uchar" + widthSuffix(type) : typeName(type);
}

Text fromStored(const Text &stored, Type type) {
  if (!isBool(type))
    return stored;
  return asBool(fmt::format("{} != ({})(0)", stored, storedTypeName(type)),
                type);
}

Text toStored(const Text &value, Type type) {
  if (!isBool(type))
    return value;
  return isVector(type) ? call("convert_" + storedTypeName(type), "-" + value)
                        : "(uchar)" + value;
}

Text expression(Operation *op, ArrayRef<Text> x) {
  Type type = op->getResult(0).getType();
  return TypeSwitch<Operation *, Text>(op)
      .Case([](arith::ConstantOp constant) {
        return TypeSwitch<Attribute, Text>(constant.getValue())
            .Case<FloatAttr, IntegerAttr>(
                [](auto number) { return literal(number); })
            .Default(Text());
      })
      .Case([](gpu::GlobalIdOp id) {
        return fmt::format("(int)get_global_id({})", int(id.getDimension()));
      })
      // The runtime may cut a launch into parts, each with an offset.
      .Case([&](gpu::BlockIdOp) {
        return fmt::format(
            "(int)(get_group_id(0) + get_global_offset(0) / {})",
            op->getParentOfType<gpu::GPUFuncOp>().getKnownBlockSize()->front());
      })
      .Case([](gpu::ThreadIdOp) { return "(int)get_local_id(0)"; })
      .Case([](gpu::LaneIdOp) { return "(int)get_sub_group_local_id()"; })
      .Case([](gpu::NumSubgroupsOp) { return "(int)get_num_sub_groups()"; })
      // NVIDIA has no subgroup functions, and numbers its warps in order.
      .Case([&](gpu::SubgroupIdOp) {
        auto size =
            op->getParentOfType<gpu::GPUFuncOp>()->getAttrOfType<IntegerAttr>(
                subgroupSizeAttrName);
        return size ? fmt::format("(int)get_local_id(0) / {}", size.getInt())
                    : "(int)get_sub_group_id()";
      })
      .Case([&](gpu::SubgroupReduceOp) {
        return call("sub_group_reduce_add", x[0]);
      })
      .Case([&](gpu::SubgroupMmaConstantMatrixOp) {
        return call("(float8)", x[0]);
      })
      .Case<arith::CmpFOp, arith::CmpIOp>(
          [&](auto comparison) { return compare(comparison, x[0], x[1]); })
      .Case([&](arith::SelectOp) { return select(type, x); })
      .Case<vector::BroadcastOp, vector::FromElementsOp>(
          [&](auto) { return vectorOf(type, x); })
      .Case([&](vector::ReductionOp) { return call("any", x[0]); })
      .Case([&](vector::ExtractOp extract) {
        return fmt::format("{}.s{:x}{}", x[0], extract.getStaticPosition()[0],
                           isBool(type) ? " != 0" : "");
      })
      .Case([&](CastOpInterface) { return convert(op, x[0]); })
      .Default([&](Operation *) { return arithmetic(op, x); });
}

} // namespace mlir::tw::opencl
