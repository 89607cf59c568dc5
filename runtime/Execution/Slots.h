// The memory of the tensors that pass from one stage to another.

#pragma once

#include "runtime/Device/Device.h"

namespace tilewright {

class Slots {
public:
  /// Before a run. Each slot gets back the buffer that it started with, so that
  /// runs of one shape meet the same buffers.
  void restart(const Device &device, std::size_t count);

  bool holds(std::size_t slot, std::uint64_t bytes) const {
    return order[slot]->buffer && bytes <= order[slot]->bytes;
  }
  /// A slot that grows loses its contents, so no queued work may be using it.
  void reserve(const Device &device, std::size_t slot, std::uint64_t bytes);
  /// Makes the slot stand for the caller's memory until the next restart.
  void lend(std::size_t slot, std::shared_ptr<const Buffer> buffer,
            std::uint64_t bytes);
  bool isLent(std::size_t slot) const { return order[slot]->isLent; }
  /// Once no queued work uses them. The slots then hold nothing.
  void endLoans();
  void swap(std::size_t first, std::size_t second) {
    std::swap(order[first], order[second]);
  }

  Location find(std::size_t slot) const {
    return {order[slot]->buffer.get(), 0};
  }
  /// A number that no other buffer has had.
  std::uint64_t identity(std::size_t slot) const {
    return order[slot]->identity;
  }

private:
  struct Held {
    std::shared_ptr<const Buffer> buffer;
    std::uint64_t bytes = 0;
    std::uint64_t identity = 0;
    bool isLent = false;
  };

  std::vector<std::unique_ptr<Held>> own;
  std::vector<std::unique_ptr<Held>> loans;
  std::vector<Held *> order;
  std::uint64_t made = 0;
};

} // namespace tilewright
