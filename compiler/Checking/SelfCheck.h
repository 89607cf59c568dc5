// The example that lets a package catch a driver that computes wrongly.

#pragma once

#include "compiler/Checking/Rehearsal.h"

namespace mlir::tw {

/// Finds each program's answer to made-up inputs, unless some are given. Throws
/// an Error, which names `model`, if they fail a check or give a NaN, or if
/// this machine's host code does not agree. Returns false if outputs of all
/// zeros would pass. Unless `isThorough`, only a small model goes through the
/// reference.
bool addSelfCheck(Workspace &workspace, Draft &draft, const std::string &model,
                  const GivenInputs &given, bool isThorough);

} // namespace mlir::tw
