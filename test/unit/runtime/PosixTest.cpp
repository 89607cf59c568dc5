// Links, pipes and signals, which Windows' side does not meet in this form.

#include "runtime/System/Connection.h"
#include "test/unit/Samples.h"

#include <csignal>
#include <future>

#include <sys/stat.h>
#include <sys/time.h>

using namespace tilewright;
using namespace tilewright::test;
namespace fs = std::filesystem;

namespace {

/// Interrupts this process's system calls every millisecond while it lives.
class SignalStorm {
public:
  SignalStorm() {
    struct sigaction action = {};
    action.sa_handler = [](int) {};
    ::sigaction(SIGALRM, &action, nullptr);
    setInterval(1000);
  }
  ~SignalStorm() { setInterval(0); }

private:
  static void setInterval(suseconds_t microseconds) {
    const itimerval timer = {{0, microseconds}, {0, microseconds}};
    ::setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

} // namespace

TEST_CASE("an atomic file writes through a link, and does not replace it") {
  const TemporaryFolder folder;
  writeFile(folder.path() / "real", bytesOf("old"));
  fs::create_symlink("real", folder.path() / "link");
  writeFile(folder.path() / "link", bytesOf("new"));
  CHECK(readFile(folder.path() / "real") == bytesOf("new"));
}

TEST_CASE("a named pipe is neither read nor written") {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "pipe";
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  CHECK_THAT(messageOf(Fault::Input, [&] { checkWritable(path); }),
             ContainsSubstring(path));
  CHECK_THAT(messageOf(Fault::Input, [&] { readFile(path); }),
             ContainsSubstring(path));
}

TEST_CASE("signals do not break a connection") {
  const auto ends = Connection::createPair();
  const auto patiently = [](const Connection::Poll &poll) {
    while (!poll(1000)) {
    }
  };
  const ByteVector sent(4 << 20, std::byte{5});
  ByteVector received(sent.size());
  const SignalStorm storm;
  auto sender = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return ends.first.send(sent, patiently);
  });
  CHECK(ends.second.receive(received, patiently));
  CHECK(sender.get());
  CHECK((received == sent));
}
