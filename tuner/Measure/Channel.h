// One end of the connection between the tuner and its worker. It carries
// frames: a length, then that many bytes.

#pragma once

#include "runtime/Package/FlatBuffer.h"
#include "runtime/System/Connection.h"

#include <chrono>
#include <functional>
#include <stdexcept>
#include <utility>

namespace tilewright::tuner {

/// The other end has gone, or sent something that is not a message.
struct ChannelBroken : std::runtime_error {
  ChannelBroken() : std::runtime_error("the connection to the worker broke") {}
};

struct DeadlinePassed : std::runtime_error {
  DeadlinePassed() : std::runtime_error("the worker did not answer in time") {}
};

class Channel {
public:
  explicit Channel(Connection end) : connection(std::move(end)) {}

  /// Calls that are still waiting this long from now throw DeadlinePassed.
  /// Signals do not disturb them.
  void setDeadline(std::chrono::duration<double> fromNow);

  /// Calls `watcher` ten times a second while waiting. It may throw.
  void setWatcher(std::function<void()> watcher) { watch = std::move(watcher); }

  void sendFrame(std::span<const std::byte> bytes) const;
  std::vector<std::byte> receiveFrame() const;

  template <typename Message>
  void send(const Message &message) const {
    sendFrame(encodeTable(message));
  }

  template <typename Message>
  Message receive() const {
    if (std::optional<Message> message = decodeTable<Message>(receiveFrame()))
      return std::move(*message);
    throw ChannelBroken();
  }

  /// Returns once the other end has closed. It may run beside the other calls.
  void awaitHangUp() const { connection.awaitHangUp(); }

private:
  using Seconds = std::chrono::duration<double>;

  void await(const Connection::Poll &poll) const;
  void sendBytes(std::span<const std::byte> bytes) const;
  void receiveBytes(std::span<std::byte> bytes) const;

  Connection connection;
  std::function<void()> watch;
  std::chrono::time_point<std::chrono::steady_clock, Seconds> deadline{
      Seconds::max()};
};

} // namespace tilewright::tuner
