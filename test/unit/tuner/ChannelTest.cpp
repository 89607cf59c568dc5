// Frames between the tuner and its worker, when the other end is well, silent
// or gone.

#include "tuner/Measure/Channel.h"
#include "test/unit/Samples.h"

#include <future>

using namespace tilewright::test;
using namespace tilewright::tuner;
using namespace std::chrono_literals;

namespace {

struct Fixture {
  std::pair<Channel, Channel> ends{tilewright::Connection::createPair()};
  /// Far more than a socket buffers.
  ByteVector large = ByteVector(4 << 20, std::byte{5});
};

} // namespace

TEST_CASE_METHOD(Fixture, "frames of any size arrive whole") {
  auto sender = std::async(std::launch::async, [&] {
    ends.first.sendFrame({});
    ends.first.sendFrame(large);
  });
  CHECK(ends.second.receiveFrame().empty());
  CHECK((ends.second.receiveFrame() == large));
  sender.get();
}

TEST_CASE_METHOD(Fixture, "a deadline ends the wait for a late answer") {
  std::promise<void> gaveUp;
  auto sender = std::async(std::launch::async, [&] {
    gaveUp.get_future().wait_for(30s);
    ends.first.sendFrame({});
  });
  ends.second.setDeadline(10ms);
  CHECK_THROWS_AS(ends.second.receiveFrame(), DeadlinePassed);
  CHECK_THROWS_AS(ends.second.sendFrame(large), DeadlinePassed);
  gaveUp.set_value();
  sender.get();
}

TEST_CASE_METHOD(Fixture, "a closed end is an exception, and not a signal") {
  {
    const Channel closing = std::move(ends.first);
  }
  ends.second.awaitHangUp();
  CHECK_THROWS_AS(ends.second.receiveFrame(), ChannelBroken);
  CHECK_THROWS_AS(ends.second.sendFrame(large), ChannelBroken);
}

TEST_CASE_METHOD(Fixture,
                 "a hang-up is seen behind frames that were not read") {
  ends.first.sendFrame({});
  auto watcher =
      std::async(std::launch::async, [&] { ends.second.awaitHangUp(); });
  CHECK(watcher.wait_for(150ms) == std::future_status::timeout);
  {
    const Channel closing = std::move(ends.first);
  }
  watcher.get();
}
