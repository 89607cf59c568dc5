// Rebuilds a function with a scalar for each lane, which is how GPUs run it
// anyway. An i8 or an i16 becomes an i32 whose upper bits are zero. MLIR's own
// patterns then make each i64 a pair of words.

#include "compiler/Target/Number.h"
#include "compiler/Target/Spirv/Stages.h"
#include "compiler/Target/Spirv/WordBuffer.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/WideIntEmulationConverter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw::spv {
namespace {

using namespace arith;

/// The bits of an i8 or an i16, or else zero.
int64_t narrowBits(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isInteger(8) || element.isInteger(16)
             ? element.getIntOrFloatBitWidth()
             : 0;
}

bool readsSigned(Operation *op) {
  if (auto test = dyn_cast<CmpIOp>(op))
    return stringifyEnum(test.getPredicate()).starts_with("s");
  return isa<DivSIOp, RemSIOp, ShRSIOp, MaxSIOp, MinSIOp, ExtSIOp, SIToFPOp,
             IndexCastOp>(op);
}

class Splitter {
public:
  explicit Splitter(gpu::GPUFuncOp function)
      : code(function, function.getNumArguments() - 1), b(code.builder) {
    Block &body = function.front();
    SmallVector<Operation *> originals;
    for (Operation &op : body.without_terminator())
      if (isa<memref::AllocOp, memref::AllocaOp>(op))
        buffers.try_emplace(op.getResult(0), op.getResult(0));
      else
        originals.push_back(&op);
    for (BlockArgument argument : body.getArguments())
      buffers.try_emplace(argument, argument);
    b.setInsertionPoint(body.getTerminator());
    for (Operation *op : originals)
      rebuild(op);
    for (Operation *op : llvm::reverse(originals))
      op->erase();
  }

private:
  Type wordType(Type type) {
    return narrowBits(type) != 0 ? b.getI32Type() : getElementTypeOrSelf(type);
  }

  Values lanesOf(ValueRange values) const {
    Values all;
    for (Value value : values)
      all.append(scalars.at(value));
    return all;
  }

  Value only(Value value) const { return scalars.at(value)[0]; }

  void assign(ValueRange values, ArrayRef<Value> lanes) {
    for (Value value : values) {
      scalars[value] = Values(lanes.take_front(widthOf(value)));
      lanes = lanes.drop_front(widthOf(value));
    }
  }

  /// How many of a value's lanes share a word on their way through a loop or a
  /// branch.
  static int64_t lanesInWord(Value value) {
    int64_t bits = narrowBits(value.getType());
    return bits != 0 && widthOf(value) * bits % 32 == 0 ? 32 / bits : 1;
  }

  Values send(ValueRange values) {
    Values words;
    for (Value value : values)
      for (ArrayRef<Value> rest = scalars.at(value); !rest.empty();
           rest = rest.drop_front(lanesInWord(value)))
        words.push_back(
            lanesInWord(value) == 1
                ? rest[0]
                : joinWord(code, rest.take_front(lanesInWord(value))));
    return words;
  }

  /// The lanes of `values`, from what `send` made of others of their types.
  Values receive(ValueRange values, ArrayRef<Value> words) {
    Values lanes;
    for (Value value : values)
      for (int64_t lane = 0; lane < widthOf(value); lane += lanesInWord(value))
        if (lanesInWord(value) == 1)
          lanes.push_back(words.consume_front());
        else
          lanes.append(
              splitWord(code, words.consume_front(), 32 / lanesInWord(value)));
    return lanes;
  }

  /// Returns what the block yields.
  Values rebuild(Block *block) {
    if (!block)
      return {};
    for (Operation &op : block->without_terminator())
      rebuild(&op);
    return send(block->getTerminator()->getOperands());
  }

  void rebuild(Operation *op) { assign(op->getResults(), resultsOf(op)); }

  Values resultsOf(Operation *op) {
    auto store = [&](Value buffer, Value first, Value value,
                     int64_t alignment) {
      buffers.at(buffer).store(code, only(first), scalars.at(value), alignment);
      return Values();
    };
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](scf::ForOp loop) {
          Values results =
              code.loop(only(loop.getLowerBound()), only(loop.getUpperBound()),
                        send(loop.getInitArgs()),
                        [&](Value counter, const Values &carried) {
                          assign(loop.getInductionVar(), counter);
                          assign(loop.getRegionIterArgs(),
                                 receive(loop.getRegionIterArgs(), carried));
                          return rebuild(loop.getBody());
                        });
          return receive(loop.getResults(), results);
        })
        .Case([&](scf::IfOp branch) {
          Values results = code.branch(
              only(branch.getCondition()),
              [&] { return rebuild(branch.thenBlock()); },
              [&] { return rebuild(branch.elseBlock()); });
          return receive(branch.getResults(), results);
        })
        .Case([&](memref::LoadOp load) {
          return buffers.at(load.getMemRef())
              .load(code, only(load.getIndices()[0]), 1, 1);
        })
        .Case([&](vector::LoadOp load) {
          return buffers.at(load.getBase())
              .load(code, only(load.getIndices()[0]), widthOf(load),
                    *load.getAlignment());
        })
        .Case([&](memref::StoreOp s) {
          return store(s.getMemRef(), s.getIndices()[0], s.getValue(), 1);
        })
        .Case([&](vector::StoreOp s) {
          return store(s.getBase(), s.getIndices()[0], s.getValueToStore(),
                       *s.getAlignment());
        })
        .Case([](memref::PrefetchOp) { return Values(); })
        .Case([&](vector::BroadcastOp all) {
          return Values(widthOf(all), only(all.getSource()));
        })
        .Case([&](vector::FromElementsOp list) {
          return lanesOf(list.getElements());
        })
        .Case([&](vector::ExtractOp lane) {
          return Values{
              scalars.at(lane.getSource())[lane.getStaticPosition()[0]]};
        })
        .Case([&](ConstantOp constant) {
          return Values{rebuild(constant.getValue())};
        })
        .Default([&](Operation *) {
          if (isa<gpu::GPUDialect>(op->getDialect()))
            return rebuildGpu(op);
          return llvm::map_to_vector(
              llvm::seq(widthOf(op->getResult(0))),
              [&](int64_t lane) { return rebuild(op, lane); });
        });
  }

  Value rebuild(TypedAttr value) {
    if (narrowBits(value.getType()) == 0)
      return code.constant(value);
    return code.constant(b.getI32IntegerAttr(
        int32_t(cast<IntegerAttr>(value).getValue().getZExtValue())));
  }

  Values rebuildGpu(Operation *op) {
    Operation *copy = b.clone(*op);
    for (OpOperand &operand : copy->getOpOperands())
      if (!buffers.contains(operand.get()))
        operand.set(only(operand.get()));
    auto countInVectors = [&](auto access, Value buffer) {
      int64_t elements = buffers.at(buffer).elementsInVector();
      OpBuilder before(access);
      access.getIndicesMutable()[0].set(DivUIOp::create(before, access.getLoc(),
                                                        access.getIndices()[0],
                                                        code.emit(elements)));
      access.setLeadDimensionAttr(
          b.getIndexAttr(access.getLeadDimension().getSExtValue() / elements));
    };
    if (auto load = dyn_cast<gpu::SubgroupMmaLoadMatrixOp>(copy))
      countInVectors(load, load.getSrcMemref());
    if (auto store = dyn_cast<gpu::SubgroupMmaStoreMatrixOp>(copy))
      countInVectors(store, store.getDstMemref());
    return copy->getResults();
  }

  /// An f16 that is computed with lies in the low half of a word.
  Value rebuildHalfCast(Operation *op, int64_t lane) {
    Value from = op->getOperand(0);
    Type pair = VectorType::get(2, b.getF16Type());
    if (isa<ExtFOp>(op)) {
      Value bits = scalars.at(from.getDefiningOp()->getOperand(0))[lane];
      return code.lane(spirv::GLUnpackHalf2x16Op::create(
                           b, VectorType::get(2, b.getF32Type()), bits),
                       0);
    }
    Value x = scalars.at(from)[lane];
    if (x.getType().isF16())
      return Number(code, spirv::BitcastOp::create(b, b.getI32Type(),
                                                   code.widen(x, 2))) &
             0xffff;
    return code.lane(spirv::BitcastOp::create(b, pair, x), 0);
  }

  Value rebuild(Operation *op, int64_t lane) {
    Type from = getElementTypeOrSelf(op->getOperand(0));
    Type to = getElementTypeOrSelf(op->getResult(0));
    if (isa<ExtFOp, BitcastOp>(op) && (from.isF16() || to.isF16()))
      return rebuildHalfCast(op, lane);
    Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
          Number x(code, scalars.at(operand)[widthOf(operand) == 1 ? 0 : lane]);
          int64_t spare = 32 - narrowBits(operand.getType());
          return spare < 32 && readsSigned(op)
                     ? (x << spare).apply<ShRSIOp>(spare)
                     : x;
        });
    Value result = operands[0];
    if (!isa<CastOpInterface>(op) || result.getType() != wordType(to))
      result = b.create(b.getLoc(), op->getName().getIdentifier(), operands,
                        wordType(to), op->getAttrDictionary().getValue())
                   ->getResult(0);
    // MLIR's patterns make a shift by zero into one of a word by 32, which is
    // undefined.
    if (to.isInteger(64) && isa<ShLIOp, ShRUIOp, ShRSIOp>(op))
      return Number(code, operands[1])
          .equals(0)
          .choose({code, operands[0]}, Number(code, result));
    return narrowBits(to) == 0
               ? result
               : Number(code, result) & ((1 << narrowBits(to)) - 1);
  }

  CodeBuilder code;
  ImplicitLocOpBuilder &b;
  DenseMap<Value, Values> scalars;
  DenseMap<Value, WordBuffer> buffers;
};

} // namespace

LogicalResult splitIntoWords(gpu::GPUFuncOp function) {
  Splitter splitter(function);
  eraseDeadCode(function.front());
  WideIntEmulationConverter types(32);
  ConversionTarget target(*function.getContext());
  target.addLegalOp<gpu::GPUFuncOp>();
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return types.isLegal(op); });
  RewritePatternSet patterns(function.getContext());
  populateArithWideIntEmulationPatterns(types, patterns);
  scf::populateSCFStructuralTypeConversionsAndLegality(types, patterns, target);
  return applyPartialConversion(function, target, std::move(patterns));
}

} // namespace mlir::tw::spv
