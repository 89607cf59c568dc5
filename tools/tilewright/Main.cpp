// The command that users type. It opens drivers, so it links no LLVM: work on a
// model, and tuning where it can be, go to the tilewright-compiler beside it.

#include "runtime/Base/Error.h"
#include "runtime/Base/Text.h"
#include "runtime/Package/Package.h"
#include "runtime/System/Files.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Subprocess.h"
#include "tools/Console/ProgramMain.h"
#include "tools/tilewright/Commands.h"
#include "tools/tilewright/Subcommands.h"

using namespace tilewright;
using namespace tilewright::command;

namespace {

/// A program beside this one that some subcommands become.
struct Delegate {
  std::filesystem::path path() const {
    return programFolder() / programFile(file);
  }

  const char *file;
  const char *role;
  const char *whyMissing;
};

constexpr Delegate compiler{"tilewright-compiler", "the compiler",
                            ", as in a runtime-only install; install it on "
                            "Linux to read and compile models"};
constexpr Delegate sweeper{"tilewright-sweep", "the sweep's launcher",
                           ", as in a runtime-only install; install the "
                           "compiler on Linux to lead a sweep"};

[[noreturn]] void become(const Delegate &delegate, char **argv) {
  const std::string program = delegate.path().string();
  std::string reason;
  try {
    becomeProgram(delegate.path(), argv);
  } catch (const std::system_error &error) {
    reason = error.code().message();
  }
  if (isMissing(delegate.path()))
    throw Error(Fault::Input, delegate.role +
                                  (" (" + program + ") is missing") +
                                  delegate.whyMissing);
  throw Error(Fault::Input, program + ": cannot start " + delegate.role + " (" +
                                reason + "); install Tilewright again");
}

/// Lists a subcommand whose arguments, --help too, are the delegate's to parse.
void addDelegated(CLI::App &app, const char *name, const char *purpose,
                  const Delegate &delegate, char **argv) {
  app.add_subcommand(name, purpose)
      ->preparse_callback(
          [&delegate, argv](std::size_t) { become(delegate, argv); });
}

void addPackage(CLI::App &command, std::string &package) {
  command.add_option("package", package, "A .twp file")
      ->type_name("PKG")
      ->required();
}

void addModelOptions(CLI::App &command, ModelOptions &options) {
  addPackage(command, options.package);
  command
      .add_option("--device", options.device,
                  "A number from 'devices', opencl:N, vulkan:N, host, or part "
                  "of a name "
                  "(default: $TILEWRIGHT_DEVICE, else the best that works)")
      ->type_name("D");
  command
      .add_option(
          "--db", options.database,
          "The tuning database (default: $TILEWRIGHT_DB, else the user's)")
      ->type_name("FILE|none");
}

void addFallbackFlags(CLI::App &command, ModelOptions &options) {
  command.add_flag("--no-fallback", options.forbidsFallback,
                   "Fail instead of moving to another device or to the host");

  command.add_flag("--no-check", options.skipsCheck,
                   "Do not run the package's self-check first");
}

void addInputOptions(CLI::App &command, InputOptions &options) {
  CLI::Option *archive =
      command
          .add_option("--inputs", options.archive, "All the inputs, by name")
          ->type_name("IN.npz");
  command.add_option("--input", options.files, "One input; may be repeated")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false)
      ->excludes(archive);
}

void addDevices(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "devices", "List this machine's devices", devices);
  CLI::Option *save =
      command
          .add_option(
              "--save-profile", options.profile,
              "Describe one device in a file that 'compile --target' takes")
          ->type_name("FILE.json");
  command.add_option("--device", options.device, "The device to describe")
      ->type_name("D")
      ->needs(save);
  addJsonFlag(command, options.json);
}

void addRun(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "run", "Run a package on some inputs", run);
  addModelOptions(command, options.model);
  addFallbackFlags(command, options.model);
  addInputOptions(command, options.inputs);
  command
      .add_option("-o,--output", options.output, "Where to write the outputs")
      ->type_name("OUT.npz")
      ->required();
  command
      .add_option("--seed", options.seed,
                  "Make the model's random operators repeatable")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber);
}

void addBench(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "bench",
                 "Time a package, on random inputs unless given some", bench);
  addModelOptions(command, options.model);
  addFallbackFlags(command, options.model);
  addInputOptions(command, options.inputs);
  command
      .add_option("--program", options.program,
                  "Which of the programs that 'inspect' lists to time on "
                  "random inputs (default: 0)")
      ->type_name("N")
      ->excludes("--inputs", "--input");
  command
      .add_option("--shape", options.sizes.shapes,
                  "The shape of one random input (default: its typical one)")
      ->type_name("INPUT=1x3x224x224")
      ->allow_extra_args(false)
      ->excludes("--inputs", "--input", "--program");
  command
      .add_option("--dim", options.sizes.dims,
                  "The size of an open dimension of the random inputs")
      ->type_name("NAME=N")
      ->allow_extra_args(false)
      ->excludes("--inputs", "--input", "--program");
  command
      .add_option("--runs", options.runs,
                  "How many runs to time (default: a second's worth)")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  command
      .add_option("--against", options.against,
                  "Take turns with this package, which runs without the tuning "
                  "database, and give the speed-up over it")
      ->type_name("PKG");
  command.add_flag("--profile", options.profile, "Also time each step");
  command
      .add_option("--trace", options.trace,
                  "Write the steps of some runs as a trace for Perfetto")
      ->type_name("FILE.json");
  addJsonFlag(command, options.json);
}

void addCheck(CLI::App &app) {
  auto [command, options] =
      addCommand(app, "check",
                 "See whether a device gives a package's known answer", check);
  addModelOptions(command, options);
}

void addTune(CLI::App &app, std::span<char *> arguments) {
  const char *purpose = "Search for the fastest kernels on a device";
  if (!isMissing(compiler.path()) &&
      std::ranges::count(arguments, std::string_view(candidatesOnlyFlag)) == 0)
    return addDelegated(app, "tune", purpose, compiler, arguments.data());
  auto [command, options] = addCommand(app, "tune", purpose, tune);
  addPackage(command, options.package);
  addTuneFlags(command, options.run);
}

/// A damaged package is still known by its name.
bool isPackage(const std::string &file) {
  return hasExtension(file, ".twp") ||
         Package::looksLikePackage(MappedFile(file).bytes());
}

void addInspect(CLI::App &app, char **argv) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App &command =
      *app.add_subcommand("inspect", "Show what a package or a model holds");
  command.add_option("file", options->package, "A .twp or .onnx file")
      ->type_name("PKG|MODEL")
      ->required();
  command.add_flag("--schedules", options->showsSchedules,
                   "Also list each target's schedules");
  command
      .add_option("--extract", options->extract,
                  "Write each kernel's MLIR and device code to this folder")
      ->type_name("DIR");
  addJsonFlag(command, options->json);
  command.callback([options, argv] {
    if (isPackage(options->package))
      return inspect(*options);
    if (options->showsSchedules || !options->extract.empty())
      throw Error(Fault::Input, options->package +
                                    ": this is no package, so it has no "
                                    "schedules or code; compile it first");
    become(compiler, argv);
  });
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in the options.
int main(int argc, char **argv) {
  CLI::App app(
      "Compiles, tunes and runs neural networks on OpenCL and Vulkan devices.",
      "tilewright");
  app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
  app.require_subcommand(0, 1);
  addDevices(app);
  addDelegated(app, "compile", "Compile a model into a package", compiler,
               argv);
  addTune(app, {argv, static_cast<std::size_t>(argc)});
  addRun(app);
  addBench(app);
  addInspect(app, argv);
  addCheck(app);
  addDatabase(app);
  addDelegated(app, "sweep", "Tune a plan's models and shapes on many devices",
               sweeper, argv);
  // The subcommand has run by the end of parsing. Demanding one only then lets
  // a misspelt one be reported by name.
  return runProgram(app, argc, argv, [&] {
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A subcommand");
  });
}
