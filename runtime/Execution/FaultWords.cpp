// Each step has words of its own, so steps may still overlap on the device, and
// the error is the same whichever work-item comes first.

#include "runtime/Execution/FaultWords.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"

#include <algorithm>
#include <utility>

namespace tilewright {
namespace {

constexpr std::size_t wordBytes = sizeof(std::uint32_t);

} // namespace

FaultWords::FaultWords(const format::ProgramT &program,
                       std::span<const LoadedKernel> kernels,
                       const Device &device)
    : program(&program) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < program.steps.size(); ++i)
    for (const auto &array :
         kernels[program.steps[i]->kernel].code.variant().scratch)
      if (array->role == format::Role::Faults) {
        starts[i] = count;
        count += alignUp(byteSize(*array), device.info().alignment) / wordBytes;
      }
  words.resize(count);
  if (!empty())
    buffer = device.allocate(count * wordBytes);
}

std::optional<Location> FaultWords::find(std::size_t step) const {
  if (!starts.contains(step))
    return std::nullopt;
  return Location{buffer.get(), starts.at(step) * wordBytes};
}

void FaultWords::clear(Queue &queue) {
  if (empty() || std::exchange(isClear, false))
    return;
  std::ranges::fill(words, 0);
  queue.write({buffer.get(), 0}, std::as_bytes(std::span(words)));
  queue.finish();
}

void FaultWords::fetch(Queue &queue) {
  if (!empty())
    queue.read({buffer.get(), 0}, std::as_writable_bytes(std::span(words)));
}

void FaultWords::raise() {
  check();
  isClear = true;
}

void FaultWords::check() const {
  const auto set = static_cast<std::size_t>(
      std::ranges::find_if(words, std::identity()) - words.begin());
  if (set == words.size())
    return;
  const auto &[step, start] =
      *std::find_if(starts.rbegin(), starts.rend(),
                    [&](const auto &entry) { return entry.second <= set; });
  const std::vector<std::string> &messages = program->steps[step]->faults;
  if (set - start >= messages.size())
    throw Error(Fault::Device,
                "the device wrote where no kernel should; update its "
                "driver or choose another device");
  throw Error(Fault::Input, messages[set - start]);
}

} // namespace tilewright
