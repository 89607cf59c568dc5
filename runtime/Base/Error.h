// The one exception that Tilewright's code throws. The C API turns it into a
// status, and the programs into a message and an exit status.

#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tilewright {

/// Whose fault an error is. The values are the programs' exit statuses, and the
/// C API's. Only a run that its caller stops is Cancelled.
enum class Fault : std::uint8_t {
  Input = 1,
  Usage = 2,
  Device = 3,
  Cancelled = 6
};

/// `what()` is one sentence, without "error: ", that names the file, node or
/// input at fault and says what to do.
class Error : public std::runtime_error {
public:
  Error(Fault fault, const std::string &message)
      : std::runtime_error(message), cause(fault) {}

  Fault fault() const { return cause; }

private:
  Fault cause;
};

} // namespace tilewright
