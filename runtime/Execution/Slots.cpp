// A slot is a name for a buffer. A jump hands a tensor on by swapping two
// names, so nothing is copied.

#include "runtime/Execution/Slots.h"

#include "runtime/Execution/GrowingBuffers.h"

namespace tilewright {

void Slots::restart(const Device &device, std::size_t count) {
  while (own.size() < count)
    own.push_back(std::make_unique<Held>());
  order.resize(count);
  for (std::size_t slot = 0; slot < count; ++slot)
    order[slot] = own[slot].get();
  loans.clear();
  for (std::size_t slot = 0; slot < count; ++slot)
    reserve(device, slot, 0);
}

void Slots::reserve(const Device &device, std::size_t slot,
                    std::uint64_t bytes) {
  if (holds(slot, bytes))
    return;
  Held &held = *order[slot];
  held.identity = ++made;
  held.buffer.reset();
  std::unique_ptr<Buffer> larger;
  regrow(device, larger, held.bytes, bytes);
  held.buffer = std::move(larger);
}

void Slots::lend(std::size_t slot, std::shared_ptr<const Buffer> buffer,
                 std::uint64_t bytes) {
  loans.push_back(std::make_unique<Held>(
      Held{std::move(buffer), bytes, ++made, /*isLent=*/true}));
  order[slot] = loans.back().get();
}

void Slots::endLoans() {
  for (const auto &loan : loans)
    loan->buffer.reset();
}

} // namespace tilewright
