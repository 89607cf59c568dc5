// Packages hold seeds and samples, so nothing that this file computes may
// change.

#include "runtime/Check/Example.h"

#include "runtime/Base/NarrowFloat.h"
#include "runtime/Check/Comparison.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tilewright {
namespace {

using format::ElementType;

/// The element is in the low bytes.
std::uint64_t drawElement(const format::DrawT &draw, ElementType type,
                          std::uint64_t bits) {
  const double size = 0.25 + (static_cast<double>(bits >> 44) * 0x1p-20);
  const double real = draw.lowest < 0 && (bits & 1) != 0 ? -size : size;
  const auto lowest = static_cast<std::uint64_t>(draw.lowest);
  const std::uint64_t choices =
      static_cast<std::uint64_t>(draw.highest) - lowest + 1;
  switch (type) {
  case ElementType::F16:
    return float16.encode(real);
  case ElementType::BF16:
    return bfloat16.encode(real);
  case ElementType::F32:
    return std::bit_cast<std::uint32_t>(static_cast<float>(real));
  case ElementType::F64:
    return std::bit_cast<std::uint64_t>(real);
  default:
    return lowest + (choices == 0 ? bits : bits % choices);
  }
}

std::vector<format::OperandT>
arraysOf(const std::vector<std::unique_ptr<format::PortT>> &ports) {
  std::vector<format::OperandT> arrays(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    arrays[i].type = ports[i]->type;
    arrays[i].elements = byteSize(*ports[i]) / elementBytes(ports[i]->type);
  }
  return arrays;
}

} // namespace

std::uint64_t randomBits(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + ((index + 1) * 0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// One from each of `count` nearly equal stretches. Steps of one size could
/// meet a single column of a matrix.
std::uint64_t samplePosition(std::uint64_t number, std::uint64_t count,
                             std::uint64_t elements) {
  const std::uint64_t length = elements / count;
  const std::uint64_t longer = elements % count;
  return (number * length) + std::min(number, longer) +
         (randomBits(0, number) % (length + (number < longer ? 1 : 0)));
}

Signature signatureOf(const format::ProgramT &program) {
  return {arraysOf(program.inputs), arraysOf(program.outputs)};
}

Signature signatureOf(const format::KernelT &kernel) {
  Signature signature;
  for (const auto &operand : kernel.operands)
    (isWritten(*operand) ? signature.outputs : signature.inputs)
        .push_back(*operand);
  return signature;
}

std::vector<std::byte> drawArray(const format::DrawT &draw,
                                 const format::OperandT &array) {
  if (const auto given = std::as_bytes(std::span(draw.bytes)); !given.empty())
    return {given.begin(), given.end()};
  const std::size_t size = elementBytes(array.type);
  std::vector<std::byte> bytes(byteSize(array));
  for (std::uint64_t i = 0; i < array.elements; ++i) {
    const std::uint64_t element =
        drawElement(draw, array.type, randomBits(draw.seed, i));
    std::memcpy(&bytes[i * size], &element, size);
  }
  return bytes;
}

std::vector<std::byte> startingContents(const format::OperandT &output) {
  format::DrawT draw;
  draw.highest = 1;
  return output.role == format::Role::Updated
             ? drawArray(draw, output)
             : std::vector<std::byte>(byteSize(output));
}

std::vector<std::vector<std::byte>>
drawInputs(const format::ExampleT &example, const format::ProgramT &program) {
  std::vector<std::vector<std::byte>> inputs;
  for (const format::OperandT &array : signatureOf(program).inputs)
    inputs.push_back(drawArray(*example.inputs[inputs.size()], array));
  return inputs;
}

std::vector<std::uint8_t> sampleArray(ElementType type,
                                      std::span<const std::byte> array,
                                      std::size_t count) {
  const std::size_t size = elementBytes(type);
  const std::size_t elements = array.size() / size;
  count = std::min(count, elements);
  std::vector<std::uint8_t> sample(count * size);
  for (std::size_t i = 0; i < count; ++i)
    std::memcpy(&sample[i * size],
                &array[samplePosition(i, count, elements) * size], size);
  return sample;
}

std::string findFault(const format::ExpectationT &expectation, ElementType type,
                      std::span<const std::byte> found) {
  const auto expected = std::as_bytes(std::span(expectation.values));
  const std::size_t size = elementBytes(type);
  const std::size_t count = expected.size() / size;
  const std::vector<std::uint8_t> sample = sampleArray(type, found, count);
  const auto wrong = findMismatch(
      type, expected, std::as_bytes(std::span(sample)), expectation.outliers,
      expectation.bound, expectation.relative);
  if (!wrong)
    return "";
  const std::size_t position =
      samplePosition(*wrong, count, found.size() / size);
  return "element " + std::to_string(position) + " is " +
         elementText(type, found, position) + ", but should be " +
         elementText(type, expected, *wrong);
}

} // namespace tilewright
