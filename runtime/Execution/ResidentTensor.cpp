// A buffer that is read and written with no session.

#include "runtime/Execution/ResidentTensor.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"

#include <algorithm>

namespace tilewright {

ResidentTensor::ResidentTensor(const std::shared_ptr<const Model> &model,
                               std::uint64_t bytes)
    : owner(model->sharedDevice()), size(bytes), buffer(owner->allocate(bytes)),
      courier(model->courier()) {
  write(0, std::vector<std::byte>(bytes));
}

void ResidentTensor::reserve(Queue &through, std::uint64_t bytes,
                             std::uint64_t kept) {
  if (buffer && bytes <= size)
    return;
  const std::uint64_t room =
      std::max(bytes, std::min(2 * size, owner->info().maxAllocationBytes));
  std::shared_ptr<const Buffer> larger = owner->allocate(room);
  if (kept > 0)
    through.copy(location(), {larger.get(), 0}, kept);
  through.finish();
  buffer = std::move(larger);
  size = room;
}

Location ResidentTensor::locate(std::uint64_t offset,
                                std::uint64_t bytes) const {
  if (!fitsWithin(offset, bytes, size))
    throw Error(Fault::Usage, "expected a range within the buffer's " +
                                  std::to_string(size) + " bytes, but found " +
                                  std::to_string(bytes) + " at offset " +
                                  std::to_string(offset));
  return {buffer.get(), offset};
}

void ResidentTensor::write(std::uint64_t offset,
                           std::span<const std::byte> bytes) {
  courier->write(locate(offset, bytes.size()), bytes);
}

void ResidentTensor::read(std::uint64_t offset, std::span<std::byte> bytes) {
  courier->read(locate(offset, bytes.size()), bytes);
}

} // namespace tilewright
