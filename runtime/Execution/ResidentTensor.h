// Memory on a model's device, in which an input or an output stays between
// runs.

#pragma once

#include "runtime/Execution/Model.h"

namespace tilewright {

/// For one thread at a time.
class ResidentTensor {
public:
  /// It starts as zeros.
  ResidentTensor(const std::shared_ptr<const Model> &model,
                 std::uint64_t bytes);

  /// An empty one, for a state.
  explicit ResidentTensor(const Model &model) : owner(model.sharedDevice()) {}

  const Device &device() const { return *owner; }
  std::uint64_t bytes() const { return size; }
  Location location() const { return {buffer.get(), 0}; }
  const std::shared_ptr<const Buffer> &memory() const { return buffer; }

  /// Makes room for `bytes`, at least doubling, and keeps the first `kept`. It
  /// waits for the copy on `through`. After a failure nothing has changed.
  void reserve(Queue &through, std::uint64_t bytes, std::uint64_t kept);

  /// These wait for the copy, and throw if it would reach past the end.
  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  void read(std::uint64_t offset, std::span<std::byte> bytes);

private:
  Location locate(std::uint64_t offset, std::uint64_t bytes) const;

  std::shared_ptr<const Device> owner;
  std::uint64_t size = 0;
  std::shared_ptr<const Buffer> buffer;
  /// Null for a state.
  std::shared_ptr<Courier> courier;
};

} // namespace tilewright
