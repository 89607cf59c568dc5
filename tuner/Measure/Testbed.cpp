// A check runs a variant once among poisoned memory, so that an element that it
// skips, or an access just out of bounds, shows in the result or in a guard.

#include "tuner/Measure/Testbed.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Stopwatch.h"
#include "runtime/Check/Comparison.h"
#include "runtime/Check/Example.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"
#include "tuner/Measure/Timing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace tilewright::tuner {
namespace {

using Bytes = std::span<const std::byte>;

/// Off a page's start, as a model's tensors are, but at a multiple of the 256
/// bytes that any device may ask for.
constexpr std::size_t guardBytes = 4096 + 256;

/// NaN in every float type, which spreads to whatever is computed from it.
constexpr std::byte nanByte{0xff};

/// Around outputs: unlike anything that a kernel might copy from another guard.
constexpr std::byte sentinelByte{0xa5};

bool sameBytes(Bytes a, Bytes b) {
  return std::memcmp(a.data(), b.data(), a.size()) == 0;
}

/// The first float that is poison, which a kernel has skipped or passed on.
std::optional<std::size_t> findPoison(format::ElementType type, Bytes array) {
  const std::size_t size = elementBytes(type);
  const std::vector<std::byte> poison(size, nanByte);
  for (std::size_t at = 0; isFloat(type) && at < array.size(); at += size)
    if (array[at] == nanByte && sameBytes(poison, array.subspan(at, size)))
      return at / size;
  return std::nullopt;
}

std::vector<std::byte> initialImage(const format::OperandT &operand,
                                    Bytes data) {
  const bool isOutput = isWritten(operand);
  std::vector<std::byte> image(data.size() + (2 * guardBytes),
                               isOutput ? sentinelByte : nanByte);
  const auto contents = image.begin() + guardBytes;
  if (!isOutput)
    std::ranges::copy(data, contents);
  else if (operand.role == format::Role::Updated)
    std::ranges::copy(startingContents(operand), contents);
  else if (isFloat(operand.type))
    std::fill_n(contents, data.size(), nanByte);
  else
    std::ranges::transform(data, contents, [](std::byte b) { return ~b; });
  return image;
}

} // namespace

Testbed::Testbed(const Device &device, ColdMemory &cold, Problem problem)
    : device(&device), cold(&cold), problem(std::move(problem)),
      queue(device.createQueue(Profiling::Off)) {
  for (std::size_t i = 0; i < kernel().operands.size(); ++i) {
    const format::OperandT &operand = *kernel().operands[i];
    const Bytes data = this->problem.operands[i];
    if (data.size() != byteSize(operand))
      throw Error(Fault::Input,
                  fmt::format("operand {} has {} bytes, but should have {}", i,
                              data.size(), byteSize(operand)));
    if (operand.role == format::Role::Constant)
      continue;
    std::vector<std::byte> image = initialImage(operand, data);
    arrays.push_back({i, device.allocate(image.size()), std::move(image)});
  }
  expectOutput();
}

void Testbed::expectOutput() {
  bound = errorBound(kernel().operands.back()->type, problem.operands.back());
}

std::string Testbed::adopt(const BuiltVariant &standard) {
  if (std::string fault = check(enter(standard)); !fault.empty())
    return fault;
  problem.example.reset();
  arrays.back().image =
      initialImage(*kernel().operands.back(), problem.operands.back());
  expectOutput();
  return "";
}

Measurement Testbed::measure(const BuiltVariant &candidate,
                             const BuiltVariant &rival, double effortSeconds,
                             Aim aim) {
  const Entrant challenger = enter(candidate);
  if (std::string fault = check(challenger); !fault.empty())
    return {Outcome::WrongResult, std::move(fault)};
  const Entrant incumbent = enter(rival);
  // Some drivers finish compiling at the first launch.
  if (!passed.contains(incumbent.checksum))
    timeBurst(incumbent, 1);
  return timeAlternately(
      [&](std::size_t runs) { return timeBurst(challenger, runs); },
      [&](std::size_t runs) { return timeBurst(incumbent, runs); },
      effortSeconds, aim,
      device->info().isHost() ? hostBurstSeconds : driverBurstSeconds);
}

Testbed::Entrant Testbed::enter(const BuiltVariant &code) {
  const auto layouts = PackedConstants::layoutsOf(kernel(), code.variant());
  Entrant entrant{constants.get(layouts, [&] {
    return std::make_shared<PackedConstants>(*device, problem, layouts);
  })};
  for (const auto &array : code.variant().scratch) {
    const std::vector<std::byte> contents =
        typicalScratch(kernel(), *array, nanByte);
    entrant.scratch.push_back(device->allocate(contents.size()));
    queue->write({entrant.scratch.back().get(), 0}, contents);
    queue->finish();
  }
  std::vector<Location> operands(kernel().operands.size());
  for (const GuardedArray &array : arrays)
    operands[array.operand] = {array.buffer.get(), guardBytes};
  const auto bind = [&] {
    return code.bind(device->info(), kernel(), operands, entrant.scratch);
  };
  entrant.constants->locate(operands);
  entrant.run = bind();
  const std::uint64_t bytes = entrant.constants->bytes();
  for (std::size_t number = 0; number < cold->countPlaces(bytes); ++number) {
    entrant.constants->substitute(cold->place(number, bytes), operands);
    entrant.coldRuns.push_back(bind());
  }
  entrant.checksum = variantChecksum(code.variant());
  return entrant;
}

void Testbed::launch(const Dispatches &run) {
  for (const auto &dispatch : run)
    queue->launch(*dispatch);
}

double Testbed::timeBurst(const Entrant &entrant, std::size_t runs) {
  const Stopwatch stopwatch;
  for (std::size_t run = 0; run < runs; ++run)
    launch(entrant.coldRuns.empty()
               ? entrant.run
               : entrant.coldRuns[cold->nextPlace(entrant.constants->bytes())]);
  queue->finish();
  return stopwatch.seconds() - queue->recordingSeconds();
}

std::string Testbed::check(const Entrant &entrant) {
  if (passed.contains(entrant.checksum))
    return "";
  for (const GuardedArray &array : arrays)
    queue->write({array.buffer.get(), 0}, array.image);
  launch(entrant.run);
  queue->finish();
  for (const GuardedArray &array : arrays)
    if (std::string fault = inspect(array); !fault.empty())
      return fault;
  passed.insert(entrant.checksum);
  return "";
}

std::string Testbed::inspect(const GuardedArray &array) {
  const Bytes before = array.image;
  readBack.resize(std::max(readBack.size(), before.size()));
  const std::span<std::byte> after = std::span(readBack).first(before.size());
  queue->read({array.buffer.get(), 0}, after);
  queue->finish();

  const format::OperandT &operand = *kernel().operands[array.operand];
  if (!isWritten(operand))
    return sameBytes(before, after)
               ? ""
               : fmt::format("wrote to operand {}, an input", array.operand);
  if (!sameBytes(before.first(guardBytes), after.first(guardBytes)))
    return fmt::format("wrote before the start of operand {}", array.operand);
  if (!sameBytes(before.last(guardBytes), after.last(guardBytes)))
    return fmt::format("wrote past the end of operand {}", array.operand);

  const Bytes expected = problem.operands[array.operand];
  const Bytes found = after.subspan(guardBytes, expected.size());
  if (problem.example) {
    if (const auto poisoned = findPoison(operand.type, found))
      return fmt::format("element {} was skipped, or read from out of bounds",
                         *poisoned);
    const format::ExpectationT &sample = *problem.example->outputs.front();
    problem.operands[array.operand].assign(found.begin(), found.end());
    // The same share of the whole as of the sample.
    if (!sample.values.empty())
      problem.outliers = sample.outliers * found.size() / sample.values.size();
    return findFault(sample, operand.type, found);
  }
  const auto wrong =
      findMismatch(operand.type, expected, found, problem.outliers, bound);
  if (!wrong)
    return "";
  return fmt::format("element {} of operand {} is {}, but should be {}", *wrong,
                     array.operand, elementText(operand.type, found, *wrong),
                     elementText(operand.type, expected, *wrong));
}

} // namespace tilewright::tuner
