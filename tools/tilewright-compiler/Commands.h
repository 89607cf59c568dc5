// The subcommands that need the compiler, and their flags as typed.

#pragma once

#include "tools/Console/TuneFlags.h"

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright {

struct ModelFlags {
  std::string path;
  /// Each is NAME=VALUE.
  std::vector<std::string> shapes;
  std::vector<std::string> dims;
  std::vector<std::string> typical;
  std::vector<std::string> constants;
  std::vector<std::string> stops;
  std::vector<std::string> states;
  /// Empty for the default.
  std::string precision;
};

/// What keeps a package right on a stranger's machine.
struct SafetyFlags {
  bool dropsHost = false;
  bool dropsSelfCheck = false;
  /// Whether it is an error if no self-check can be made.
  bool demandsSelfCheck = false;
  std::vector<std::string> checkInputs;
};

struct CompileOptions {
  ModelFlags model;
  std::string output;
  std::vector<std::string> targets;
  std::vector<std::string> formats;
  std::string family;
  /// Empty for the default, or "none".
  std::string database;
  std::string dumpFolder;
  /// Variants of each kernel, or 0 for a package that is not to be tuned alone.
  unsigned candidates = 0;
  bool dropsWeights = false;
  SafetyFlags safety;
  bool hasDeviceBinaries = false;
};

struct TuneOptions {
  ModelFlags model;
  TuneFlags run;
  SafetyFlags safety;
  std::string family;
  std::string strategy = "learned";
  std::uint64_t seed = 0;
  bool isBlind = false;
  std::vector<std::string> auditions;
};

struct InspectOptions {
  std::string model;
  bool json = false;
};

void inspectCommand(const InspectOptions &options);
void compileCommand(const CompileOptions &options);
void tuneCommand(const TuneOptions &options);

} // namespace tilewright
