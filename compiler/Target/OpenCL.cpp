// The functions and statements of an OpenCL C program.

#include "compiler/Target/OpenCL.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Target/OpenCLExpressions.h"
#include "compiler/Target/Ptx.h"
#include "runtime/Package/Features.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

using namespace opencl;
namespace feature = tilewright::feature;

/// OpenCL's own prefetch does nothing on CPU drivers, which are built on Clang.
constexpr StringLiteral prefetchMacro = R"(#ifndef TW_PREFETCH
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define TW_PREFETCH(p, i) \
  __builtin_prefetch((const void *)((size_t)(p) + (i) * sizeof *(p)), 0, 2)
#else
#define TW_PREFETCH(p, i)
#endif
#endif
)";

/// Those drivers also split a vstore into several narrow stores.
constexpr StringLiteral storeMacro = R"(#ifndef TW_STORE
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define TW_STORE(type, n, value, p) do { \
  typedef type##n __attribute__((aligned(1))) Unaligned; \
  *(global Unaligned *)(p) = (value); } while (0)
#else
#define TW_STORE(type, n, value, p) vstore##n(value, 0, p)
#endif
#endif
)";

/// PoCL compiles a kernel three times over, once for each of its ways in, but a
/// function that is kept apart only once. Clang would halve its vectors. The
/// function's name follows the kernel's, which the tuner changes with a macro.
constexpr StringLiteral taskMacro = R"(#ifndef TW_TASK
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define TW_TASK static __attribute__((noinline, min_vector_width(512)))
#else
#define TW_TASK static
#endif
#define TW_PASTE(a, b) a##b
#define TW_TASK_OF(entry) TW_PASTE(entry, _task)
#endif
)";

/// Whether all that a work-item knows of the others is its own number.
bool isLoneTask(gpu::GPUFuncOp function) {
  WalkResult found = function.getBody().walk([](Operation *op) {
    auto id = dyn_cast<gpu::GlobalIdOp>(op);
    bool isAlone = id ? id.getDimension() == gpu::Dimension::x
                      : isa<gpu::ReturnOp>(op) ||
                            !(isa<gpu::GPUDialect>(op->getDialect()) ||
                              isa<memref::AllocOp>(op));
    return isAlone ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !found.wasInterrupted() &&
         llvm::product_of(*function.getKnownBlockSize()) == 1;
}

/// Whether `op` reads better where it is used than under a name of its own.
bool isInlined(Operation *op) {
  Value result = op->getResult(0);
  if (isa<gpu::GPUDialect>(op->getDialect()) && !isa<gpu::GlobalIdOp>(op))
    return false;
  if (isa<arith::ConstantOp>(op))
    return !result.getType().isF16();
  if (isa<vector::BroadcastOp>(op))
    return !getElementTypeOrSelf(result).isF16();
  bool isAddressing =
      result.getType().isIndex() || result.getType().isInteger(1);
  return isAddressing && result.hasOneUse() &&
         result.user_begin()->getBlock() == op->getBlock();
}

const char *spaceOf(Value buffer) {
  return isa<BlockArgument>(buffer) ? "global "
         : isShared(buffer)         ? "local "
                                    : "";
}

std::set<std::string> featuresOf(gpu::GPUModuleOp module,
                                 const Profile &profile) {
  std::set<std::string> features;
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  module.walk([&](Operation *op) {
    auto function = dyn_cast<gpu::GPUFuncOp>(op);
    if (llvm::any_of(function ? TypeRange(function.getArgumentTypes())
                              : TypeRange(op->getResultTypes()),
                     isDouble))
      features.emplace(feature::openclDoubles);
    if (isHalfArithmetic(op))
      features.emplace(feature::openclHalves);
    if (isa<gpu::SubgroupReduceOp>(op))
      features.emplace(profile.subgroupFeature());
    if (isa<DotOp>(op))
      features.emplace(feature::ptxDots);
    if (isa<gpu::SubgroupMmaComputeOp>(op))
      features.insert(feature::matrix(feature::ptxMatrices, 16, 16, 16));
  });
  return features;
}

bool isWritten(Value buffer) {
  return llvm::any_of(buffer.getUsers(),
                      llvm::IsaPred<memref::StoreOp, vector::StoreOp>);
}

class Printer {
public:
  /// With `asTask`, the kernel only calls a function. That has no `restrict`,
  /// which takes a driver's time and finds nothing that the schedule has not.
  LogicalResult print(gpu::GPUFuncOp function, bool asTask) {
    names.clear();
    isTask = asTask;
    std::vector<std::string> parameters;
    std::vector<std::string> pointers;
    std::vector<std::string> starts;
    for (BlockArgument buffer : function.getArguments()) {
      bool written = isWritten(buffer);
      std::string name =
          fmt::format("{}{}", written ? "out" : "in", buffer.getArgNumber());
      std::string type =
          fmt::format("global {}{} *", written ? "" : "const ",
                      storedTypeName(getElementTypeOrSelf(buffer)));
      parameters.push_back(
          fmt::format("{0}restrict {1}_buffer, uint {1}_offset", type, name));
      pointers.push_back(type + name);
      starts.push_back(fmt::format("{0}_buffer + {0}_offset", name));
      names[buffer] = name;
    }
    std::string entry = function.getName().str();
    if (isTask) {
      line("TW_TASK void TW_TASK_OF({})(\n    {},\n    ptrdiff_t task) {{",
           entry, fmt::join(pointers, ",\n    "));
      printBlock(function.front(), {});
      line("}}");
    }
    line("__attribute__((reqd_work_group_size({})))",
         fmt::join(*function.getKnownBlockSize(), ", "));
    line("kernel void {}(\n    {}) {{", entry,
         fmt::join(parameters, ",\n    "));
    if (isTask) {
      line("  TW_TASK_OF({})({}, (int)get_global_id(0));", entry,
           fmt::join(starts, ", "));
    } else {
      for (auto [pointer, start] : llvm::zip_equal(pointers, starts))
        line("  {} = {};", pointer, start);
      printBlock(function.front(), {});
    }
    line("}}");
    return failure(hasFailed);
  }

  std::string text;

private:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> pattern,
            Arguments &&...arguments) {
    text.append(2 * depth, ' ');
    text += fmt::format(pattern, std::forward<Arguments>(arguments)...) + '\n';
  }

  const std::string &name(Value value, StringRef stem) {
    return names[value] = stem.str() + std::to_string(counts[stem]++);
  }

  const std::string &name(Value value) {
    return name(value, value.getType().isIndex() ? "i" : "v");
  }

  /// As part of a larger expression.
  std::string operand(Value value) const {
    const std::string &spelt = names.at(value);
    bool isCompound = StringRef(spelt).contains(' ') || spelt.starts_with('-');
    return isCompound ? "(" + spelt + ")" : spelt;
  }

  /// A task's indices are as wide as its addresses, which spares a CPU's driver
  /// proving that it may widen them.
  std::string variableType(Type type) const {
    return isTask && type.isIndex() ? "ptrdiff_t" : typeName(type);
  }

  /// Not const: Clang tries to fold a const variable anew at each use, which
  /// takes exponential time over a chain of shared values.
  void define(Value value, const std::string &spelt) {
    line("{} {} = {};", variableType(value.getType()), name(value), spelt);
  }

  /// The block's yielded values are assigned to `results`.
  void printBlock(Block &block, ValueRange results) {
    ++depth;
    for (Operation &op : block.without_terminator())
      printStatement(&op);
    for (auto [result, value] : llvm::zip(results, block.back().getOperands()))
      if (names.at(result) != names.at(value))
        line("{} = {};", names.at(result), names.at(value));
    --depth;
  }

  void printStatement(Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<scf::ForOp, scf::IfOp, vector::StoreOp>(
            [&](auto known) { print(known); })
        .Case<memref::AllocaOp, memref::AllocOp>([&](auto array) {
          line("{}{} {}[{}] __attribute__((aligned({})));", spaceOf(array),
               storedTypeName(array.getType().getElementType()),
               name(array, isShared(array) ? "shared" : "own"),
               array.getType().getNumElements(),
               array.getAlignment().value_or(8));
        })
        .Case([&](gpu::BarrierOp) { line("barrier(CLK_LOCAL_MEM_FENCE);"); })
        .Case([&](DotOp dot) {
          line("{} {};", typeName(dot.getType()), name(dot));
          line("{}", ptxDot(names.at(dot), operand(dot.getUnsignedBytes()),
                            operand(dot.getSignedBytes()), widthOf(dot)));
        })
        .Case<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaComputeOp,
              gpu::SubgroupMmaStoreMatrixOp>([&](auto) {
          for (Value result : op->getResults())
            line("{} {};", typeName(result.getType()), name(result));
          line("{}",
               ptxStatement(op, [&](Value value) { return names.at(value); }));
        })
        .Case([&](memref::LoadOp load) {
          define(load, fromStored(element(load.getMemRef(), load.getIndices()),
                                  load.getType()));
        })
        .Case([&](vector::LoadOp load) {
          define(load, fromStored(isAligned(load)
                                      ? vectorAt(load, "const ")
                                      : fmt::format("vload{}(0, {})",
                                                    widthSuffix(load.getType()),
                                                    address(load)),
                                  load.getType()));
        })
        .Case([&](memref::StoreOp store) {
          line("{} = {};", element(store.getMemRef(), store.getIndices()),
               toStored(operand(store.getValue()), store.getValue().getType()));
        })
        .Case([&](memref::PrefetchOp hint) {
          line("TW_PREFETCH({}, {});", names.at(hint.getMemref()),
               names.at(hint.getIndices()[0]));
        })
        .Default([&](Operation *) { printExpression(op); });
  }

  /// In a task, neighbours share one pointer, which a CPU's driver is slow to
  /// find. That may point outside the array, so its size must be unknown there.
  std::string element(Value buffer, ValueRange indices) const {
    if (auto sum = indices[0].getDefiningOp<arith::AddIOp>();
        isTask && isa<BlockArgument>(buffer) && sum && isInlined(sum) &&
        sum.getRhs().getDefiningOp<arith::ConstantOp>())
      return fmt::format("({} + {})[{}]", names.at(buffer),
                         operand(sum.getLhs()), names.at(sum.getRhs()));
    return names.at(buffer) + "[" + names.at(indices[0]) + "]";
  }

  template <typename Access>
  static bool isAligned(Access access) {
    VectorType type = access.getVectorType();
    return *access.getAlignment() >=
           type.getNumElements() * storageBytes(type.getElementType());
  }

  template <typename Access>
  std::string address(Access access) const {
    return "&" + element(access.getBase(), access.getIndices());
  }

  template <typename Access>
  std::string vectorAt(Access access, const char *qualifier) const {
    return fmt::format("*({}{}{} *){}", spaceOf(access.getBase()), qualifier,
                       storedTypeName(access.getVectorType()), address(access));
  }

  void print(vector::StoreOp store) {
    std::string value =
        toStored(operand(store.getValueToStore()), store.getVectorType());
    if (isAligned(store))
      line("{} = {};", vectorAt(store, ""), value);
    else if (isa<BlockArgument>(store.getBase()))
      line("TW_STORE({}, {}, {}, {});",
           storedTypeName(store.getVectorType().getElementType()),
           widthSuffix(store.getVectorType()), value, address(store));
    else
      line("vstore{}({}, 0, {});", widthSuffix(store.getVectorType()), value,
           address(store));
  }

  /// The schedule has done all the unrolling that it wants.
  void print(scf::ForOp loop) {
    for (auto [start, carried, result] : llvm::zip_equal(
             loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults())) {
      std::string variable = name(result, "acc");
      names[carried] = variable;
      line("{} {} = {};", typeName(result.getType()), variable,
           names.at(start));
    }
    std::string counter = name(loop.getInductionVar());
    line("#pragma unroll 1");
    line("for ({4} {0} = {1}; {0} < {2}; {0} += {3}) {{", counter,
         names.at(loop.getLowerBound()), operand(loop.getUpperBound()),
         names.at(loop.getStep()), variableType(loop.getStep().getType()));
    printBlock(*loop.getBody(), loop.getResults());
    line("}}");
  }

  void print(scf::IfOp branch) {
    for (Value result : branch.getResults())
      line("{} {};", typeName(result.getType()), name(result));
    line("if ({}) {{", names.at(branch.getCondition()));
    printBlock(*branch.thenBlock(), branch.getResults());
    if (branch.elseBlock()) {
      line("}} else {{");
      printBlock(*branch.elseBlock(), branch.getResults());
    }
    line("}}");
  }

  /// Without cl_khr_fp16, halves are converted on their way through memory.
  bool printHalfConversion(Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return false;
    Value from = op->getOperand(0);
    Value to = op->getResult(0);
    std::string width = widthSuffix(to.getType());
    if (getElementTypeOrSelf(from).isF16() &&
        getElementTypeOrSelf(to).isF32()) {
      define(to, fmt::format("vload_half{}(0, (const half *)&{})", width,
                             names.at(from)));
      return true;
    }
    if (!getElementTypeOrSelf(to).isF16())
      return false;
    line("{} {};", typeName(to.getType()), name(to));
    line("vstore_half{}_rte({}, 0, (half *)&{});", width, names.at(from),
         names.at(to));
    return true;
  }

  void printExpression(Operation *op) {
    if (printHalfConversion(op))
      return;
    if (isTask && isa<gpu::GlobalIdOp>(op)) {
      names[op->getResult(0)] = "task";
      return;
    }
    // An overloaded function needs arguments of one type.
    bool casts =
        isTask && op->getResult(0).getType().isIndex() &&
        isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(op);
    std::string spelt =
        expression(op, llvm::map_to_vector(op->getOperands(), [&](Value v) {
                     return (casts ? "(ptrdiff_t)" : "") + operand(v);
                   }));
    if (spelt.empty()) {
      op->emitOpError("has no counterpart in OpenCL C for ")
          << op->getResult(0).getType();
      hasFailed = true;
    }
    if (isInlined(op))
      names[op->getResult(0)] = spelt;
    else
      define(op->getResult(0), spelt);
  }

  DenseMap<Value, std::string> names;
  llvm::StringMap<unsigned> counts;
  size_t depth = 0;
  bool isTask = false;
  bool hasFailed = false;
};

} // namespace

LogicalResult emitOpenCL(gpu::GPUModuleOp module, const Profile &profile,
                         tilewright::format::VariantT &variant) {
  std::string text = fmt::format("// {}\n", variant.schedule);
  llvm::append_range(variant.features, featuresOf(module, profile));
  for (const std::string &name : variant.features)
    if (name.starts_with("cl_"))
      text += fmt::format("#pragma OPENCL EXTENSION {} : enable\n", name);
  Printer printer;
  for (auto function : module.getOps<gpu::GPUFuncOp>())
    if (failed(
            printer.print(function, profile.isCpu() && isLoneTask(function))))
      return failure();
  if (StringRef(printer.text).contains("TW_PREFETCH("))
    text += prefetchMacro;
  if (StringRef(printer.text).contains("TW_STORE("))
    text += storeMacro;
  if (StringRef(printer.text).contains("TW_TASK "))
    text += taskMacro;
  llvm::append_range(variant.code, text + printer.text);
  return success();
}

} // namespace mlir::tw
