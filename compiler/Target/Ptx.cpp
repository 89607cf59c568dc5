// Each operation is one wmma instruction.

#include "compiler/Target/Ptx.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mlir::tw::opencl {
namespace {

constexpr int wordsInMatrix = 8;

bool isSum(Value matrix) {
  return cast<gpu::MMAMatrixType>(matrix.getType()).getOperand() == "COp";
}

/// `pattern` for each number of a matrix's words from `first`, as a list.
std::string eachWord(const std::string &pattern, int first = 0) {
  std::vector<std::string> words;
  for (int word : llvm::seq(first, first + wordsInMatrix))
    words.push_back(fmt::format(fmt::runtime(pattern), word));
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string registers(int first) { return "{" + eachWord("%{}", first) + "}"; }

const char *layoutOf(Value matrix) {
  return matrix.getDefiningOp<gpu::SubgroupMmaLoadMatrixOp>().getTranspose()
             ? "col"
             : "row";
}

/// Lanes of vectors cannot be outputs, so the words pass through scalars.
std::string producing(Value result, const std::string &target,
                      const std::string &instruction,
                      const std::string &inputs) {
  const char *type = isSum(result) ? "float" : "uint";
  return fmt::format(
      R"({{ {0} {1}; __asm__ volatile("{2}" : {3} : {4} : "memory"); {5} = ({0}8)({1}); }})",
      type, eachWord("w{}"), instruction,
      eachWord(isSum(result) ? R"("=f"(w{}))" : R"("=r"(w{}))"), inputs,
      target);
}

} // namespace

std::string ptxDot(StringRef result, StringRef left, StringRef right,
                   int64_t lanes) {
  std::string text = "{ uint w;";
  for (int64_t lane = 0; lane < lanes; ++lane)
    text += fmt::format(
        R"( __asm__("dp4a.u32.s32 %0, %1, %2, 0;" : "=r"(w) : "r"(({1}){3}), "r"(({2}){3})); {0}{3} = w;)",
        result.str(), left.str(), right.str(),
        lanes == 1 ? "" : fmt::format(".s{:x}", lane));
  return text + " }";
}

std::string ptxStatement(Operation *op, function_ref<std::string(Value)> name) {
  auto words = [&](Value matrix) {
    return eachWord(fmt::format(R"("{}"({}.s{{}}))", isSum(matrix) ? 'f' : 'r',
                                name(matrix)));
  };
  // The stride counts in the matrix's elements, which need not be the buffer's.
  auto place = [&](auto access, Value buffer, int64_t bits) {
    return fmt::format(
        R"("l"((ulong)&{}[{}]), "r"({}))", name(buffer),
        name(access.getIndices()[0]),
        access.getLeadDimension().getSExtValue() *
            cast<MemRefType>(buffer.getType()).getElementTypeBitWidth() / bits);
  };
  if (auto load = dyn_cast<gpu::SubgroupMmaLoadMatrixOp>(op)) {
    bool isLeft =
        cast<gpu::MMAMatrixType>(load.getType()).getOperand() == "AOp";
    return producing(
        load, name(load),
        fmt::format(
            "wmma.load.{}.sync.aligned.{}.m16n16k16.shared.f16 {}, [%8], %9;",
            isLeft ? 'a' : 'b', layoutOf(load), registers(0)),
        place(load, load.getSrcMemref(), 16));
  }
  if (auto store = dyn_cast<gpu::SubgroupMmaStoreMatrixOp>(op))
    return fmt::format(
        R"(__asm__ volatile("wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%0], {}, %1;" : : {}, {} : "memory");)",
        registers(2), place(store, store.getDstMemref(), 32),
        words(store.getSrc()));
  auto product = cast<gpu::SubgroupMmaComputeOp>(op);
  return producing(
      product, name(product),
      fmt::format(
          "wmma.mma.sync.aligned.{}.{}.m16n16k16.f32.f32 {}, {}, {}, {};",
          layoutOf(product.getOpA()), layoutOf(product.getOpB()), registers(0),
          registers(8), registers(16), registers(24)),
      fmt::format("{}, {}, {}", words(product.getOpA()),
                  words(product.getOpB()), words(product.getOpC())));
}

} // namespace mlir::tw::opencl
