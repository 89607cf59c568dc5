// The program that `tilewright compile` and `tilewright tune` become. It links
// LLVM, so it leaves all device work to tilewright-worker.

#include "tools/Console/ProgramMain.h"
#include "tools/tilewright-compiler/Commands.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tools/tilewright-compiler/TargetFlags.h"

#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>

using namespace tilewright;

namespace {

CLI::Option *addList(CLI::App &command, const char *flag,
                     std::vector<std::string> &values, const char *form,
                     const std::string &purpose) {
  return command.add_option(flag, values, purpose)
      ->type_name(form)
      ->allow_extra_args(false);
}

void addModelFlags(CLI::App &command, ModelFlags &flags, const char *purpose) {
  command.add_option("MODEL", flags.path, purpose)->required();
  addList(command, "--shape", flags.shapes, "NAME=1x3x224x224",
          "The shape of an input");
  addList(command, "--dim", flags.dims, "NAME=N[,N...]|LO..HI",
          "Fix an open dimension, with a program for each extent; or bound it");
  addList(command, "--typical", flags.typical, "NAME=N[,N...]",
          "The extents of an open dimension that schedules are chosen for");
  addList(command, "--const", flags.constants, "NAME=FILE.npy",
          "Freeze an input");
  addList(command, "--state", flags.states, "OUT=IN",
          "Hand an output to a stream's next run as an input; each side may "
          "have one *");
  addList(command, "--stop-at", flags.stops, "VALUE",
          "Make this value an output, in place of the model's own");
  command
      .add_option("--precision", flags.precision,
                  "How weights and tensors between kernels are stored; sums "
                  "stay in f32")
      ->check(CLI::IsMember({"f32", "f16"}));
}

void addFamily(CLI::App &command, std::string &family) {
  command
      .add_option(
          "--family", family,
          "Use only this kind of schedule, not the one that suits the device")
      ->check(CLI::IsMember(familyNames()));
}

void addSafetyFlags(CLI::App &command, SafetyFlags &flags) {
  command.add_flag("--no-host", flags.dropsHost,
                   "Leave out the code for processors, which needs no driver");
  CLI::Option *check = command.add_flag(
      "--self-check", flags.demandsSelfCheck,
      "Insist on the self-check, which catches a driver that computes wrongly, "
      "and take its answer from the reference");
  CLI::Option *inputs = addList(
      command, "--check-inputs", flags.checkInputs, "IN.npz",
      "Insist on the self-check, with these inputs instead of made-up ones");
  command
      .add_flag("--no-self-check", flags.dropsSelfCheck,
                "Leave the self-check out")
      ->excludes(check, inputs);
}

void addShippingFlags(CLI::App &command, CompileOptions &options) {
  command
      .add_option(
          "--candidates", options.candidates,
          "Pack this many variants of each kernel, so that 'tune' needs "
          "no compiler")
      ->type_name("N")
      ->check(CLI::Range(1, 256).description(""));
  addSafetyFlags(command, options.safety);
  CLI::Option *binaries =
      command.add_flag("--device-binaries", options.hasDeviceBinaries,
                       "Pack what the driver builds for each device among the "
                       "targets, or for the "
                       "default one");
  command
      .add_flag("--no-weights", options.dropsWeights,
                "Write a kit that can be tuned, but not run")
      ->excludes("--self-check", "--check-inputs")
      ->excludes(binaries);
}

void addCompile(CLI::App &app, CompileOptions &options) {
  CLI::App &command =
      *app.add_subcommand("compile", "Compile a model into a package");
  addModelFlags(command, options.model, "An .onnx, .mlir or .mlirbc file");
  command.add_option("-o,--output", options.output, "The package to write")
      ->required();
  addList(command, "--target", options.targets, "T",
          "A device, a saved profile or a built-in one (" +
              llvm::join(mlir::tw::builtInProfileNames(), ", ") +
              "); by default this machine's device and generic-gpu. Host code "
              "comes too");
  addList(command, "--emit", options.formats, "E",
          "A form of device code; by default what suits each target")
      ->check(CLI::IsMember(formatNames()));
  addFamily(command, options.family);
  command.add_option("--db", options.database,
                     "The tuning database to read, or none");
  command.add_option("--dump-dir", options.dumpFolder,
                     "Write each stage's IR here");
  addShippingFlags(command, options);
  command.callback([&options] { compileCommand(options); });
}

void addTune(CLI::App &app, TuneOptions &options) {
  CLI::App &command =
      *app.add_subcommand("tune", "Search for the fastest kernels on a device");
  addModelFlags(command, options.model, "A model or a package");
  addTuneFlags(command, options.run);
  addSafetyFlags(command, options.safety);
  command
      .add_option("--strategy", options.strategy,
                  "How to choose the schedules to try")
      ->check(CLI::IsMember({"learned", "random", "exhaustive", "coverage"}))
      ->capture_default_str();
  command.add_option("--seed", options.seed, "Fixes the search's random draws")
      ->type_name("N")
      ->check([](const std::string &text) -> std::string {
        return text.find('-') == std::string::npos ? ""
                                                   : "it must not be negative";
      });
  // Hidden, as only tools/bench has a use for them.
  command.add_flag("--blind", options.isBlind)->group("");
  command.add_option("--audition", options.auditions)
      ->allow_extra_args(false)
      ->group("");
  addFamily(command, options.family);
  command.callback([&options] { tuneCommand(options); });
}

void addInspect(CLI::App &app, InspectOptions &options) {
  CLI::App &command = *app.add_subcommand("inspect", "Show what a model holds");
  command.add_option("MODEL", options.model, "An .onnx file")->required();
  command.add_flag("--json", options.json, "Print JSON instead of text");
  command.callback([&options] { inspectCommand(options); });
}

} // namespace

int main(int argc, char **argv) try {
  CLI::App app("Tilewright's compiler and tuner", "tilewright");
  app.require_subcommand(1);
  CompileOptions compile;
  TuneOptions tune;
  InspectOptions inspect;
  addCompile(app, compile);
  addTune(app, tune);
  addInspect(app, inspect);
  app.add_subcommand("operators",
                     "List the ONNX operators that can be compiled")
      ->callback([] {
        for (const std::string &name : mlir::tw::supportedOperators())
          std::puts(name.c_str());
      });
  return runProgram(app, argc, argv, [] {});
} catch (...) {
  return 1;
}
