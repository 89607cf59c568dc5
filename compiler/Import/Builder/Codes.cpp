// Decoding looks a float up in a table. Encoding rounds the bits of an f32.

#include "compiler/Import/Builder/Codes.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

using enum ElementType;

constexpr int f32FractionBits = 23;
constexpr int f32Bias = 127;

struct SmallFloat {
  int sign;
  int fractionBits;
  int bias;
  /// These are codes. A NaN's that has the sign bit leaves no negative zero.
  int largest;
  int notANumber;
  /// What a number past the range becomes, unless it saturates.
  int overflow;

  double valueOf(int code) const {
    int size = code & (sign - 1);
    if (code == sign && notANumber == sign)
      return NAN;
    int exponent = size >> fractionBits;
    int fraction = size & ((1 << fractionBits) - 1);
    double value =
        size > largest
            ? (size == overflow && overflow != notANumber ? infinity : NAN)
            : std::ldexp(fraction + (exponent > 0 ? 1 << fractionBits : 0),
                         std::max(exponent, 1) - bias - fractionBits);
    return (code & sign) != 0 ? -value : value;
  }
};

SmallFloat formatOf(ElementType type) {
  switch (type) {
  case F8E4M3FN:
    return {0x80, 3, 7, 0x7E, 0x7F, 0x7F};
  case F8E4M3FNUZ:
    return {0x80, 3, 8, 0x7F, 0x80, 0x80};
  case F8E5M2:
    return {0x80, 2, 15, 0x7B, 0x7E, 0x7C};
  case F8E5M2FNUZ:
    return {0x80, 2, 16, 0x7F, 0x80, 0x80};
  default:
    // It has no NaN, which becomes zero.
    return {0x08, 1, 1, 0x07, 0x00, 0x07};
  }
}

Tensor shiftedRight(const Tensor &x, int bits) {
  return x >> x.graph().scalar(U32, bits);
}

Tensor encodeFloat(const Tensor &x, const SmallFloat &format, bool saturates) {
  int dropped = f32FractionBits - format.fractionBits;
  Tensor size = abs(x);
  Tensor bits = bitcast(size, U32);
  Tensor normal = shiftedRight(bits + ((1 << (dropped - 1)) - 1) +
                                   (shiftedRight(bits, dropped) & 1),
                               dropped) -
                  ((f32Bias - format.bias) << format.fractionBits);
  double leastNormal = std::ldexp(1, 1 - format.bias);
  Tensor isSmall = less(size, leastNormal);
  Tensor small =
      convert(roundToEven(where(isSmall, size, 0) *
                          std::ldexp(1 / leastNormal, format.fractionBits)),
              U32);
  Tensor code = where(isSmall, small, normal);
  code = where(less(format.largest, code),
               saturates ? format.largest : format.overflow, code);
  code = where(equal(x, x), code, format.notANumber);
  Tensor hasSign = less(bitcast(x, I32), 0);
  if (format.notANumber == format.sign)
    hasSign = hasSign & notEqual(code, 0);
  return where(hasSign, code | format.sign, code);
}

/// A code is an f32's exponent, and 255 a NaN.
Tensor encodePower(const Tensor &x, bool saturates, Rounding rounding) {
  constexpr int one = 1 << f32FractionBits;
  Tensor code = shiftedRight(bitcast(abs(x), U32) +
                                 (rounding == Rounding::Up        ? one - 1
                                  : rounding == Rounding::Nearest ? one / 2
                                                                  : 0),
                             f32FractionBits);
  return where(equal(x, x), minimum(code, saturates ? 254 : 255), 255);
}

} // namespace

int codeBits(ElementType type) {
  if (type == I2 || type == U2)
    return 2;
  return type == I4 || type == U4 || type == F4E2M1 ? 4 : 8;
}

bool isCodedFloat(ElementType type) {
  return isCoded(type) && !llvm::is_contained({I2, U2, I4, U4}, type);
}

std::pair<int64_t, int64_t> rangeOfCodes(ElementType type) {
  int64_t count = int64_t(1) << codeBits(type);
  int64_t lowest = type == I2 || type == I4 ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

Tensor decode(const Tensor &x) {
  ElementType type = x.type();
  if (!isCoded(type))
    return x;
  int count = 1 << codeBits(type);
  Tensor codes = promote(Tensor(x.graph(), x.value(), U8), I32) & (count - 1);
  if (!isCodedFloat(type)) {
    int64_t lowest = rangeOfCodes(type).first;
    return lowest == 0 ? codes : (codes ^ -lowest) + lowest;
  }
  SmallVector<double> table;
  for (int code : llvm::seq(count))
    table.push_back(type != F8E8M0 ? formatOf(type).valueOf(code)
                    : code < 255   ? std::ldexp(1, code - f32Bias)
                                   : NAN);
  return gather(x.graph().reals({count}, table, F32), codes, 0);
}

Tensor encode(const Tensor &x, ElementType type, bool saturates,
              Rounding rounding) {
  Tensor plain = decode(x);
  Tensor codes =
      !isCodedFloat(type) ? cast(plain, I32) & ((1 << codeBits(type)) - 1)
      : type == F8E8M0
          ? encodePower(promote(plain, F32), saturates, rounding)
          : encodeFloat(promote(plain, F32), formatOf(type), saturates);
  return {x.graph(), promote(codes, U8).value(), type};
}

} // namespace mlir::tw
