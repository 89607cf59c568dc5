// Turns --target, --emit and --family into the targets that a package gets.

#pragma once

#include "compiler/Targets.h"
#include "tools/tilewright-compiler/Commands.h"

namespace tilewright {

struct TargetRequest {
  mlir::tw::Profile profile;
  /// A further format that nobody asked for is left out if it cannot say the
  /// model.
  bool isOptional = false;
};

/// What --emit and --family take.
std::vector<std::string> formatNames();
std::vector<std::string> familyNames();

/// `family` may be empty. Throws a usage Error if the device cannot run it.
mlir::tw::Profile withFamily(const mlir::tw::Profile &profile,
                             const std::string &family);

/// Between them, these run on any processor of this machine's architecture.
std::vector<mlir::tw::Profile> portableHosts();

std::vector<TargetRequest> usualRequests(const mlir::tw::Profile &profile);

/// Every valid pair of a target and a format. Throws a usage Error for a named
/// target or format that is in none.
std::vector<TargetRequest> readTargetFlags(const CompileOptions &options);

/// Each kernel gets up to `variants`. Errors name `model`.
void addTargets(mlir::tw::Workspace &workspace, format::PackageT &table,
                const std::string &model,
                const std::vector<TargetRequest> &requests,
                DatabaseReader &database, size_t variants = 1);

} // namespace tilewright
