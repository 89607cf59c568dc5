// What the programs' main functions share: parsing the command line, and
// turning a failure into one line on standard error and an exit status.

#pragma once

#include <functional>
#include <string_view>

namespace CLI { // NOLINT(readability-identifier-naming): CLI11's own name.
class App;
} // namespace CLI

namespace tilewright {

/// Parses the arguments, calls `body`, and returns the exit status: 2 for a
/// usage error, an Error's fault, or 1 for any other exception.
int runProgram(CLI::App &app, int argc, char **argv,
               const std::function<void()> &body);

/// Prints "<severity>: <message>" on standard error, as one line.
void report(std::string_view severity, std::string_view message);

} // namespace tilewright
