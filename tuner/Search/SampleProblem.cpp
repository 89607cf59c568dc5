// Draws inputs on which a wrong index or a dropped step changes the result.

#include "tuner/Search/SampleProblem.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Target/Reference.h"

#include <random>

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

/// Floats are kept away from zero, as some are divisors. Integers may be
/// indices.
std::vector<std::byte> drawElements(const format::OperandT &operand,
                                    mlir::Type type,
                                    std::mt19937_64 &generator) {
  std::vector<std::byte> bytes(byteSize(operand));
  ScalarCodec codec(type);
  for (uint64_t position = 0; position < operand.elements; ++position) {
    uint64_t bits = generator();
    double magnitude = 0.25 + double(bits >> 44) / (1 << 20);
    codec.store(reinterpret_cast<char *>(bytes.data()), position,
                isFloat(operand.type)
                    ? Scalar{.real = bits & 1 ? magnitude : -magnitude}
                    : Scalar{.integer = int64_t(bits % 64)});
  }
  return bytes;
}

} // namespace

std::shared_ptr<Problem> makeProblem(Workspace &workspace,
                                     const format::KernelT &kernel) {
  std::seed_seq seed(kernel.key.begin(), kernel.key.end());
  std::mt19937_64 generator(seed);
  auto problem = std::make_shared<Problem>();
  problem->kernel = kernel;
  for (const auto &operand : kernel.operands)
    problem->operands.push_back(
        operand->role == format::Role::Output
            ? std::vector<std::byte>(byteSize(*operand))
            : drawElements(*operand,
                           toMlirType(operand->type, &workspace.context),
                           generator));
  workspace.check(
      runReference(KernelSource(workspace, kernel).op(), problem->operands));
  return problem;
}

} // namespace tilewright::tuner
