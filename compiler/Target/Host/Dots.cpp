// Dot products of bytes, by each processor's own instructions. Those that add
// pairs of products in 16 bits saturate, so they serve only for small bytes.

#include "compiler/Kernel/Lowering.h"
#include "compiler/Target/Host/Stages.h"
#include "compiler/Target/Number.h"
#include "runtime/Package/Features.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <fmt/format.h>

namespace mlir::tw::host {
namespace {

namespace feature = tilewright::feature;

/// Whether no byte of `words` can be over 127.
bool areSmall(Value words) {
  if (auto spread = words.getDefiningOp<vector::BroadcastOp>())
    return areSmall(spread.getSource());
  if (auto masked = words.getDefiningOp<arith::AndIOp>())
    return llvm::any_of(masked->getOperands(), areSmall);
  APInt bits;
  return matchPattern(words, m_ConstantInt(&bits)) &&
         (bits.getZExtValue() & 0x80808080) == 0;
}

class DotLowering {
public:
  DotLowering(DotOp op, ArrayRef<std::string> sets)
      : b(op.getLoc(), op), sets(sets), lanes(widthOf(op)),
        left(op.getUnsignedBytes()), right(op.getSignedBytes()) {}

  bool has(std::string_view set) const { return llvm::is_contained(sets, set); }

  bool isNative() const {
    if (has(feature::hostArm))
      return lanes == 4 && has(feature::hostArmDots);
    return lanes == 4 || (lanes == 8 && has(feature::hostAvx2)) ||
           (lanes == 16 && has(feature::hostAvx512));
  }

  /// `sum` is null for none. All that it needs must come before `user`.
  Value addTo(Value sum, Operation *user) {
    b.setInsertionPoint(user);
    if (has(feature::hostArm))
      return addOnArm(sum ? sum : splat(32, 0));
    if (has(feature::hostAvx2Dots) || has(feature::hostAvx512Dots))
      return call(fmt::format("x86.avx512.vpdpbusd.{}", 32 * lanes), 32,
                  {sum ? sum : splat(32, 0), as(8, left), as(8, right)});
    Value products = areSmall(left) && has(feature::hostAvx2)
                         ? multiplySmall()
                         : multiplyWidened();
    return sum ? arith::AddIOp::create(b, sum, products) : products;
  }

private:
  VectorType typeOf(int64_t bits) {
    return VectorType::get(lanes * 32 / bits, b.getIntegerType(bits));
  }
  Value as(int64_t bits, Value x) {
    return LLVM::BitcastOp::create(b, typeOf(bits), x);
  }
  Value splat(int64_t bits, int64_t value) {
    return arith::ConstantOp::create(
        b, DenseElementsAttr::get(typeOf(bits), APInt(bits, value)));
  }
  Value call(const std::string &name, int64_t bits, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(
               b, typeOf(bits), b.getStringAttr("llvm." + name), operands)
        .getResult(0);
  }

  Value addPairs(Value x, Value y) {
    return call(lanes == 4   ? "x86.sse2.pmadd.wd"
                : lanes == 8 ? "x86.avx2.pmadd.wd"
                             : "x86.avx512.pmaddw.d.512",
                32, {x, y});
  }

  Value multiplySmall() {
    Value pairs = call(lanes == 4   ? "x86.ssse3.pmadd.ub.sw.128"
                       : lanes == 8 ? "x86.avx2.pmadd.ub.sw"
                                    : "x86.avx512.pmaddubs.w.512",
                       16, {as(8, left), as(8, right)});
    return addPairs(pairs, splat(16, 1));
  }

  /// The even bytes, and then the odd ones.
  Value multiplyWidened() {
    Value x = as(16, left);
    Value y = as(16, right);
    Value eight = splat(16, 8);
    Value low = arith::AndIOp::create(b, x, splat(16, 0xff));
    Value even = addPairs(
        low,
        arith::ShRSIOp::create(b, arith::ShLIOp::create(b, y, eight), eight));
    Value high = arith::ShRUIOp::create(b, x, eight);
    return arith::AddIOp::create(
        b, even, addPairs(high, arith::ShRSIOp::create(b, y, eight)));
  }

  /// Both of its operands are signed, so an unsigned byte is x - 128 less -128.
  Value addOnArm(Value sum) {
    auto dot = [&](Value start, Value x) {
      return call("aarch64.neon.sdot", 32, {start, x, as(8, right)});
    };
    if (areSmall(left))
      return dot(sum, as(8, left));
    Value top = splat(8, 0x80);
    Value moved = dot(sum, arith::XOrIOp::create(b, as(8, left), top));
    return arith::SubIOp::create(b, moved, dot(splat(32, 0), top));
  }

  ImplicitLocOpBuilder b;
  ArrayRef<std::string> sets;
  int64_t lanes;
  Value left;
  Value right;
};

} // namespace

void lowerDots(gpu::GPUFuncOp function, ArrayRef<std::string> sets) {
  expandDots(function,
             [&](DotOp op) { return DotLowering(op, sets).isNative(); });
  SmallVector<DotOp> dots;
  function.walk([&](DotOp op) { dots.push_back(op); });
  for (DotOp op : dots) {
    auto add =
        op->hasOneUse() ? dyn_cast<arith::AddIOp>(*op->user_begin()) : nullptr;
    Value sum = add ? add->getOperand(add.getLhs() == op ? 1 : 0) : nullptr;
    Operation *replaced = add ? add.getOperation() : op;
    replaced->getResult(0).replaceAllUsesWith(
        DotLowering(op, sets).addTo(sum, replaced));
    if (add)
      add.erase();
    op.erase();
  }
}

} // namespace mlir::tw::host
