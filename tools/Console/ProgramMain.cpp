// Runs a program's body, and reports how it ended.

#include "tools/Console/ProgramMain.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/System/Console.h"
#include "tools/Console/Printable.h"

#include <CLI/CLI.hpp>

#include <cstdio>

namespace tilewright {
namespace {

int fail(Fault fault, std::string_view message) {
  report("error", message);
  return static_cast<int>(fault);
}

/// The program's name and the subcommands that were recognised.
std::string commandPath(const CLI::App &app) {
  const std::vector<CLI::App *> chosen = app.get_subcommands();
  return chosen.empty() ? app.get_name()
                        : app.get_name() + " " + commandPath(*chosen.front());
}

} // namespace

void report(std::string_view severity, std::string_view message) {
  const std::string line =
      std::string(severity) + ": " + printable(message) + "\n";
  std::fputs(line.c_str(), stderr);
}

int runProgram(CLI::App &app, int argc, char **argv,
               const std::function<void()> &body) {
  prepareConsole();
  protectInputFiles();
  try {
    app.parse(argc, argv);
    body();
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return fail(Fault::Usage, std::string(error.what()) + "; see '" +
                                  commandPath(app) + " --help'");
  } catch (const Error &error) {
    return fail(error.fault(), error.what());
  } catch (const std::bad_alloc &) {
    return fail(Fault::Input,
                "out of memory; free some or use a smaller model");
  } catch (const std::exception &error) {
    return fail(Fault::Input, error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return fail(Fault::Input, "cannot write to standard output");
  return 0;
}

} // namespace tilewright
