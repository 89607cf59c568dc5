// What every stage of one compilation shares.

#pragma once

#include "compiler/Formula/Types.h"

#include <deque>
#include <filesystem>

namespace mlir::tw {

/// An MLIR context with the compiler's dialects, whose diagnostics become
/// exceptions.
class Workspace {
public:
  Workspace();

  /// Throws an Error, with the first diagnostic so far, if `result` failed.
  void check(LogicalResult result);

  MLIRContext context;
  /// Where each stage's IR is written, if anywhere.
  std::filesystem::path dumpFolder;

  /// These write a file under the dump folder, and do nothing without one.
  void dump(const std::filesystem::path &name, Operation *op) const;
  void dump(const std::filesystem::path &name, StringRef text) const;

  /// Calls `work` for each number below `count`, on several cores. Each call
  /// gets a workspace that no other thread is using.
  void forEachInParallel(size_t count,
                         function_ref<void(Workspace &, size_t)> work);

private:
  std::string diagnosis;
  /// For other threads. They are kept, as making one takes a while.
  std::deque<std::unique_ptr<Workspace>> spares;
};

} // namespace mlir::tw
