// OpenCL's arrays are pointers, which any access may cast. Vulkan's are typed
// variables, and one that is larger than a binding is several.

#include "compiler/Target/Spirv/EntryPoint.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Kernel/Lowering.h"
#include "compiler/Target/Spirv/Stages.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw::spv {
namespace {

using spirv::BuiltIn;
using spirv::MemoryAccess;
using spirv::MemorySemantics;
using spirv::PointerType;
using spirv::Scope;
using spirv::StorageClass;

/// A boolean takes a byte in memory, and an index a word.
Type storedType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger(1) || element.isIndex())
    element = IntegerType::get(type.getContext(), element.isIndex() ? 32 : 8);
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

int64_t bytesOf(Type stored) {
  auto vector = dyn_cast<VectorType>(stored);
  return (vector ? vector.getNumElements() : 1) *
         int64_t(storageBytes(getElementTypeOrSelf(stored)));
}

Type elementOf(Value buffer) {
  return storedType(cast<MemRefType>(buffer.getType()).getElementType());
}
StorageClass storageOf(Value pointer) {
  return cast<PointerType>(pointer.getType()).getStorageClass();
}

Type matrixType(Type type) {
  auto matrix = dyn_cast<gpu::MMAMatrixType>(type);
  if (!matrix)
    return type;
  using Use = spirv::CooperativeMatrixUseKHR;
  Use use = matrix.getOperand() == "AOp"   ? Use::MatrixA
            : matrix.getOperand() == "BOp" ? Use::MatrixB
                                           : Use::MatrixAcc;
  return spirv::CooperativeMatrixType::get(
      matrix.getElementType(), matrix.getShape()[0], matrix.getShape()[1],
      Scope::Subgroup, use);
}

class EntryPoint {
public:
  EntryPoint(Target &target, gpu::GPUFuncOp function)
      : target(target), isVulkan(target.profile.isVulkan()), function(function),
        b(ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                             &function.front())) {}

  void add() {
    SmallVector<Operation *> ops;
    function.front().walk([&](Operation *op) {
      if (isa<gpu::GPUDialect, memref::MemRefDialect>(op->getDialect()) ||
          isa<vector::LoadOp, vector::StoreOp>(op))
        ops.push_back(op);
    });
    function.walk([](Block *block) {
      for (BlockArgument argument : block->getArguments())
        argument.setType(matrixType(argument.getType()));
      for (Operation &op : *block)
        for (Value result : op.getResults())
          result.setType(matrixType(result.getType()));
    });
    Operation *first = &function.front().front();
    declareArrays();
    findGroup(first);
    for (Operation *op : ops) {
      b.setInsertionPoint(op);
      if (Value result = convert(op))
        op->getResult(0).replaceAllUsesWith(result);
    }
    for (Operation *op : llvm::reverse(ops))
      op->erase();
    finish();
  }

private:
  Value word(int64_t value) {
    return spirv::ConstantOp::create(b, b.getI32Type(),
                                     b.getI32IntegerAttr(int32_t(value)));
  }
  Value asWord(Value index) {
    return arith::IndexCastOp::create(b, b.getI32Type(), index);
  }
  Value asIndex(Value number) {
    return arith::IndexCastOp::create(b, b.getIndexType(), number);
  }

  /// Globals come before the functions that use them.
  spirv::GlobalVariableOp declare(const Twine &name, Type type,
                                  StorageClass storage) {
    auto top = OpBuilder::atBlockBegin(target.module.getBody());
    return spirv::GlobalVariableOp::create(
        top, b.getLoc(), TypeAttr::get(PointerType::get(type, storage)),
        b.getStringAttr(function.getName() + "_" + name), FlatSymbolRefAttr());
  }

  Value builtIn(BuiltIn which, std::optional<int32_t> axis = std::nullopt) {
    Type number = axis && !isVulkan ? b.getI64Type() : b.getI32Type();
    spirv::GlobalVariableOp &variable = target.builtIns[which];
    builtIns.insert(which);
    if (!variable) {
      variable = declare(stringifyBuiltIn(which),
                         axis ? VectorType::get(3, number) : number,
                         StorageClass::Input);
      variable->setAttr("built_in", b.getStringAttr(stringifyBuiltIn(which)));
    }
    Value value =
        spirv::LoadOp::create(b, spirv::AddressOfOp::create(b, variable));
    if (axis)
      value = spirv::CompositeExtractOp::create(b, value, *axis);
    return number.isInteger(32)
               ? value
               : spirv::UConvertOp::create(b, b.getI32Type(), value);
  }

  void declareBindings(BlockArgument buffer, bool isWritten) {
    int64_t size = bytesOf(elementOf(buffer));
    // An open array is one window.
    int64_t elements =
        function.getArgAttr(buffer.getArgNumber(), countAttrName)
            ? 1
            : cast<MemRefType>(buffer.getType()).getNumElements();
    int64_t bytes = std::max<int64_t>(elements, 1) * size;
    Type block = spirv::StructType::get(
        spirv::RuntimeArrayType::get(elementOf(buffer), size), {0U});
    for (int64_t start = 0; start < bytes;
         start += windowBytes(target.profile)) {
      auto variable = declare("binding" + Twine(bindings), block,
                              StorageClass::StorageBuffer);
      variable.setDescriptorSet(0);
      variable.setBinding(bindings++);
      variable->setAttr(isWritten ? "restrict" : "non_writable",
                        b.getUnitAttr());
      bases[buffer].push_back(spirv::AddressOfOp::create(b, variable));
    }
  }

  void declareParameters(BlockArgument buffer) {
    Block &body = function.front();
    Value base = body.addArgument(
        PointerType::get(elementOf(buffer), StorageClass::CrossWorkgroup),
        b.getLoc());
    Value offset = spirv::UConvertOp::create(
        b, b.getI64Type(), body.addArgument(b.getI32Type(), b.getLoc()));
    bases[buffer] = {
        spirv::InBoundsPtrAccessChainOp::create(b, base, offset, ValueRange())};
  }

  /// For OpenCL it is an array of the widest vectors, so that it has their
  /// alignment.
  void declareArray(Value buffer) {
    constexpr int64_t widest = 16;
    Type element = elementOf(buffer);
    int64_t count = cast<MemRefType>(buffer.getType()).getNumElements();
    Type array =
        isVulkan ? spirv::ArrayType::get(element, count)
                 : spirv::ArrayType::get(VectorType::get(widest, element),
                                         llvm::divideCeilSigned(count, widest));
    Value base = isShared(buffer)
                     ? Value(spirv::AddressOfOp::create(
                           b, declare("shared" + Twine(bases.size()), array,
                                      StorageClass::Workgroup)))
                     : spirv::VariableOp::create(
                           b, PointerType::get(array, StorageClass::Function),
                           StorageClass::Function, Value());
    bases[buffer] = {
        isVulkan ? base
                 : spirv::BitcastOp::create(
                       b, PointerType::get(element, storageOf(base)), base)};
  }

  void declareArrays() {
    for (unsigned number : llvm::seq(function.getNumArguments()))
      if (isVulkan)
        declareBindings(function.getArgument(number),
                        number + 1 == function.getNumArguments() ||
                            holdsFaultWords(function.getArgument(number)));
      else
        declareParameters(function.getArgument(number));
    for (Operation &op : function.front())
      if (isa<memref::AllocOp, memref::AllocaOp>(op))
        declareArray(op.getResult(0));
  }

  /// A grid that was folded to fit may have spare groups, which skip all from
  /// `first`. An open one has its own test for them.
  void findGroup(Operation *first) {
    // The runtime may cut a launch into parts. OpenCL's own number of the group
    // would then leave out the part's offset.
    if (!isVulkan) {
      group =
          arith::DivUIOp::create(b, builtIn(BuiltIn::GlobalInvocationId, 0),
                                 word(function.getKnownBlockSize()->front()));
      return;
    }
    group = builtIn(BuiltIn::WorkgroupId, 0);
    auto [width, height] = foldedGrid(function);
    if (height == 1)
      return;
    group = arith::AddIOp::create(
        b, group,
        arith::MulIOp::create(b, builtIn(BuiltIn::WorkgroupId, 1),
                              word(width)));
    if (!groupCountOf(function).isFixed())
      return;
    Value exists =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, group,
                              word(function.getKnownGridSize()->front()));
    Block *body = scf::IfOp::create(b, exists).thenBlock();
    body->getOperations().splice(
        body->begin(), function.front().getOperations(), first->getIterator(),
        function.front().back().getIterator());
  }

  /// Gives `use` a pointer to `type` at `index`, and returns what it does.
  Value access(ArrayRef<Value> windows, Value index, Type type,
               function_ref<Value(Value)> use) {
    Value base = windows.front();
    if (!isVulkan) {
      Value pointer =
          spirv::InBoundsPtrAccessChainOp::create(b, base, index, ValueRange());
      return use(isa<VectorType>(type)
                     ? spirv::BitcastOp::create(
                           b, PointerType::get(type, storageOf(base)), pointer)
                     : pointer);
    }
    if (storageOf(base) != StorageClass::StorageBuffer)
      return use(spirv::AccessChainOp::create(b, base, index));
    if (windows.size() == 1)
      return use(
          spirv::AccessChainOp::create(b, base, ValueRange{word(0), index}));
    Value size = word(windowBytes(target.profile) / bytesOf(type));
    Value later = arith::SubIOp::create(b, index, size);
    auto side = [&](ArrayRef<Value> part, Value position) {
      return [=, this](OpBuilder &inside, Location) {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToEnd(inside.getBlock());
        Value result = access(part, position, type, use);
        scf::YieldOp::create(b, result ? ValueRange(result) : ValueRange());
      };
    };
    auto choice = scf::IfOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index, size),
        side(windows.take_front(), index), side(windows.drop_front(), later));
    return choice.getNumResults() == 0 ? Value() : choice.getResult(0);
  }

  /// Marks a load or a store of `pointer` that came from `original`.
  template <typename Access>
  void qualify(Access access, Operation *original, Value buffer) {
    if (target.usesMatrices && isShared(buffer))
      access.setMemoryAccess(MemoryAccess::NonPrivatePointer);
    if (isVulkan)
      return;
    int64_t elements = 1;
    if (auto stated = original->getAttrOfType<IntegerAttr>("alignment"))
      elements =
          stated.getInt() / int64_t(storageBytes(getElementTypeOrSelf(buffer)));
    access.setMemoryAccess(MemoryAccess::Aligned);
    access.setAlignment(elements * bytesOf(elementOf(buffer)));
  }

  Value load(Operation *op) {
    Value buffer = op->getOperand(0);
    Type type = op->getResult(0).getType();
    Value stored = access(bases.at(buffer), asWord(op->getOperand(1)),
                          storedType(type), [&](Value pointer) {
                            auto load = spirv::LoadOp::create(b, pointer);
                            qualify(load, op, buffer);
                            return load;
                          });
    if (stored.getType() == type)
      return stored;
    if (getElementTypeOrSelf(type).isIndex())
      return arith::IndexCastOp::create(b, type, stored);
    return arith::CmpIOp::create(
        b, arith::CmpIPredicate::ne, stored,
        arith::ConstantOp::create(b, b.getZeroAttr(stored.getType())));
  }

  Value store(Operation *op) {
    Value value = op->getOperand(0);
    Value buffer = op->getOperand(1);
    Type type = storedType(value.getType());
    if (getElementTypeOrSelf(value).isIndex())
      value = arith::IndexCastOp::create(b, type, value);
    else if (value.getType() != type)
      value = arith::ExtUIOp::create(b, type, value);
    return access(
        bases.at(buffer), asWord(op->getOperand(2)), type, [&](Value pointer) {
          qualify(spirv::StoreOp::create(b, pointer, value), op, buffer);
          return Value();
        });
  }

  Value update(memref::AtomicRMWOp op) {
    Scope scope = isShared(op.getMemref()) ? Scope::Workgroup : Scope::Device;
    return access(
        bases.at(op.getMemref()), asWord(op.getIndices()[0]), op.getType(),
        [&](Value pointer) {
          if (op.getKind() == arith::AtomicRMWKind::andi)
            spirv::AtomicAndOp::create(b, pointer, scope, MemorySemantics::None,
                                       op.getValue());
          else
            spirv::AtomicOrOp::create(b, pointer, scope, MemorySemantics::None,
                                      op.getValue());
          return Value();
        });
  }

  Value barrier() {
    MemorySemantics order = isVulkan ? MemorySemantics::AcquireRelease
                                     : MemorySemantics::SequentiallyConsistent;
    if (target.usesMatrices)
      order =
          order | MemorySemantics::MakeAvailable | MemorySemantics::MakeVisible;
    spirv::ControlBarrierOp::create(b, Scope::Workgroup, Scope::Workgroup,
                                    order | MemorySemantics::WorkgroupMemory);
    return {};
  }

  Value addInSubgroup(Value x) {
    if (isVulkan)
      return spirv::GroupNonUniformFAddOp::create(
          b, x.getType(), Scope::Subgroup, spirv::GroupOperation::Reduce, x,
          Value());
    return spirv::GroupFAddOp::create(b, x.getType(), Scope::Subgroup,
                                      spirv::GroupOperation::Reduce, x);
  }

  /// Loads a matrix, or else stores `matrix`.
  template <typename Op>
  Value moveMatrix(Op op, Value buffer, Value matrix) {
    using Layout = spirv::CooperativeMatrixLayoutKHR;
    Layout layout = op.getTranspose() ? Layout::ColumnMajor : Layout::RowMajor;
    Value stride = word(op.getLeadDimension().getSExtValue());
    auto shared =
        b.getAttr<spirv::MemoryAccessAttr>(MemoryAccess::NonPrivatePointer);
    Value pointer = spirv::AccessChainOp::create(b, bases.at(buffer)[0],
                                                 asWord(op.getIndices()[0]));
    if (!matrix)
      return spirv::KHRCooperativeMatrixLoadOp::create(
          b, op->getResult(0).getType(), pointer, layout, stride, shared,
          IntegerAttr());
    spirv::KHRCooperativeMatrixStoreOp::create(b, pointer, matrix, layout,
                                               stride, shared, IntegerAttr());
    return {};
  }

  Value convert(Operation *op) {
    auto item = [&] { return builtIn(BuiltIn::LocalInvocationId, 0); };
    return TypeSwitch<Operation *, Value>(op)
        .Case<memref::LoadOp, vector::LoadOp>([&](auto) { return load(op); })
        .Case<memref::StoreOp, vector::StoreOp>([&](auto) { return store(op); })
        .Case([&](memref::AtomicRMWOp atomic) { return update(atomic); })
        .Case([&](gpu::BlockIdOp) { return asIndex(group); })
        .Case([&](gpu::ThreadIdOp) { return asIndex(item()); })
        .Case([&](gpu::GlobalIdOp) {
          Value start = arith::MulIOp::create(
              b, group, word(function.getKnownBlockSize()->front()));
          return asIndex(arith::AddIOp::create(b, start, item()));
        })
        .Case([&](gpu::SubgroupIdOp) {
          return asIndex(builtIn(BuiltIn::SubgroupId));
        })
        .Case([&](gpu::NumSubgroupsOp) {
          return asIndex(builtIn(BuiltIn::NumSubgroups));
        })
        .Case([&](gpu::LaneIdOp) {
          return asIndex(builtIn(BuiltIn::SubgroupLocalInvocationId));
        })
        .Case([&](gpu::BarrierOp) { return barrier(); })
        .Case([&](gpu::SubgroupReduceOp sum) {
          return addInSubgroup(sum.getValue());
        })
        .Case([&](gpu::SubgroupMmaConstantMatrixOp) {
          return spirv::CompositeConstructOp::create(
              b, op->getResult(0).getType(), op->getOperands());
        })
        .Case([&](gpu::SubgroupMmaLoadMatrixOp load) {
          return moveMatrix(load, op->getOperand(0), Value());
        })
        .Case([&](gpu::SubgroupMmaStoreMatrixOp store) {
          return moveMatrix(store, op->getOperand(1), op->getOperand(0));
        })
        .Case([&](gpu::SubgroupMmaComputeOp) {
          return spirv::KHRCooperativeMatrixMulAddOp::create(
              b, op->getOperand(0), op->getOperand(1), op->getOperand(2));
        })
        .Default(Value());
  }

  void finish() {
    Block &body = function.front();
    body.eraseArguments(0, function.getNumArguments());
    b.setInsertionPointToEnd(&body);
    spirv::ReturnOp::create(b);
    b.setInsertionPointToEnd(target.module.getBody());
    auto entry = spirv::FuncOp::create(
        b, function.getName(), b.getFunctionType(body.getArgumentTypes(), {}));
    entry.getBody().takeBody(function.getBody());
    SmallVector<Attribute> inputs;
    for (BuiltIn which : builtIns)
      inputs.push_back(SymbolRefAttr::get(target.builtIns.at(which)));
    spirv::EntryPointOp::create(b,
                                isVulkan ? spirv::ExecutionModel::GLCompute
                                         : spirv::ExecutionModel::Kernel,
                                entry, inputs);
    spirv::ExecutionModeOp::create(b, entry, spirv::ExecutionMode::LocalSize,
                                   *function.getKnownBlockSize());
  }

  Target &target;
  bool isVulkan;
  gpu::GPUFuncOp function;
  ImplicitLocOpBuilder b;
  /// For each array: a pointer to it, or to each of its windows.
  DenseMap<Value, Values> bases;
  std::set<BuiltIn> builtIns;
  uint32_t bindings = 0;
  Value group;
};

} // namespace

void addEntryPoint(Target &target, gpu::GPUFuncOp function) {
  EntryPoint(target, function).add();
}

} // namespace mlir::tw::spv
