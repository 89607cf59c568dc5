// Moves frames over a connection. Only await() ever blocks, so that a peer that
// has hung cannot hold a transfer past its deadline.

#include "tuner/Measure/Channel.h"

#include <algorithm>
#include <cmath>

namespace tilewright::tuner {
namespace {

/// A longer frame can only be noise from a process that has lost its mind.
constexpr std::uint64_t maxFrameBytes = std::uint64_t{1} << 36;

} // namespace

void Channel::setDeadline(Seconds fromNow) {
  deadline = std::chrono::steady_clock::now() + fromNow;
}

void Channel::await(const Connection::Poll &poll) const {
  while (true) {
    const Seconds left = deadline - std::chrono::steady_clock::now();
    const double milliseconds =
        std::ceil(std::clamp(left.count(), 0.0, watch ? 0.1 : 60.0) * 1000);
    if (poll(static_cast<int>(milliseconds)))
      return;
    if (left.count() <= 0)
      throw DeadlinePassed();
    if (watch)
      watch();
  }
}

void Channel::sendBytes(std::span<const std::byte> bytes) const {
  if (!connection.send(bytes, std::bind_front(&Channel::await, this)))
    throw ChannelBroken();
}

void Channel::receiveBytes(std::span<std::byte> bytes) const {
  if (!connection.receive(bytes, std::bind_front(&Channel::await, this)))
    throw ChannelBroken();
}

void Channel::sendFrame(std::span<const std::byte> bytes) const {
  const std::uint64_t size = bytes.size();
  sendBytes(std::as_bytes(std::span(&size, 1)));
  sendBytes(bytes);
}

std::vector<std::byte> Channel::receiveFrame() const {
  std::uint64_t size = 0;
  receiveBytes(std::as_writable_bytes(std::span(&size, 1)));
  if (size > maxFrameBytes)
    throw ChannelBroken();
  std::vector<std::byte> bytes(size);
  receiveBytes(bytes);
  return bytes;
}

} // namespace tilewright::tuner
