// One end of a two-way stream of bytes between a process and its child.

#pragma once

#include "runtime/System/Handle.h"

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

namespace tilewright {

class Connection {
public:
  /// Waits up to some milliseconds, and says whether the transfer can go on.
  using Poll = std::function<bool(int milliseconds)>;
  /// Returns once the poll has succeeded, or throws to give up. What is left of
  /// the stream then has no meaning.
  using Wait = std::function<void(const Poll &)>;

  static std::pair<Connection, Connection> createPair();
  /// The end that a Subprocess was given; nothing in any other process.
  static std::optional<Connection> toParent();

  /// False if the other end has closed. Only `wait` ever blocks.
  bool send(std::span<const std::byte> bytes, const Wait &wait) const;
  bool receive(std::span<std::byte> bytes, const Wait &wait) const;

  /// Returns once the other end has closed. It may run beside the other calls.
  void awaitHangUp() const;

private:
  friend class Subprocess;

  explicit Connection(SystemHandle stream) : stream(std::move(stream)) {}

  SystemHandle stream;
};

} // namespace tilewright
