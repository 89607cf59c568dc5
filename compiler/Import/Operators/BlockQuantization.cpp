// Weights of a few bits, with a scale for each block of them. They stay packed,
// and kernels take them apart in registers.

#include "compiler/Import/Builder/Words.h"
#include "compiler/Import/Operators/Operators.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/Endian.h"

namespace mlir::tw {
namespace {

using enum ElementType;
using namespace arith;

/// The accuracy_level at which a node asks for activations of 8 bits.
constexpr int64_t integerLevel = 4;

void requireBits(int64_t bits) {
  require(bits == 2 || bits == 4 || bits == 8,
          "expected 2, 4 or 8 bits, found {}", bits);
}

/// The first `count` numbers of `bits` each in the bytes of the last axis,
/// lowest first.
Tensor unpacked(const Tensor &bytes, int64_t bits, int64_t count) {
  int64_t last = bytes.rank() - 1;
  Tensor shifts = promote(iota(bytes.graph(), 8 / bits) * bits, U32);
  Tensor fields =
      (promote(unsqueeze(bytes, last + 1), U32) >> shifts) & ((1 << bits) - 1);
  return slice(joinAxes(promote(fields, I32), last), last, 0, count);
}

/// The same numbers in words, dealt out to each word's bytes in turn. A shift
/// and a mask then give four neighbours as bytes. Absent unless `bytes` are
/// constant, and of whole words.
Tensor dealtWords(const Tensor &bytes, int64_t bits) {
  if (bytes.type() != U8 || bytes.isEmpty() || !bytes.isConstant() ||
      bytes.dim(-1) % 4 != 0)
    return {};
  Graph &graph = bytes.graph();
  // Where each value of each of a word's bytes goes.
  std::array<std::array<uint32_t, 256>, 4> moved{};
  for (int64_t field : llvm::seq(32 / bits))
    for (uint32_t value : llvm::seq(256U))
      moved[field * bits / 8][value] |=
          (value >> (field * bits % 8) & ((1U << bits) - 1))
          << (field % 4 * 8 + field / 4 * bits);
  AsmResourceBlob blob = copyToBlob(*graph.folder.bytes(bytes.value()));
  graph.folder.forgetLarge();
  for (MutableArrayRef<char> rest = blob.getMutableData(); !rest.empty();
       rest = rest.drop_front(4)) {
    uint32_t word = 0;
    for (auto [table, byte] : llvm::zip(moved, rest))
      word |= table[uint8_t(byte)];
    llvm::support::endian::write32le(rest.data(), word);
  }
  Shape shape = bytes.shape();
  shape.back() = shape.back().floorDiv(4);
  return graph.constant(I32, shape, std::move(blob));
}

Value integer(ImplicitLocOpBuilder &b, int64_t value) {
  return ConstantIntOp::create(b, b.getI32Type(), value);
}

/// `word` shifted down by `bits` for each step of the index `turn`.
Value turned(ImplicitLocOpBuilder &b, Value word, Value turn, int64_t bits) {
  Value steps = IndexCastOp::create(b, b.getI32Type(), turn);
  return ShRUIOp::create(b, word, MulIOp::create(b, steps, integer(b, bits)));
}

/// The numbers in dealt `words`, along the last axis.
Tensor fieldsOf(const Tensor &words, int64_t bits) {
  int64_t rank = words.rank();
  Shape shape = words.shape();
  shape.append({8 / bits, 4});
  Tensor fields = words.graph().map(
      I32, shape, Access{words, words.graph().loops(rank)},
      [&](ImplicitLocOpBuilder &b, ValueRange v) {
        Value bytes = turned(b, v[0], linalg::IndexOp::create(b, rank), bits);
        Value field = turned(b, bytes, linalg::IndexOp::create(b, rank + 1), 8);
        return AndIOp::create(b, field, integer(b, (1 << bits) - 1));
      });
  return joinAxes(joinAxes(fields, rank), rank - 1);
}

/// Columns x blocks of each.
struct BlockWeights {
  int64_t bits;
  /// With a further axis, of a block's dealt words.
  Tensor words;
  Tensor scales;
  /// Absent for the middle of the range.
  Tensor zeros;

  int64_t middle() const { return int64_t(1) << (bits - 1); }
};

/// `a` is rows x blocks x steps. Each block of it is rounded to 127 steps
/// either side of zero, as ONNX Runtime does, and its products are summed
/// exactly.
Tensor multiplyInIntegers(const Tensor &a, const BlockWeights &weights) {
  Graph &graph = a.graph();
  int64_t turns = 8 / weights.bits;
  Tensor top = graph.once("largest", a, [&] { return max(abs(a), 2); });
  Tensor codes = graph.once("rounded", a, [&] {
    return saturate(a * inlined(where(equal(top, 0), 0, 127 / top), top), I8);
  });
  Tensor words = asWords(codes, 2);
  // What the zero point takes from each block's sum.
  int64_t factor = weights.zeros ? -1 : -weights.middle();
  Tensor offsets = graph.once(fmt::format("sums {}", factor), a, [&] {
    return sum(promote(codes, I32), 2) * factor;
  });

  SmallVector<AffineExpr> at = graph.loops(3);
  AffineExpr first = graph.builder.getAffineConstantExpr(0);
  SmallVector<Access> inputs{{top, {at[0], at[2], first}},
                             {weights.scales, {at[1], at[2]}},
                             {offsets, {at[0], at[2], first}}};
  if (weights.zeros)
    inputs.push_back({weights.zeros, {at[1], at[2]}});
  auto addBlock = [&](ImplicitLocOpBuilder &b, ValueRange v) {
    auto index = [&](int64_t value) -> Value {
      return ConstantIndexOp::create(b, value);
    };
    auto repeat = [&](int64_t count, Value start,
                      function_ref<Value(Value, Value)> step) {
      auto loop =
          scf::ForOp::create(b, index(0), index(count), index(1), start);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(loop.getBody());
      scf::YieldOp::create(
          b, step(loop.getInductionVar(), loop.getRegionIterArg(0)));
      return loop.getResult(0);
    };
    Value row = linalg::IndexOp::create(b, 0);
    Value column = linalg::IndexOp::create(b, 1);
    Value block = linalg::IndexOp::create(b, 2);
    Value mask = integer(b, int32_t(((1U << weights.bits) - 1) * 0x01010101U));
    Value start = weights.zeros ? MulIOp::create(b, v[2], v[3]) : v[2];
    Value total =
        repeat(weights.words.dim(2), start, [&](Value word, Value sum) {
          return repeat(turns, sum, [&](Value turn, Value partial) {
            Value packed = tensor::ExtractOp::create(
                b, weights.words.value(), ValueRange{column, block, word});
            Value left =
                AndIOp::create(b, turned(b, packed, turn, weights.bits), mask);
            Value place =
                AddIOp::create(b, MulIOp::create(b, word, index(turns)), turn);
            Value right = tensor::ExtractOp::create(
                b, words.value(), ValueRange{row, block, place});
            return AddIOp::create(b, partial, DotOp::create(b, left, right));
          });
        });
    Value scale = MulFOp::create(b, v[0], v[1]);
    return AddFOp::create(
        b, v.back(),
        MulFOp::create(b, scale, SIToFPOp::create(b, scale.getType(), total)));
  };
  Shape shape{a.extent(0), weights.words.extent(0)};
  return graph.fold(graph.fill(a.type(), shape, graph.scalarAttr(a.type(), 0)),
                    a.extent(1), inputs, addBlock) *
         (1.0 / 127);
}

Tensor multiplyInFloats(const Tensor &a, const BlockWeights &weights) {
  Tensor codes = promote(fieldsOf(weights.words, weights.bits), a.type());
  Operand zeros = weights.zeros
                      ? Operand(unsqueeze(promote(weights.zeros, a.type()), 2))
                      : weights.middle();
  Tensor values = (codes - zeros) * unsqueeze(weights.scales, 2);
  SmallVector<AffineExpr> at = a.graph().loops(4);
  return contract(Combiner::Sum, {a.extent(0), values.extent(0)},
                  {a.extent(1), a.extent(2)},
                  {{a, {at[0], at[2], at[3]}},
                   {inlined(values, weights.words), {at[1], at[2], at[3]}}});
}

Tensor multiply(const Node &node, const BlockWeights &weights, int64_t block) {
  Tensor a = node.input(0);
  Shape shape = a.shape();
  Tensor blocks = a.graph().once(fmt::format("blocks {}", block), a, [&] {
    Extent rows = productOf(ArrayRef(shape).drop_back());
    return grouped(reshape(a, {rows, shape.back()}), 1, block, 0);
  });
  shape.back() = weights.words.extent(0);
  bool rounds = node.integer("accuracy_level", 0) == integerLevel &&
                !(weights.zeros && isFloat(weights.zeros.type())) &&
                !a.isEmpty();
  return reshape(
      (rounds ? multiplyInIntegers : multiplyInFloats)(blocks, weights), shape);
}

Tensor importMatMulNBits(const Node &node) {
  int64_t bits = node.integer("bits", 4);
  int64_t block = node.integer("block_size");
  int64_t columns = node.integer("N");
  int64_t depth = node.integer("K");
  requireBits(bits);
  require(block > 0 && columns > 0 && !node.flag("weight_prepacked"),
          "expected a positive block_size and N, and weights that are not "
          "prepacked");
  int64_t blocks = llvm::divideCeilSigned(elementCount(depth), block);
  Tensor a = node.input(0);
  requireFloat(a);
  auto byColumn = [&](const Tensor &x) {
    return reshape(x, {columns, x.size() / columns});
  };
  Tensor bytes = byColumn(node.input(1));
  Tensor scales = byColumn(node.input(2));
  Tensor zeros = node.optionalInput(3);
  if (zeros)
    zeros = isFloat(zeros.type()) ? byColumn(zeros)
                                  : unpacked(byColumn(zeros), bits, blocks);
  Tensor groups = node.optionalInput(4);
  auto withBias = [&](const Tensor &y) {
    return node.optionalInput(5) ? y + node.input(5) : y;
  };
  if (!groups && blocks > 0 && a.extent(-1) == depth &&
      bytes.dim(1) * 8 == blocks * block * bits && scales.dim(1) == blocks &&
      scales.type() == a.type() && (!zeros || zeros.dim(1) == blocks))
    if (Tensor words = dealtWords(splitAxis(bytes, 1, blocks), bits))
      return withBias(multiply(node, {bits, words, scales, zeros}, block));

  auto spread = [&](const Tensor &x) {
    return groups ? gather(x, checkedWithin(groups, 0, blocks - 1), 1)
                  : slice(repeat(x, 1, block), 1, 0, depth);
  };
  Tensor codes = promote(unpacked(bytes, bits, depth), a.type());
  Tensor weights = (codes - (zeros ? Operand(spread(promote(zeros, a.type())))
                                   : 1 << (bits - 1))) *
                   spread(scales);
  return withBias(matmul(a, swapAxes(weights, 0, 1)));
}

/// The table stays narrow: only the rows that are asked for are widened.
Tensor importGatherBlockQuantized(const Node &node) {
  Tensor data = node.input(0);
  Tensor scales = node.input(2);
  Tensor zeros = node.optionalInput(3);
  int64_t axis = data.axis(node.integer("gather_axis", 0));
  int64_t blocked = data.axis(node.integer("quantize_axis", 1));
  int64_t bits = data.type() == U8 ? node.integer("bits", 4) : 8;
  requireBits(bits);
  require(bits == 8 || axis < data.rank() - 1,
          "cannot gather along the axis that is packed");
  Shape shape = data.shape();
  shape.back() *= 8 / bits;
  int64_t block = node.integer("block_size", 128);
  block = block > 0 ? block : fixedExtent(shape[blocked]);

  Tensor given = node.input(1);
  Tensor indices = where(less(given, 0), given + shape[axis], given);
  auto widened = [&](const Tensor &x, const Tensor &at) {
    Tensor rows = gather(x, at, axis);
    return promote(
        x.type() == U8 ? unpacked(rows, bits, rows.dim(-1) * 8 / bits) : rows,
        scales.type());
  };
  auto parameter = [&](const Tensor &x) {
    if (blocked == axis)
      return widened(x, indices / block);
    int64_t at = blocked < axis ? blocked : blocked + given.rank() - 1;
    return slice(repeat(widened(x, indices), at, block), at, 0, shape[blocked]);
  };
  Operand zero = zeros               ? Operand(parameter(zeros))
                 : data.type() == U8 ? 1 << (bits - 1)
                                     : 0;
  Tensor exists = isWithin(indices, shape[axis]);
  for (int64_t after = axis + 1; after < data.rank(); ++after)
    exists = unsqueeze(exists, exists.rank());
  // A product with the same table holds these very words.
  Tensor words = axis < data.rank() - 1 ? dealtWords(data, bits) : Tensor();
  Tensor codes = words ? promote(fieldsOf(gather(words, indices, axis), bits),
                                 scales.type())
                       : widened(data, indices);
  return where(exists, (codes - zero) * parameter(scales), 0);
}

} // namespace

OperatorTable blockQuantizationOperators() {
  return {
      {"com.microsoft::GatherBlockQuantized", importGatherBlockQuantized},
      {"com.microsoft::MatMulNBits", importMatMulNBits},
  };
}

} // namespace mlir::tw
