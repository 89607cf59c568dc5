// The subcommands that need no compiler, and their options. Each is in a file
// of its own name, and throws an Error if it fails.

#pragma once

#include "tools/Console/TuneFlags.h"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace tilewright::command {

/// Which package to run, and where.
struct ModelOptions {
  std::string package;
  std::string device;
  /// A path, "none", or empty for the default database.
  std::string database;
  bool forbidsFallback = false;
  bool skipsCheck = false;
};

struct InputOptions {
  /// A .npz file, or empty.
  std::string archive;
  /// Each is NAME=FILE.npy.
  std::vector<std::string> files;
};

struct ShapeFlags {
  /// Each is INPUT=1x3x224x224.
  std::vector<std::string> shapes;
  /// Each is NAME=N.
  std::vector<std::string> dims;
};

struct DevicesOptions {
  bool json = false;
  std::string device;
  /// Where to write that device's profile, or empty.
  std::string profile;
};
void devices(const DevicesOptions &options);

struct RunOptions {
  ModelOptions model;
  InputOptions inputs;
  std::string output;
  std::optional<std::uint64_t> seed;
};
void run(const RunOptions &options);

struct BenchOptions {
  ModelOptions model;
  InputOptions inputs;
  /// Which program to time when no inputs are given.
  std::size_t program = 0;
  /// At which shapes, if not its own.
  ShapeFlags sizes;
  /// Zero means as many as fill a second or so.
  unsigned runs = 0;
  bool profile = false;
  /// A package to take turns with, or empty.
  std::string against;
  /// Where to write a trace, or empty.
  std::string trace;
  bool json = false;
};
void bench(const BenchOptions &options);

void check(const ModelOptions &options);

struct TuneOptions {
  std::string package;
  TuneFlags run;
};
void tune(const TuneOptions &options);

struct InspectOptions {
  std::string package;
  /// A folder for the kernels' code, or empty.
  std::string extract;
  bool showsSchedules = false;
  bool json = false;
};
void inspect(const InspectOptions &options);

} // namespace tilewright::command
