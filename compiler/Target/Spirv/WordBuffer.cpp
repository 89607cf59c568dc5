// An i64 takes two words. Smaller elements share one, so a store that does not
// fill it changes its own bits atomically: another work-item may own the rest.

#include "compiler/Target/Spirv/WordBuffer.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Target/Number.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw::spv {
namespace {

/// Matrices start, and their lines lie apart, by multiples of this.
constexpr int64_t matrixAlignment = 16;

/// The word of which splitWord made `part` the one at `shift`, or null.
Value sourceOf(Value part, int64_t shift, int64_t bits) {
  auto masked = part.getDefiningOp<arith::AndIOp>();
  auto shifted =
      masked ? masked.getLhs().getDefiningOp<arith::ShRUIOp>() : nullptr;
  return shifted && isConstantIntValue(shifted.getRhs(), shift) &&
                 isConstantIntValue(masked.getRhs(), (1 << bits) - 1)
             ? shifted.getLhs()
             : Value();
}

} // namespace

Values splitWord(CodeBuilder &code, Value word, int64_t bits) {
  return llvm::map_to_vector(llvm::seq(32 / bits), [&](int64_t at) -> Value {
    return (Number(code, word) >> at * bits) & ((1 << bits) - 1);
  });
}

Value joinWord(CodeBuilder &code, ArrayRef<Value> parts) {
  int64_t bits = 32 / std::ssize(parts);
  Values sources =
      llvm::map_to_vector(llvm::seq(std::ssize(parts)), [&](int64_t at) {
        return sourceOf(parts[at], at * bits, bits);
      });
  if (sources[0] && llvm::all_equal(sources))
    return sources[0];
  Number word(code, parts[0]);
  for (int64_t at = 1; at < std::ssize(parts); ++at)
    word = word | (Number(code, parts[at]) << at * bits);
  return word;
}

WordBuffer::WordBuffer(Value buffer)
    : buffer(buffer), element(getElementTypeOrSelf(buffer)),
      elements(cast<MemRefType>(buffer.getType()).getNumElements()),
      elementBytes(element.isIndex() ? 4 : int64_t(storageBytes(element))),
      wordBytes(element.isF64() ? 8 : 4) {
  for (Operation *user : buffer.getUsers()) {
    auto alignment = user->getAttrOfType<IntegerAttr>("alignment");
    int64_t aligned =
        alignment ? alignment.getInt() / int64_t(storageBytes(element)) : 1;
    if (isa<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaStoreMatrixOp>(user))
      aligned = matrixAlignment / elementBytes;
    wordsInVector = std::clamp<int64_t>(aligned * elementBytes / wordBytes, 1,
                                        wordsInVector);
  }
  Type word =
      element.isInteger() ? IntegerType::get(buffer.getContext(), 32) : element;
  buffer.setType(MemRefType::get(
      llvm::divideCeilSigned(elements * elementBytes,
                             wordsInVector * wordBytes),
      wordsInVector == 1 ? word : VectorType::get(wordsInVector, word),
      AffineMap(), cast<MemRefType>(buffer.getType()).getMemorySpace()));
}

Values WordBuffer::loadWords(CodeBuilder &code, const Index &first,
                             int64_t count) const {
  Values words;
  for (int64_t start = 0; start < count; start += wordsInVector) {
    Value vector = memref::LoadOp::create(
        code.builder, buffer,
        code.emit(first.floorDiv(wordsInVector) + start / wordsInVector));
    for (int64_t lane : llvm::seq(wordsInVector))
      words.push_back(code.lane(vector, lane));
  }
  return words;
}

void WordBuffer::storeWords(CodeBuilder &code, const Index &first,
                            ArrayRef<Value> words) const {
  for (int64_t start = 0; start < std::ssize(words); start += wordsInVector) {
    Value vector = code.fromLanes(
        wordsInVector, [&](int64_t lane) { return words[start + lane]; });
    memref::StoreOp::create(
        code.builder, code.widen(vector, wordsInVector), buffer,
        code.emit(first.floorDiv(wordsInVector) + start / wordsInVector));
  }
}

Value WordBuffer::shiftOf(CodeBuilder &code, const Index &position) const {
  return arith::IndexCastOp::create(
      code.builder, code.builder.getI32Type(),
      code.emit(position.mod(elementsInWord()) * (8 * elementBytes)));
}

Values WordBuffer::load(CodeBuilder &code, Value first, int64_t count,
                        int64_t alignment) const {
  Index start = code.bind(first, elements);
  bool isWhole = alignment >= wordBytes || elementBytes >= wordBytes;
  Values words =
      isWhole ? loadWords(code, wordOf(start), count * elementBytes / wordBytes)
              : Values();
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t at) -> Value {
    if (elementBytes == wordBytes)
      return words[at];
    if (elementBytes > wordBytes) {
      auto half = [&](int64_t which) {
        return Number(code, words[2 * at + which])
            .castTo<arith::ExtUIOp>(element);
      };
      return half(0) | (half(1) << 32);
    }
    Number bits =
        isWhole
            ? Number(code, splitWord(code, words[at / elementsInWord()],
                                     8 * elementBytes)[at % elementsInWord()])
            : (Number(code, loadWords(code, wordOf(start + at), 1)[0]) >>
               Number(code, shiftOf(code, start + at))) &
                  ((1 << 8 * elementBytes) - 1);
    return element.isInteger(1) ? bits > 0 : bits;
  });
}

void WordBuffer::storeWithinWord(CodeBuilder &code, const Index &position,
                                 Value bits) const {
  Number shift(code, shiftOf(code, position));
  Number others = (shift.like((1 << 8 * elementBytes) - 1) << shift) ^ -1;
  Number own = Number(code, bits) << shift;
  if (buffer.getDefiningOp<memref::AllocaOp>()) {
    Number word(code, loadWords(code, wordOf(position), 1)[0]);
    return storeWords(code, wordOf(position), Value((word & others) | own));
  }
  Value word = code.emit(wordOf(position));
  memref::AtomicRMWOp::create(code.builder, arith::AtomicRMWKind::andi, others,
                              buffer, word);
  memref::AtomicRMWOp::create(code.builder, arith::AtomicRMWKind::ori, own,
                              buffer, word);
}

void WordBuffer::store(CodeBuilder &code, Value first, ArrayRef<Value> values,
                       int64_t alignment) const {
  Index start = code.bind(first, elements);
  Type i32 = code.builder.getI32Type();
  Values words;
  Values parts;
  for (int64_t at : llvm::seq(std::ssize(values))) {
    Number bits(code, values[at]);
    if (element.isInteger(1))
      bits = bits.castTo<arith::ExtUIOp>(i32);
    if (elementBytes > wordBytes)
      words.append({bits.castTo<arith::TruncIOp>(i32),
                    (bits >> 32).castTo<arith::TruncIOp>(i32)});
    else if (elementBytes < wordBytes && alignment < wordBytes)
      storeWithinWord(code, start + at, bits);
    else if (elementBytes == wordBytes)
      words.push_back(bits);
    else if (parts.push_back(bits); std::ssize(parts) == elementsInWord())
      words.push_back(joinWord(code, std::exchange(parts, {})));
  }
  storeWords(code, wordOf(start), words);
}

} // namespace mlir::tw::spv
