// From functions in LLVM IR to an object file for one instruction set.

#include "compiler/Target/Host/Host.h"

#include "compiler/Target/Host/Stages.h"
#include "compiler/Target/Llvm.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/Alignment.h"
#include "runtime/Package/Features.h"
#include "runtime/Package/FlatBuffer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace mlir::tw {
namespace {

namespace feature = tilewright::feature;

/// A larger array goes into the workspace.
constexpr uint64_t largestOnStack = 1024;

/// LLVM's names for the levels of x86-64 and for dot products are ours.
std::unique_ptr<llvm::TargetMachine> createMachine(StringRef newest,
                                                   StringRef dots) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    // Only the targets that are named here get linked.
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  bool isArm = newest == StringRef(feature::hostArm);
  llvm::Triple triple(isArm ? "aarch64-linux-gnu" : "x86_64-linux-gnu");
  std::string ignored;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, ignored);
  SmallVector<std::string> extras;
  // Android and others keep x18 for themselves.
  if (isArm)
    extras.emplace_back("+reserve-x18");
  if (!dots.empty())
    extras.push_back("+" + dots.str());
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, isArm ? "generic" : newest, llvm::join(extras, ","), {},
      llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

/// Returns the bytes that it takes there.
uint64_t moveArraysToWorkspace(llvm::Function &body) {
  llvm::Argument *workspace = body.getArg(body.arg_size() - 1);
  uint64_t end = 0;
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(body))) {
    auto *array = dyn_cast<llvm::AllocaInst>(&instruction);
    uint64_t bytes =
        array ? *array->getAllocationSize(body.getDataLayout()) : 0;
    if (bytes <= largestOnStack)
      continue;
    llvm::IRBuilder<> builder(array);
    array->replaceAllUsesWith(builder.CreateConstInBoundsGEP1_64(
        builder.getInt8Ty(), workspace, end));
    array->eraseFromParent();
    end = llvm::alignTo(end + bytes, tilewright::operandAlignment);
  }
  return end;
}

/// A float that no integer holds gives poison, which would defeat the clamping
/// of an index.
void freezeConversions(llvm::Function &body) {
  for (llvm::Instruction &instruction : llvm::instructions(body)) {
    if (!isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction))
      continue;
    llvm::Value *frozen =
        llvm::IRBuilder<>(instruction.getNextNode()).CreateFreeze(&instruction);
    instruction.replaceUsesWithIf(
        frozen, [&](llvm::Use &use) { return use.getUser() != frozen; });
  }
}

/// Lets the code work in a caller's own memory, at no cost where that is
/// better aligned.
void relaxAlignment(llvm::Function &body) {
  llvm::Align loose(tilewright::hostAlignment);
  for (llvm::Argument &argument : body.args())
    if (argument.getType()->isPointerTy())
      argument.addAttr(
          llvm::Attribute::getWithAlignment(body.getContext(), loose));
  for (llvm::Instruction &instruction : llvm::instructions(body))
    if (auto *load = dyn_cast<llvm::LoadInst>(&instruction))
      load->setAlignment(std::min(load->getAlign(), loose));
    else if (auto *store = dyn_cast<llvm::StoreInst>(&instruction))
      store->setAlignment(std::min(store->getAlign(), loose));
}

void prepare(llvm::Module &module, tilewright::format::LaunchT &launch) {
  llvm::Function &body = *module.getFunction(launch.entry);
  launch.local_bytes = moveArraysToWorkspace(body);
  freezeConversions(body);
  relaxAlignment(body);
  for (llvm::Argument &argument : body.args())
    if (argument.getType()->isPointerTy())
      argument.addAttr(llvm::Attribute::NoAlias);
  body.addFnAttr(llvm::Attribute::AlwaysInline);
  for (llvm::Function *function :
       {&body, gatherArguments(body, launch.arguments.size(), launch.entry)}) {
    function->setDoesNotThrow();
    // Windows does not promise to spare what lies below the stack pointer.
    function->addFnAttr(llvm::Attribute::NoRedZone);
    function->addFnAttr("no-builtins");
    function->addFnAttr("no-jump-tables", "true");
    function->addFnAttr("prefer-vector-width", "512");
    function->addFnAttr("tune-cpu", "generic");
  }
}

} // namespace

std::vector<std::string> instructionSets(const Profile &profile, bool hasDots) {
  std::vector<std::string> sets;
  std::string_view dots;
  for (auto [level, own] : {std::pair(feature::hostX86, std::string_view()),
                            {feature::hostAvx2, feature::hostAvx2Dots},
                            {feature::hostAvx512, feature::hostAvx512Dots},
                            {feature::hostArm, feature::hostArmDots}})
    if (profile.has(level) ||
        (level == feature::hostX86 && !profile.has(feature::hostArm))) {
      sets.emplace_back(level);
      dots = own;
    }
  if (hasDots && profile.has(dots))
    sets.emplace_back(dots);
  return sets;
}

LogicalResult emitHost(gpu::GPUModuleOp module, const Profile &profile,
                       tilewright::format::VariantT &variant) {
  variant.features = instructionSets(
      profile, module.walk([](DotOp) { return WalkResult::interrupt(); })
                   .wasInterrupted());
  std::string newest = instructionSets(profile, /*hasDots=*/false).back();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(
      newest, variant.features.back() == newest ? "" : variant.features.back());
  auto functions = host::makeFunctions(
      module, {.widen = newest != feature::hostX86}, variant.features);
  if (failed(functions))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      translateToLlvm(**functions, context, *machine);
  if (!code)
    return failure();
  for (const auto &launch : variant.launches)
    prepare(*code, *launch);
  optimize(*code, *machine, Loops::Scheduled);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::ObjectFile))
    return module.emitError("this LLVM cannot write objects for ") << newest;
  passes.run(*code);
  auto image = host::linkImage(object);
  if (!image)
    return module.emitError(toString(image.takeError()));
  for (std::byte byte : tilewright::encodeTable(*image))
    variant.code.push_back(uint8_t(byte));
  return success();
}

} // namespace mlir::tw
